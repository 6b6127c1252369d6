//! The bus over MCP and HTTP.
//!
//! [`table`] declares each operation once. [`mcp`] and the REST routes are two spellings of a call
//! to it: they find the entry, pass the arguments on, and wrap the result or the error.

mod http;
pub mod mcp;
#[cfg(test)]
mod reference;
pub mod table;

pub use self::http::{HttpOptions, Tls, router, serve, serve_metrics, serve_unready};

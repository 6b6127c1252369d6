//! MCP on rmcp. The [`Dispatcher`] is an rmcp server that lists the table's tools, and leaves
//! running them to a [`Backend`]: the bus in this process, or a node behind the stdio front end.

pub(crate) mod direct;
mod dispatcher;
mod embedded;
mod prompts;
mod resources;
mod toolsets;

pub(crate) use self::dispatcher::error_text;
pub use self::dispatcher::{Backend, Dispatcher, UNREADABLE, parent_in};
pub use self::embedded::Embedded;
pub use self::toolsets::{Toolset, Toolsets};

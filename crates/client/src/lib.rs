//! An HTTP client for hubbub. It knows several nodes, stays with one that works, and retries a
//! write under one request id, so that a failover costs a pause and never a duplicate.
//!
//! ```no_run
//! use hubbub_client::{Client, Credentials};
//! use hubbub_model::ops::{Common, SendMessage};
//!
//! # async fn example() -> hubbub_model::Result<()> {
//! let client = Client::new(Credentials::find()?)?;
//! let message = SendMessage { body: "The build is green.".into(), ..Default::default() };
//! println!("row {}", client.call(&Common::default(), &message).await?.seq);
//! # Ok(())
//! # }
//! ```

pub mod authority;
mod client;
mod credentials;
pub mod local;
pub mod login;
mod node;
mod retry;
pub mod setup;
pub mod trace;
mod transfer;
mod url;

pub use client::{Client, Speaker};
pub use credentials::{Credentials, Token};
pub use node::readiness;
pub use transfer::Download;
pub use url::{DEFAULT_ADDRESS, NodeUrl, NodeUrls};

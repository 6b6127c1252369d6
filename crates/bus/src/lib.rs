//! The hubbub bus as a library. [`Bus`] is one node: start it, authenticate a token, and call any
//! operation of [`hubbub_model::ops`].
//!
//! A call has two halves. `front` runs on the node that the caller reached: it checks the token and
//! the limits, works out who is speaking, and sends a `request` to the leader of the project's
//! shard. `leader` runs there, and serves it through the project's room and cursor actors.
//! `upkeep` is what a node does unasked. Beside each shard's state lie the `blobs` of its files and
//! its `search` index.

pub mod admin_reset;
mod admin_token;
mod background;
mod backup;
mod blobs;
mod built_in;
mod bus;
mod caller;
mod front;
mod hosted;
mod leader;
mod memory;
mod metrics;
mod node;
mod options;
mod replicas;
mod request;
mod restart;
mod search;
#[cfg(test)]
mod tests;
mod upkeep;

pub use admin_token::ADMIN_TOKEN_FILE;
pub use backup::{is_backup, restore, verify_backup};
pub use bus::Bus;
pub use caller::Caller;
pub use front::{Download, FileAccess, Json, Perform, unwritable};
pub use hubbub_cluster::{Options as ClusterOptions, Peering, StartError};
pub use hubbub_telemetry::Telemetry;
pub use memory::{ModelOptions, ModelSource};
pub use options::Options;

fn now() -> hubbub_model::Moment {
    std::time::SystemTime::now().into()
}

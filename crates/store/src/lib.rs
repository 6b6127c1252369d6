//! The replicated state: [`Control`] for accounts, tokens and projects, and [`Shard`] for the
//! projects' rooms, agents and rows.
//!
//! A [`Replica`] applies commands to state in memory, deterministically: time and presence are
//! stamped into a command by its proposer. Checkpoints write what changed to sled behind the
//! apply, and snapshots make it durable. sled is never the only copy, and is rebuilt when in doubt.

pub mod backup;
pub mod blobs;
pub mod codec;
pub mod control;
mod database;
mod files;
mod keys;
mod log;
mod replica;
pub mod shard;
mod snapshot;
mod table;

pub use control::Control;
pub use files::write_durably;
pub use log::{Reach, ReadError};
pub use replica::{Applied, Envelope, IdempotencyKey, Mark, Replica, Scrubbed, Staged, State};
pub use shard::Shard;

/// The version of everything that this crate stores.
pub const FORMAT: u32 = 1;

fn refuse_newer(format: u32, what: impl std::fmt::Display) -> std::io::Result<()> {
    if format <= FORMAT {
        return Ok(());
    }
    let message = format!(
        "{what} has format {format}, and this hubbub reads up to {FORMAT}. Run a newer one."
    );
    Err(std::io::Error::new(std::io::ErrorKind::Unsupported, message))
}

/// Whether stored data is altered, cut short or missing, as opposed to out of reach for now.
pub fn is_damage(error: &std::io::Error) -> bool {
    matches!(error.kind(), std::io::ErrorKind::InvalidData | std::io::ErrorKind::NotFound)
}

fn damaged(what: impl std::fmt::Display) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, format!("damaged data: {what}"))
}

//! The write-ahead log, shared by all groups so that one sync serves them all.
//!
//! [`GroupLog`] is what Raft sees: it keeps recent entries in memory and hands every change to a
//! [`Disk`]. [`EngineDisk`] is the real one.

mod engine;
mod log;
mod space;
#[cfg(test)]
mod tests;
mod witness;
mod writer;
mod zeroed;

use std::{io, ops::Range};

use futures::future::BoxFuture;
use tokio::sync::watch;

pub use self::{engine::EngineDisk, log::GroupLog, zeroed::Zeroed};
use crate::GroupId;

/// The small values kept beside a group's entries.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Vote,
    Committed,
    Purged,
    /// Where the log ended when this node gave up its copy. It votes as if the log still did, or
    /// a stale candidate could win with its help.
    Floor,
}

pub enum Change {
    /// Entries from index `first` on.
    Append {
        first: u64,
        entries: Vec<Vec<u8>>,
    },
    /// Drops the entries from this index on.
    DropFrom(u64),
    /// Drops the entries before this index.
    DropBefore(u64),
    /// Drops every entry and every value.
    DropAll,
    Put(Key, Vec<u8>),
}

pub type Synced = Box<dyn FnOnce(io::Result<()>) + Send>;

/// Durable storage for logs. Reads see every write that has been reported as synced.
pub trait Disk: Send + Sync + 'static {
    /// Makes the changes atomically, after all earlier ones, and calls `synced` once they would
    /// survive a power loss. Never blocks.
    fn write(&self, group: GroupId, changes: Vec<Change>, synced: Synced);

    /// The entries in `range`, or as many from its start as fit in `bytes_max`, but at least one.
    fn read(
        &self,
        group: GroupId,
        range: Range<u64>,
        bytes_max: usize,
    ) -> BoxFuture<'static, io::Result<Vec<Vec<u8>>>>;

    fn get(&self, group: GroupId, key: Key) -> Option<Vec<u8>>;

    /// The indexes of the entries held.
    fn span(&self, group: GroupId) -> Range<u64>;

    /// Whether room is short. Writes still succeed, or wait until they can.
    fn is_full(&self) -> &watch::Receiver<bool>;

    /// Erases the bytes of all dropped entries.
    fn scrub(&self) -> BoxFuture<'static, io::Result<()>>;

    /// Finishes the writes in progress and releases the files. Later calls fail.
    fn close(&self) -> BoxFuture<'static, ()>;
}

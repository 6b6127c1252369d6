//! The state that a group replicates, as the application provides it.

use std::{io, sync::Arc};

use bytes::Bytes;
use parking_lot::RwLock;

use crate::blocking;

/// How far a machine has applied its group's log. The machine stores it atomically with its state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub index: u64,
    /// Opaque to the machine.
    pub bytes: Bytes,
}

/// A deterministic state machine.
///
/// An error stops the node, except from [`read_snapshot`](Self::read_snapshot) and
/// [`stage_snapshot`](Self::stage_snapshot), and `StorageFull` from
/// [`take_snapshot`](Self::take_snapshot), which is tried again. `InvalidData` from reading a
/// snapshot means that it is damaged, and has the node rebuilt.
pub trait Machine: Send + Sync + 'static {
    /// The last mark applied. A crash may take it back, but never behind the snapshot.
    fn mark(&self) -> Option<Mark>;

    /// Whether applying these belongs on the blocking pool rather than on the async runtime.
    fn may_block(&self, commands: &[Bytes]) -> bool;

    /// Returns one outcome per command. There may be no commands.
    fn apply(&self, commands: &[Bytes], mark: Mark) -> io::Result<Vec<Bytes>>;

    /// Blocks until a snapshot is synced. May run beside `apply`, but never beside an install.
    /// `None` if nothing was ever applied.
    fn take_snapshot(&self) -> io::Result<Option<Mark>>;

    fn snapshot_mark(&self) -> Option<Mark>;

    /// The newest snapshot as one checksummed stream. Blocks.
    fn read_snapshot(&self) -> io::Result<Option<(Mark, Box<dyn io::Read + Send>)>>;

    /// Verifies and syncs a stream from [`read_snapshot`](Self::read_snapshot). Blocks.
    fn stage_snapshot(&self, stream: &mut dyn io::Read) -> io::Result<Box<dyn StagedSnapshot>>;

    /// Whether it has all that its state refers to outside the log. Until it does, the replica does
    /// not count as caught up. Blocks.
    fn is_whole(&self) -> bool {
        true
    }

    /// Forgets the state and the snapshot. Blocks.
    fn clear(&self) -> io::Result<()>;
}

/// A received snapshot. Dropping it discards it.
pub trait StagedSnapshot: Send {
    /// Replaces the machine's state and snapshot. Blocks.
    fn install(self: Box<Self>) -> io::Result<()>;
}

/// Access to a machine that can be withdrawn, since Raft's own tasks may outlive a shutdown.
#[derive(Clone)]
pub(crate) struct MachineGate(Arc<RwLock<Option<Arc<dyn Machine>>>>);

impl MachineGate {
    pub fn new(machine: Arc<dyn Machine>) -> Self {
        Self(Arc::new(RwLock::new(Some(machine))))
    }

    pub fn inline<T>(&self, work: impl FnOnce(&dyn Machine) -> io::Result<T>) -> io::Result<T> {
        match self.0.try_read().as_deref() {
            Some(Some(machine)) => work(machine.as_ref()),
            _ => Err(io::Error::other("the node is stopping")),
        }
    }

    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Machine) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let gate = self.clone();
        blocking::run(move || gate.inline(work)).await
    }

    /// Waits for calls in progress, then gives up the machine.
    pub async fn close(&self) -> Option<Arc<dyn Machine>> {
        let gate = self.clone();
        blocking::run(move || Ok(gate.0.write().take())).await.ok().flatten()
    }
}

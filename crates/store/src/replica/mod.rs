//! One node's copy of one group's state.
//!
//! Locks are taken in this order: `snapshot`, `unwritten`, `progress`, `held`. Readers take only
//! `held`, and nobody holds that across I/O.

mod envelope;
mod persist;
mod repeats;
mod scrub;
mod snapshots;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use bytes::Bytes;
use hubbub_model::Moment;
use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::envelope::{Envelope, IdempotencyKey};
use self::repeats::Repeats;
pub use self::scrub::Scrubbed;
pub use self::snapshots::Staged;
use crate::codec;
use crate::database::Database;
use crate::keys::RecordKey;
use crate::shard::Sieve;
use crate::snapshot::Snapshot;
use crate::table::Changes;

/// Past this many applied bytes, a checkpoint is worth writing.
const CHECKPOINT_DUE_BYTES: usize = 2 << 20;
/// Past this many, apply waits for one, which bounds memory.
const CHECKPOINT_OVERDUE_BYTES: usize = 32 << 20;

/// The last applied log entry. `bytes` belongs to Raft, and is stored with the state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub index: u64,
    pub bytes: Bytes,
}

/// A deterministic state machine whose records live in memory.
pub trait State: Default + Send + Sync + 'static {
    type Command: Serialize + DeserializeOwned;
    /// What a command needs from disk. It is read before the state is locked.
    type Fetched;
    /// Something that waiters may want to hear of.
    type Notice;

    fn reads_disk(command: &Self::Command) -> bool;
    fn fetch(replica: &Replica<Self>, command: &Self::Command) -> io::Result<Self::Fetched>;
    /// Returns an encoded outcome. A refused command changes nothing.
    fn apply(
        &mut self,
        command: Self::Command,
        fetched: Self::Fetched,
        at: Moment,
        notices: &mut Vec<Self::Notice>,
    ) -> Bytes;
    fn load(&mut self, key: RecordKey, value: &[u8]) -> io::Result<()>;
    /// What has been erased from the sealed values.
    fn sieve(&self) -> Sieve {
        Sieve::default()
    }

    /// Adds all that changed since the last capture, whose changes are in sled by now.
    fn capture(&mut self, changes: &mut Changes);
}

pub struct Applied<S: State> {
    pub outcomes: Vec<Bytes>,
    pub notices: Vec<S::Notice>,
}

pub struct Replica<S> {
    state_folder: PathBuf,
    snapshot_folder: PathBuf,
    snapshot: Mutex<Option<Snapshot>>,
    /// A copy of the snapshot's mark that can be read while the next one is being written.
    snapshot_mark: Mutex<Option<Mark>>,
    /// What had been erased when the snapshot was taken. Its files may still have that.
    snapshot_sieve: Mutex<Arc<Sieve>>,
    /// Changes that were captured and are not in sled yet. Its holder is sled's only writer.
    unwritten: Mutex<Changes>,
    progress: Mutex<Progress>,
    held: RwLock<Held<S>>,
    uncaptured_bytes: AtomicUsize,
    rests_until: Mutex<Instant>,
    is_closing: AtomicBool,
}

#[derive(Default)]
struct Progress {
    mark: Option<Mark>,
    captured_mark: Option<Mark>,
    repeats: Repeats,
}

/// The state, and the database that has what the state has let go of.
pub(crate) struct Held<S> {
    pub state: S,
    pub database: Database,
}

impl<S: State> Replica<S> {
    /// Hold it briefly, and never across an await.
    pub fn state(&self) -> MappedRwLockReadGuard<'_, S> {
        RwLockReadGuard::map(self.held.read(), |held| &held.state)
    }

    pub(crate) fn held(&self) -> RwLockReadGuard<'_, Held<S>> {
        self.held.read()
    }

    pub fn mark(&self) -> Option<Mark> {
        self.progress.lock().mark.clone()
    }

    /// Whether applying these commands may wait for the disk.
    pub fn may_block(&self, commands: &[Bytes]) -> bool {
        self.is_checkpoint_overdue() || commands.iter().any(|command| envelope::reads_disk(command))
    }

    pub fn is_checkpoint_due(&self) -> bool {
        self.uncaptured_bytes.load(Ordering::Relaxed) >= CHECKPOINT_DUE_BYTES
    }

    fn is_checkpoint_overdue(&self) -> bool {
        self.uncaptured_bytes.load(Ordering::Relaxed) >= CHECKPOINT_OVERDUE_BYTES
    }

    /// Applies the commands of one log entry. An error means that this replica cannot go on.
    pub fn apply(&self, commands: &[Bytes], mark: Mark) -> io::Result<Applied<S>> {
        if self.is_checkpoint_overdue() {
            self.checkpoint()?;
        }
        let mut progress = self.progress.lock();
        let mut notices = Vec::new();
        let apply = |command: &Bytes| {
            self.apply_once(Envelope::decode(command)?, &mut progress.repeats, &mut notices)
        };
        let outcomes = commands.iter().map(apply).collect::<io::Result<_>>();
        // Otherwise each start would replay the command into the same damage.
        let outcomes = outcomes.map_err(|error| self.database().disown_if_damaged(error))?;
        progress.mark = Some(mark);
        self.uncaptured_bytes.fetch_add(commands.iter().map(Bytes::len).sum(), Ordering::Relaxed);
        Ok(Applied { outcomes, notices })
    }

    fn apply_once(
        &self,
        Envelope { at, request, key, command }: Envelope<S::Command>,
        repeats: &mut Repeats,
        notices: &mut Vec<S::Notice>,
    ) -> io::Result<Bytes> {
        repeats.advance_to(at);
        if let Some(outcome) = request.and_then(|request| repeats.outcome_of_request(request)) {
            return Ok(outcome);
        }
        let first_outcome = match key {
            Some(key) => repeats.outcome_of_key(key, at, &self.database())?,
            None => None,
        };
        let outcome = match first_outcome {
            Some(outcome) => outcome,
            None => {
                let fetched = S::fetch(self, &command)?;
                let outcome = self.held.write().state.apply(command, fetched, at, notices);
                if let Some(key) = key.filter(|_| codec::is_success(&outcome)) {
                    repeats.record_key(key, at, &outcome);
                }
                outcome
            }
        };
        if let Some(request) = request {
            repeats.record_request(request, &outcome);
        }
        Ok(outcome)
    }

    fn database(&self) -> Database {
        self.held.read().database.clone()
    }
}

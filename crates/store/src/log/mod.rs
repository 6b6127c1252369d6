//! Append-only logs keyed by `seq`. Rows and the indexes over them are all logs.
//!
//! The newest entries of a log are its tail, in memory. A checkpoint seals them into runs, many
//! entries under one sled key, and the next checkpoint drops them from the tail.

mod packing;
mod scan;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io;

use bytes::Bytes;
use hubbub_model::{AgentId, RoomId};
use serde::{Deserialize, Serialize};

pub(crate) use self::packing::Packer;
pub(crate) use self::scan::{Chunks, Direction, Merge, Scan, Tags};
pub use self::scan::{Reach, ReadError};
use crate::codec;
use crate::keys::{self, RecordKey, table};
use crate::table::Changes;

/// A read of one row takes its whole run, and sled has a key for each.
const RUN_BYTES_MAX: usize = 16 << 10;
/// What an entry counts for besides its payload: more than it takes, so that a run of pointers is
/// as quick to decode as one of rows.
const ENTRY_OVERHEAD_BYTES: usize = 64;

/// The logs of a project. Rows with an audience are kept apart from the rest and reached through
/// inboxes, so that no read has to step over other people's mail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LogId {
    /// A room's rows that have no audience, tagged with their sender.
    Room(RoomId),
    /// The rows that have an audience, tagged with their sender.
    Direct,
    /// Points to every row of every `Room`, tagged with the room.
    Public,
    /// Points to the rows that reach an agent other than through its rooms, tagged with a [`Home`].
    Inbox(AgentId),
    /// Points to the `Direct` rows that an agent sent, tagged with their room.
    Outbox(AgentId),
    /// Points to the first row of each millisecond, tagged with the time.
    Clock,
    /// These point to the rows of a task, and to those with the hash of a `subject_ref` or a tag,
    /// whoever may read them. Each is tagged with a [`Home`].
    Task(u64),
    Thread(u64),
    Tag(u64),
}

/// Where a row lies, as the tag of an entry that points to it. A direct row's is just its room.
pub(crate) struct Home(pub u64);

impl Home {
    const PUBLIC: u64 = 1 << 63;

    pub fn of(room: RoomId, is_public: bool) -> Self {
        Self(room.0 | if is_public { Self::PUBLIC } else { 0 })
    }

    pub fn log(self) -> LogId {
        match self.0 & Self::PUBLIC {
            0 => LogId::Direct,
            _ => LogId::Room(RoomId(self.0 ^ Self::PUBLIC)),
        }
    }
}

impl LogId {
    /// The stored form: the kind in the top byte, and the id below it.
    pub fn number(self) -> u64 {
        let (kind, id): (u64, u64) = match self {
            Self::Room(room) => (0, room.0),
            Self::Direct => (1, 0),
            Self::Public => (2, 0),
            Self::Inbox(agent) => (3, agent.0),
            Self::Outbox(agent) => (4, agent.0),
            Self::Clock => (5, 0),
            Self::Task(seq) => (6, seq),
            Self::Thread(hash) => (7, hash >> 8),
            Self::Tag(hash) => (8, hash >> 8),
        };
        kind << 56 | id
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub seq: u64,
    /// Lets a scan choose entries without decoding them.
    pub tag: u64,
    pub payload: Bytes,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    pub last_seq: u64,
    pub count: u64,
}

/// Entries as sled holds them. `previous_seq` chains the runs, so that a missing one is noticed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Run<P> {
    previous_seq: u64,
    /// Each is a seq, a tag and a payload.
    pub entries: Vec<(u64, u64, P)>,
}

#[derive(Debug, Default)]
struct Log {
    head: Head,
    tail: VecDeque<Entry>,
    /// Entries up to this seq are only in sled.
    evicted_seq: u64,
    /// Entries up to this seq have been captured.
    sealed_seq: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Logs {
    logs: HashMap<u64, Log>,
    /// The logs that have a tail.
    warm: BTreeSet<u64>,
    /// Entries up to this seq may have left the files, so nothing reads them.
    pub expired_seq: u64,
}

impl Logs {
    pub fn head(&self, log: LogId) -> Head {
        self.logs.get(&log.number()).map(|log| log.head).unwrap_or_default()
    }

    pub fn append(&mut self, id: LogId, seq: u64, tag: u64, payload: Bytes) {
        let log = self.logs.entry(id.number()).or_default();
        debug_assert!(seq > log.head.last_seq);
        if log.tail.is_empty() {
            self.warm.insert(id.number());
        }
        log.head = Head { last_seq: seq, count: log.head.count + 1 };
        log.tail.push_back(Entry { seq, tag, payload });
    }

    pub fn is_warm(&self) -> bool {
        !self.warm.is_empty()
    }

    pub fn load(&mut self, number: u64, value: &[u8]) -> io::Result<()> {
        let head: Head = codec::decode(value)?;
        let (evicted_seq, sealed_seq) = (head.last_seq, head.last_seq);
        self.logs.insert(number, Log { head, tail: VecDeque::new(), evicted_seq, sealed_seq });
        Ok(())
    }

    /// Deletes the heads from sled. The runs go at the next scrub.
    pub fn capture_as_deleted(&mut self, project: u64, changes: &mut Changes) {
        self.warm.clear();
        for id in std::mem::take(&mut self.logs).into_keys() {
            changes.delete(RecordKey { table: table::LOG_HEADS, scope: project, id });
        }
    }

    pub fn capture(&mut self, project: u64, changes: &mut Changes) {
        self.warm.retain(|&number| {
            let Some(log) = self.logs.get_mut(&number) else { return false };
            log.tail.drain(..log.tail.partition_point(|entry| entry.seq <= log.sealed_seq));
            log.evicted_seq = log.sealed_seq;
            if log.tail.is_empty() {
                log.tail = VecDeque::new();
                return false;
            }
            log.seal(|last_seq, run| changes.put(keys::run(project, number, last_seq), run));
            let head = RecordKey { table: table::LOG_HEADS, scope: project, id: number };
            changes.put(head.encode(), &log.head);
            true
        });
    }
}

/// How much of a run an entry fills.
fn weight(payload: &[u8]) -> usize {
    payload.len() + ENTRY_OVERHEAD_BYTES
}

impl Log {
    fn seal(&mut self, mut store: impl FnMut(u64, &Run<&Bytes>)) {
        let mut run = Run { previous_seq: self.sealed_seq, entries: Vec::new() };
        let mut run_bytes = 0;
        for entry in &self.tail {
            run.entries.push((entry.seq, entry.tag, &entry.payload));
            run_bytes += weight(&entry.payload);
            if run_bytes >= RUN_BYTES_MAX || entry.seq == self.head.last_seq {
                store(entry.seq, &run);
                (run.previous_seq, run_bytes) = (entry.seq, 0);
                run.entries.clear();
            }
        }
        self.sealed_seq = self.head.last_seq;
    }
}

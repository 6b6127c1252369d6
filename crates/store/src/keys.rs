//! The layout of keys, which sled and snapshots share. Numbers are big-endian, so keys sort by
//! them.
//!
//! | First byte | Rest | Value |
//! | --- | --- | --- |
//! | 0 | | the mark of the last applied entry |
//! | 1 | table, scope, id | a record that changes |
//! | 2 | project, log, log id, last seq | a sealed run of log entries (in sled, its place in a file) |
//! | 3 | day, hash | the sealed outcome of an idempotency key |
//! | 4 | applied index | the sealed keys that one checkpoint wrote (sled only) |
//! | 5 | | the fingerprint of all other pairs (sled only) |

use std::io;
use std::ops::Range;

pub const MARK: [u8; 1] = [0];
const RECORDS: [u8; 1] = [1];
const RUNS: u8 = 2;
const OUTCOMES: u8 = 3;
const LISTS: u8 = 4;
pub const FINGERPRINT: [u8; 1] = [5];

pub const ALL_RECORDS: Range<[u8; 1]> = RECORDS..[RUNS];
/// The mark and the records.
pub const MUTABLE: Range<[u8; 1]> = MARK..[RUNS];
pub const ALL_RUNS: Range<[u8; 1]> = [RUNS]..[OUTCOMES];
pub const AFTER_RUNS: Range<[u8; 1]> = [OUTCOMES]..FINGERPRINT;
pub const SEALED: Range<[u8; 1]> = [RUNS]..[LISTS];
pub const SEALED_LISTS: Range<[u8; 1]> = [LISTS]..FINGERPRINT;

/// The tables of records. Their numbers are stored.
pub mod table {
    pub const CLOCK: u8 = 0;
    pub const ORIGINS: u8 = 1;
    pub const COUNTERS: u8 = 10;
    pub const ACCOUNTS: u8 = 11;
    pub const TOKENS: u8 = 12;
    pub const PROJECTS: u8 = 13;
    pub const DELETED_PROJECTS: u8 = 14;
    pub const CATALOG: u8 = 15;
    pub const TEMPLATES: u8 = 16;
    pub const PROJECT_HEADS: u8 = 20;
    pub const ROOMS: u8 = 21;
    pub const AGENTS: u8 = 22;
    pub const LOG_HEADS: u8 = 23;
    pub const REDACTIONS: u8 = 24;
    pub const TASKS: u8 = 25;
    pub const THREADS: u8 = 26;
    pub const RESERVATIONS: u8 = 27;
    pub const FILES: u8 = 28;
    pub const MEMORY: u8 = 29;
    pub const SETUP: u8 = 40;
}

/// Where a record lives. `scope` is its project, or 0.
#[derive(Debug, Clone, Copy)]
pub struct RecordKey {
    pub table: u8,
    pub scope: u64,
    pub id: u64,
}

impl RecordKey {
    pub fn encode(self) -> Vec<u8> {
        [&RECORDS[..], &[self.table], &self.scope.to_be_bytes(), &self.id.to_be_bytes()].concat()
    }

    pub fn decode(key: &[u8]) -> io::Result<Self> {
        match key.get(2..).map(<[u8]>::as_chunks) {
            Some((&[scope, id], [])) => Ok(Self {
                table: key[1],
                scope: u64::from_be_bytes(scope),
                id: u64::from_be_bytes(id),
            }),
            _ => Err(crate::damaged("a record's key has the wrong length")),
        }
    }

    pub fn unknown(self) -> io::Error {
        crate::damaged(format_args!("a record of the unknown table {}", self.table))
    }
}

pub fn run(project: u64, log: u64, last_seq: u64) -> Vec<u8> {
    [&[RUNS][..], &project.to_be_bytes(), &log.to_be_bytes(), &last_seq.to_be_bytes()].concat()
}

pub fn is_run(key: &[u8]) -> bool {
    key.first() == Some(&RUNS)
}

/// Whether `earlier` is the run that ends at `seq` in the log of the run `key`.
pub fn is_run_before(earlier: &[u8], key: &[u8], seq: u64) -> bool {
    let log = key.split_last_chunk::<8>().map(|(log, _)| log);
    log.is_some_and(|log| earlier.strip_prefix(log) == Some(&seq.to_be_bytes()))
}

pub fn project_of_run(key: &[u8]) -> Option<u64> {
    key.strip_prefix(&[RUNS])?.first_chunk().copied().map(u64::from_be_bytes)
}

pub fn outcome(day: u64, hash: &[u8]) -> Vec<u8> {
    [&[OUTCOMES][..], &day.to_be_bytes(), hash].concat()
}

pub fn sealed_list(applied_index: u64) -> Vec<u8> {
    [&[LISTS][..], &applied_index.to_be_bytes()].concat()
}

/// A sealed value is written once, so a snapshot copies it once.
pub fn is_sealed(key: &[u8]) -> bool {
    matches!(key.first(), Some(&(RUNS | OUTCOMES)))
}

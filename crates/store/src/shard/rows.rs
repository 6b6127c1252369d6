//! From log entries to rows. Every read gets its rows here, and here the audience is checked.

use std::collections::HashMap;

use hubbub_model::{AgentId, Error, RoomId, Row, audience};
use serde::{Deserialize, Serialize};

use crate::log::{Chunks, Direction, Entry, Home, LogId, Scan, Tags};
use crate::{ReadError, codec, damaged};

/// A row as it is shown, with the ids that decide who sees it. It is encoded once, and never changes.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredRow {
    pub room: RoomId,
    pub audience: Vec<AgentId>,
    /// Who got it through a tag or a task, from outside its room.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) notified: Vec<AgentId>,
    pub row: Row,
}

/// The same whether the row is absent or hidden.
pub(super) fn no_such_row(seq: u64) -> Error {
    Error::not_found(format!("There is no row {seq} that you can read. check_messages lists them."))
}

/// Fetches the rows that entries stand for, in rising `seq` order.
pub(super) struct Rows<'a> {
    chunks: Chunks<'a>,
    readers: &'a [AgentId],
    /// One scan for each log that an index has pointed into, so a run is decoded once.
    scans: HashMap<u64, Scan>,
}

impl<'a> Rows<'a> {
    pub fn new(chunks: Chunks<'a>, readers: &'a [AgentId]) -> Self {
        Self { chunks, readers, scans: HashMap::new() }
    }

    pub fn get(&mut self, log: LogId, entry: Entry) -> Result<StoredRow, ReadError> {
        let seq = entry.seq;
        // An agent's own indexes lead only to readable rows. This stops a faulty one from leaking.
        Ok(self.if_readable(log, entry)?.ok_or_else(|| wrong(log, seq))?)
    }

    pub fn if_readable(
        &mut self,
        log: LogId,
        entry: Entry,
    ) -> Result<Option<StoredRow>, ReadError> {
        let stored = self.whoever_may_read(log, entry)?;
        Ok(audience::may_read(&stored.audience, self.readers).then_some(stored))
    }

    pub fn whoever_may_read(&mut self, log: LogId, entry: Entry) -> Result<StoredRow, ReadError> {
        let seq = entry.seq;
        let found = match log {
            _ if !entry.payload.is_empty() => Some(entry),
            LogId::Public => self.follow(LogId::Room(RoomId(entry.tag)), seq)?,
            LogId::Room(_) | LogId::Direct | LogId::Clock => None,
            _ => self.follow(Home(entry.tag).log(), seq)?,
        };
        let stored: Option<StoredRow> =
            found.map(|entry| codec::decode(&entry.payload)).transpose()?;
        let mut stored =
            stored.filter(|stored| stored.row.seq == seq).ok_or_else(|| wrong(log, seq))?;
        // Its text stays in the log until the next scrub.
        if self.chunks.is_redacted(seq) {
            stored.row.redact();
        }
        Ok(stored)
    }

    fn follow(&mut self, log: LogId, seq: u64) -> Result<Option<Entry>, ReadError> {
        let scan = (self.scans.entry(log.number()))
            .or_insert_with(|| Scan::new(log, seq..=u64::MAX, Direction::Forward, Tags::All));
        scan.skip_to(seq);
        scan.next(self.chunks)
    }
}

fn wrong(log: LogId, seq: u64) -> std::io::Error {
    damaged(format_args!("{log:?} is wrong at seq {seq}"))
}

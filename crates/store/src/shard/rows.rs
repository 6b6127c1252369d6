//! From log entries to rows. Every read gets its rows here, and here the audience is checked.

use std::collections::HashMap;

use hubbub_model::{AgentId, Error, RoomId, Row, audience};
use serde::{Deserialize, Serialize};

use crate::log::{Chunks, Direction, Entry, LogId, Scan, Tags};
use crate::{ReadError, codec, damaged};

/// A row as it is shown, with the ids that decide who sees it. It is encoded once, and never changes.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredRow {
    pub(super) room: RoomId,
    pub(super) audience: Vec<AgentId>,
    pub(super) row: Row,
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
        let found = match log {
            LogId::Room(_) | LogId::Direct => Some(entry),
            LogId::Public => self.follow(LogId::Room(RoomId(entry.tag)), seq)?,
            LogId::Inbox(_) | LogId::Outbox(_) => self.follow(LogId::Direct, seq)?,
            LogId::Clock => None,
        };
        let stored: Option<StoredRow> =
            found.map(|entry| codec::decode(&entry.payload)).transpose()?;
        // The indexes lead only to readable rows. This stops a faulty one from leaking.
        let is_right = |stored: &StoredRow| {
            stored.row.seq == seq && audience::may_read(&stored.audience, self.readers)
        };
        let wrong = || damaged(format_args!("{log:?} is wrong at seq {seq}"));
        let mut stored = stored.filter(is_right).ok_or_else(wrong)?;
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

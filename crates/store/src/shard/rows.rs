//! From log entries to rows. Every read gets its rows here, and here the audience is checked.

use std::collections::HashMap;
use std::io;

use bytes::Bytes;
use hubbub_model::{AgentId, Error, Moment, PageBuilder, RoomId, Row, audience};
use serde::{Deserialize, Serialize};

use crate::log::{Chunks, Direction, Entry, Home, LogId, Scan, Tags};
use crate::{ReadError, codec, damaged};

/// A row as it is shown, with the ids that decide who sees it.
#[derive(Debug)]
pub struct StoredRow {
    pub room: RoomId,
    pub audience: Vec<AgentId>,
    /// Who got it through a tag or a task, from outside its room.
    pub(super) notified: Vec<AgentId>,
    pub row: Row,
}

/// A [`StoredRow`] as a log holds it. It is encoded once, and never changes.
#[derive(Serialize, Deserialize)]
struct Sealed<'a>(Cover, &'a str);

/// Its `seq` and time, and the fields of [`StoredRow`] besides the row.
#[derive(Serialize, Deserialize)]
struct Cover(u64, Moment, RoomId, Vec<AgentId>, Vec<AgentId>);

impl StoredRow {
    pub(super) fn encode(&self) -> Bytes {
        let Self { room, audience, notified, row } = self;
        let cover = Cover(row.seq, row.at, *room, audience.clone(), notified.clone());
        codec::encode(&Sealed(cover, &row.to_json()))
    }

    pub(super) fn decode(payload: &[u8]) -> io::Result<Self> {
        codec::decode::<Sealed<'_>>(payload)?.parse()
    }
}

impl<'a> Sealed<'a> {
    /// What an entry of `log` has led to, if it is the right row.
    fn open(payload: &'a [u8], log: LogId, seq: u64) -> io::Result<Self> {
        let sealed @ Self(Cover(found_seq, ..), _) = codec::decode(payload)?;
        (found_seq == seq).then_some(sealed).ok_or_else(|| wrong(log, seq))
    }

    fn parse(self) -> io::Result<StoredRow> {
        let Self(Cover(_, _, room, audience, notified), json) = self;
        Ok(StoredRow { room, audience, notified, row: Row::from_json(json).map_err(damaged)? })
    }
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

    /// Adds a row that the readers' own indexes lead to, without decoding it. Returns its time, or
    /// `None` if the page is full.
    pub fn add_to(
        &mut self,
        page: &mut PageBuilder,
        log: LogId,
        entry: Entry,
    ) -> Result<Option<Moment>, ReadError> {
        let seq = entry.seq;
        if self.chunks.is_redacted(seq) {
            let StoredRow { row, .. } = self.get(log, entry)?;
            return Ok(page.push(&row.to_json())?.then_some(row.at));
        }
        let payload = self.payload(log, entry)?;
        let Sealed(Cover(_, at, _, audience, _), json) = Sealed::open(&payload, log, seq)?;
        if !audience::may_read(&audience, self.readers) {
            return Err(wrong(log, seq).into());
        }
        Ok(page.push(json)?.then_some(at))
    }

    pub fn whoever_may_read(&mut self, log: LogId, entry: Entry) -> Result<StoredRow, ReadError> {
        let seq = entry.seq;
        let mut stored = Sealed::open(&self.payload(log, entry)?, log, seq)?.parse()?;
        // Its text stays in the log until the next scrub.
        if self.chunks.is_redacted(seq) {
            stored.row.redact();
        }
        Ok(stored)
    }

    fn payload(&mut self, log: LogId, entry: Entry) -> Result<Bytes, ReadError> {
        let seq = entry.seq;
        let found = match log {
            _ if !entry.payload.is_empty() => Some(entry),
            LogId::Public => self.follow(LogId::Room(RoomId(entry.tag)), seq)?,
            LogId::Room(_) | LogId::Direct | LogId::Clock => None,
            _ => self.follow(Home(entry.tag).log(), seq)?,
        };
        Ok(found.ok_or_else(|| wrong(log, seq))?.payload)
    }

    fn follow(&mut self, log: LogId, seq: u64) -> Result<Option<Entry>, ReadError> {
        let scan = (self.scans.entry(log.number()))
            .or_insert_with(|| Scan::new(log, seq..=u64::MAX, Direction::Forward, Tags::All));
        scan.skip_to(seq);
        scan.next(self.chunks)
    }
}

fn wrong(log: LogId, seq: u64) -> io::Error {
    damaged(format_args!("{log:?} is wrong at seq {seq}"))
}

//! Reading logs: a chunk at a time from the tail or from sled, one log or several merged.
//!
//! The state is locked only while a chunk is copied. Logs only grow, so a read that is bounded by
//! a `seq` sees one consistent state however many chunks it takes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io;
use std::ops::RangeInclusive;

use hubbub_model::{Error, ProjectId};

use super::{Entry, LogId, Run};
use crate::database::Database;
use crate::{Replica, Shard, codec, damaged, keys};

const TAIL_CHUNK_ENTRIES: usize = 64;

/// How far a read may go. Async code tries `Memory`, and takes `Disk` to a thread that may block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Memory,
    Disk,
}

#[derive(Debug)]
pub enum ReadError {
    NeedsDisk,
    Refused(Error),
    Failed(io::Error),
}

impl From<Error> for ReadError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

/// Access to the logs of one project.
#[derive(Clone, Copy)]
pub(crate) struct Chunks<'a> {
    pub replica: &'a Replica<Shard>,
    pub project: ProjectId,
    pub reach: Reach,
}

impl Chunks<'_> {
    /// Some consecutive entries, starting with the nearest to `seq` in that direction, `seq`
    /// included. None means that there are no more.
    fn read(
        &self,
        id: LogId,
        seq: u64,
        direction: Direction,
    ) -> Result<VecDeque<Entry>, ReadError> {
        let (database, evicted_seq, expired_seq) = {
            let held = self.replica.held();
            let Some(logs) = held.state.logs(self.project) else { return Ok(VecDeque::new()) };
            if seq <= logs.expired_seq {
                return Err(Error::unavailable("Rows expired during this read. Retry.").into());
            }
            let Some(log) = logs.logs.get(&id.number()) else { return Ok(VecDeque::new()) };
            let chunk = |entries: &mut dyn Iterator<Item = &Entry>| {
                Ok(entries.take(TAIL_CHUNK_ENTRIES).cloned().collect())
            };
            let split = |seq| log.tail.partition_point(|entry| entry.seq <= seq);
            match direction {
                Direction::Forward if seq > log.evicted_seq => {
                    return chunk(&mut log.tail.range(split(seq - 1)..));
                }
                Direction::Backward if split(seq) > 0 || log.evicted_seq <= logs.expired_seq => {
                    return chunk(&mut log.tail.range(..split(seq)).rev());
                }
                _ if self.reach == Reach::Memory => return Err(ReadError::NeedsDisk),
                _ => (held.database.clone(), log.evicted_seq, logs.expired_seq),
            }
        };
        let (previous_seq, mut entries) = self.run_at(&database, id, seq.min(evicted_seq))?;
        if direction == Direction::Forward {
            entries.retain(|entry| entry.seq >= seq);
            return Ok(entries.into());
        }
        entries.retain(|entry| entry.seq <= seq);
        if entries.is_empty() && previous_seq > expired_seq {
            entries = self.run_at(&database, id, previous_seq)?.1;
        }
        Ok(entries.into_iter().rev().collect())
    }

    pub fn is_redacted(&self, seq: u64) -> bool {
        self.replica.state().is_redacted(self.project, seq)
    }

    /// The run that covers `seq`: the seq before it, and its entries.
    fn run_at(&self, database: &Database, id: LogId, seq: u64) -> io::Result<(u64, Vec<Entry>)> {
        let key = |seq| keys::run(self.project.0, id.number(), seq);
        let missing = || damaged(format_args!("the run of {id:?} at seq {seq} is missing"));
        let (_, value) = database.range(key(seq)..key(u64::MAX)).next().ok_or_else(missing)??;

        let run: Run<&[u8]> = codec::decode(&value)?;
        if run.previous_seq >= seq {
            return Err(missing());
        }
        let entry = |(seq, tag, payload)| Entry { seq, tag, payload: value.slice_ref(payload) };
        Ok((run.previous_seq, run.entries.into_iter().map(entry).collect()))
    }
}

/// The tags that a scan keeps.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Tags {
    All,
    Only(u64),
    Except(u64),
}

/// Walks the entries of one log whose `seq` is in a range.
#[derive(Clone)]
pub(crate) struct Scan {
    pub log: LogId,
    direction: Direction,
    tags: Tags,
    /// The part of the range that has not been returned yet.
    low: u64,
    high: u64,
    chunk: VecDeque<Entry>,
}

impl Scan {
    pub fn new(log: LogId, seqs: RangeInclusive<u64>, direction: Direction, tags: Tags) -> Self {
        let (low, high) = seqs.into_inner();
        Self { log, direction, tags, low: low.max(1), high, chunk: VecDeque::new() }
    }

    pub fn next(&mut self, chunks: Chunks<'_>) -> Result<Option<Entry>, ReadError> {
        let forward = self.direction == Direction::Forward;
        while self.low <= self.high {
            if self.chunk.is_empty() {
                let seq = if forward { self.low } else { self.high };
                self.chunk = chunks.read(self.log, seq, self.direction)?;
            }
            let Some(entry) = self.chunk.pop_front() else { break };
            let in_range = (self.low..=self.high).contains(&entry.seq);
            if forward {
                self.low = entry.seq + 1;
            } else {
                self.high = entry.seq - 1;
            }
            let wanted = match self.tags {
                Tags::All => true,
                Tags::Only(tag) => entry.tag == tag,
                Tags::Except(tag) => entry.tag != tag,
            };
            if in_range && wanted {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// Moves a forward scan on to `seq` without reading what lies between.
    pub fn skip_to(&mut self, seq: u64) {
        self.chunk.drain(..self.chunk.partition_point(|entry| entry.seq < seq));
        self.low = self.low.max(seq);
    }
}

/// Several scans of one direction as one, with each `seq` once.
pub(crate) struct Merge {
    scans: Vec<(Scan, Option<Entry>)>,
    /// The scans whose next entry has not been read. They are read only when it is needed.
    unread: Vec<usize>,
    nearest: BinaryHeap<Reverse<(u64, usize)>>,
    last_seq: Option<u64>,
}

impl Merge {
    pub fn new(scans: Vec<Scan>) -> Self {
        Self {
            unread: (0..scans.len()).collect(),
            scans: scans.into_iter().map(|scan| (scan, None)).collect(),
            nearest: BinaryHeap::new(),
            last_seq: None,
        }
    }

    pub fn count(mut self, chunks: Chunks<'_>) -> Result<u64, ReadError> {
        std::iter::from_fn(|| self.next(chunks).transpose()).map(|entry| entry.map(|_| 1)).sum()
    }

    pub fn next(&mut self, chunks: Chunks<'_>) -> Result<Option<(LogId, Entry)>, ReadError> {
        loop {
            while let Some(index) = self.unread.pop() {
                let (scan, next) = &mut self.scans[index];
                *next = scan.next(chunks)?;
                if let Some(Entry { seq, .. }) = *next {
                    let distance = if scan.direction == Direction::Forward { seq } else { !seq };
                    self.nearest.push(Reverse((distance, index)));
                }
            }
            let Some(Reverse((_, index))) = self.nearest.pop() else { return Ok(None) };
            self.unread.push(index);
            let (scan, next) = &mut self.scans[index];
            if let Some(entry) = next.take()
                && self.last_seq.replace(entry.seq) != Some(entry.seq)
            {
                return Ok(Some((scan.log, entry)));
            }
        }
    }
}

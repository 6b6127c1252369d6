//! One group's Raft log: a tail in memory, readable at once, in front of the disk.

use std::{
    collections::VecDeque,
    fmt::Debug,
    io,
    ops::{Bound, Range, RangeBounds},
    sync::Arc,
};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use openraft::{
    LogIdOptionExt, LogState, RaftLogReader,
    storage::{IOFlushed, RaftLogStorage},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::{Change, Disk, Key};
use crate::{
    GroupId,
    codec::{decode, encode},
    healing::{Alarm, damage, is_damage, keep_first},
    raft::{Entry, LogId, Types, Vote, size_bytes},
};

const TAIL_BYTES_MAX: usize = 2 << 20;
/// Caps one append request, and what applying holds in memory.
const READ_BYTES_MAX: usize = 1 << 20;

#[derive(Clone)]
pub struct GroupLog {
    group: GroupId,
    disk: Arc<dyn Disk>,
    alarm: Arc<Alarm>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    vote: Option<Vote>,
    purged: Option<LogId>,
    committed: Option<LogId>,
    committed_is_unsaved: bool,
    span: Range<u64>,
    /// The last entries of `span`, including all that are not yet synced.
    tail: VecDeque<Entry>,
    tail_bytes: usize,
}

impl State {
    fn tail_start(&self) -> u64 {
        self.span.end - self.tail.len() as u64
    }

    fn keep_in_tail(&mut self, indexes: Range<u64>) {
        self.tail.retain(|entry| indexes.contains(&entry.log_id.index));
        self.tail_bytes = self.tail.iter().map(size_bytes).sum();
    }

    fn evict(&mut self, synced_end: u64) {
        while self.tail_bytes > TAIL_BYTES_MAX
            && let Some(entry) = self.tail.pop_front_if(|entry| entry.log_id.index < synced_end)
        {
            self.tail_bytes -= size_bytes(&entry);
        }
    }
}

fn load<T: DeserializeOwned>(disk: &dyn Disk, group: GroupId, key: Key) -> io::Result<Option<T>> {
    disk.get(group, key).map(|bytes| decode(&bytes)).transpose()
}

impl GroupLog {
    pub async fn open(group: GroupId, disk: Arc<dyn Disk>, alarm: Arc<Alarm>) -> io::Result<Self> {
        let committed: Option<LogId> = load(&*disk, group, Key::Committed)?;
        let purged: Option<LogId> = load(&*disk, group, Key::Purged)?;
        let (held, start) = (disk.span(group), purged.next_index());
        if !held.is_empty() && held.start > start {
            return Err(damage(format!("the WAL has lost the first entries of {group}")));
        }
        // The disk may still hold entries that were purged.
        let span = start..if held.is_empty() { start } else { held.end.max(start) };
        let state =
            State { vote: load(&*disk, group, Key::Vote)?, purged, span, ..State::default() };
        let log = Self { group, disk, alarm, state: Arc::new(Mutex::new(state)) };
        // It may name the end of a snapshot that a crash kept from being installed.
        if let Some(id) = committed
            && log.id_at(id.index).await? == committed
        {
            log.state.lock().committed = committed;
        }
        Ok(log)
    }

    pub fn floor(&self) -> io::Result<Option<LogId>> {
        load(&*self.disk, self.group, Key::Floor)
    }

    /// Drops all but the vote, and the floor that stands in for the entries.
    pub async fn discard(mut self) -> io::Result<()> {
        let floor = self.get_log_state().await?.last_log_id.max(self.floor()?);
        let vote = self.state.lock().vote;
        let kept = [
            vote.map(|vote| Change::Put(Key::Vote, encode(&vote))),
            floor.map(|floor| Change::Put(Key::Floor, encode(&floor))),
        ];
        self.write([Change::DropAll].into_iter().chain(kept.into_iter().flatten()).collect()).await
    }

    /// Makes an empty log continue from a snapshot.
    pub async fn begin_after(mut self, last: LogId, vote: Vote) -> io::Result<()> {
        self.purge(last).await?;
        self.save_vote(&vote).await
    }

    /// Waits until every earlier change is on disk.
    pub async fn flush(&self) -> io::Result<()> {
        self.write(Vec::new()).await
    }

    async fn id_at(&self, index: u64) -> io::Result<Option<LogId>> {
        Ok(self.read_some(index..index + 1).await?.first().map(|entry| entry.log_id))
    }

    /// The first entries that the log holds within `range`, up to [`READ_BYTES_MAX`].
    async fn read_some(&self, range: Range<u64>) -> io::Result<Vec<Entry>> {
        let on_disk = {
            let state = self.state.lock();
            let (start, end) = (range.start.max(state.span.start), range.end.min(state.span.end));
            if start >= end {
                return Ok(Vec::new());
            }
            let tail_start = state.tail_start();
            if start >= tail_start {
                let mut taken_bytes = 0;
                let wanted =
                    state.tail.range((start - tail_start) as usize..(end - tail_start) as usize);
                let fitting = wanted.take_while(|entry| {
                    let has_room = taken_bytes < READ_BYTES_MAX;
                    taken_bytes += size_bytes(entry);
                    has_room
                });
                return Ok(fitting.cloned().collect());
            }
            start..end.min(tail_start)
        };
        let read = self.disk.read(self.group, on_disk, READ_BYTES_MAX).await;
        if let Some(error) = read.as_ref().err().filter(|error| is_damage(error)) {
            keep_first(&self.alarm.fatal, error.to_string());
        }
        read?.iter().map(|bytes| decode(bytes)).collect()
    }

    fn read(&self, range: Range<u64>) -> impl Stream<Item = io::Result<Entry>> + Send + '_ {
        let pieces = stream::try_unfold(range, async |range| {
            let entries = self.read_some(range.clone()).await?;
            let rest = entries.last().map(|last| last.log_id.index + 1..range.end);
            io::Result::Ok(rest.map(|rest| (stream::iter(entries).map(Ok), rest)))
        });
        pieces.try_flatten()
    }

    async fn write(&self, changes: Vec<Change>) -> io::Result<()> {
        let (done, synced) = oneshot::channel();
        self.disk.write(self.group, changes, Box::new(|outcome| drop(done.send(outcome))));
        synced.await.map_err(io::Error::other)?
    }
}

fn half_open(range: impl RangeBounds<u64>) -> Range<u64> {
    let start = match range.start_bound() {
        Bound::Included(&index) => index,
        Bound::Excluded(index) => index.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(index) => index.saturating_add(1),
        Bound::Excluded(&index) => index,
        Bound::Unbounded => u64::MAX,
    };
    start..end
}

impl RaftLogReader<Types> for GroupLog {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        self.read(half_open(range)).boxed().try_collect().await
    }

    async fn entries_stream<R>(&mut self, range: R) -> impl Stream<Item = io::Result<Entry>> + Send
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        self.read(half_open(range)).boxed()
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read_some(start..end).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.state.lock().vote)
    }
}

impl RaftLogStorage<Types> for GroupLog {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let (purged, end) = {
            let state = self.state.lock();
            (state.purged, state.span.end)
        };
        let last = self.id_at(end.saturating_sub(1)).await?;
        Ok(LogState { last_purged_log_id: purged, last_log_id: last.or(purged) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.state.lock().vote = Some(*vote);
        self.write(vec![Change::Put(Key::Vote, encode(vote))]).await
    }

    /// Rides on the next append. An older value on disk only means that a restart replays less
    /// before it hears from a leader, and reads wait for that anyway.
    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        let mut state = self.state.lock();
        (state.committed, state.committed_is_unsaved) = (committed, true);
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.state.lock().committed)
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let entries: Vec<Entry> = entries.into_iter().collect();
        let mut changes = Vec::with_capacity(2);
        let encoded = entries.iter().map(encode).collect();
        let end = {
            let mut state = self.state.lock();
            if let Some(first) = entries.first().map(|entry| entry.log_id.index) {
                changes.push(Change::Append { first, entries: encoded });
                let start = if state.span.is_empty() { first } else { state.span.start };
                state.span = start..first + entries.len() as u64;
                state.tail_bytes += entries.iter().map(size_bytes).sum::<usize>();
                state.tail.extend(entries);
            }
            if std::mem::take(&mut state.committed_is_unsaved) {
                changes.extend(state.committed.map(|id| Change::Put(Key::Committed, encode(&id))));
            }
            state.span.end
        };
        let state = self.state.clone();
        let synced = move |outcome: io::Result<()>| {
            if outcome.is_ok() {
                state.lock().evict(end);
            }
            callback.io_completed(outcome);
        };
        self.disk.write(self.group, changes, Box::new(synced));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let end = last.next_index();
        {
            let mut state = self.state.lock();
            state.span.end = end.clamp(state.span.start, state.span.end);
            state.keep_in_tail(0..end);
        }
        self.write(vec![Change::DropFrom(end)]).await
    }

    /// Does not wait for the sync, during which a leader would send no heartbeat. A purge that a
    /// crash undoes is harmless, and a write that fails also fails the next one.
    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        let start = last.index + 1;
        {
            let mut state = self.state.lock();
            state.purged = Some(last);
            state.span = state.span.start.max(start)..state.span.end.max(start);
            state.keep_in_tail(start..u64::MAX);
        }
        let changes = vec![Change::Put(Key::Purged, encode(&last)), Change::DropBefore(start)];
        self.disk.write(self.group, changes, Box::new(drop));
        Ok(())
    }
}

//! A disk in memory, which takes its time to sync and loses what it has not synced.

use std::{
    collections::{BTreeMap, VecDeque},
    fs, io,
    ops::Range,
    path::Path,
    sync::Arc,
};

use futures::{
    FutureExt,
    future::{BoxFuture, ready},
};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    GroupId,
    healing::damage,
    wal::{Change, Disk, Key, Synced},
};

#[derive(Clone, Default)]
struct Contents {
    entries: BTreeMap<(GroupId, u64), Vec<u8>>,
    values: BTreeMap<(GroupId, Key), Vec<u8>>,
}

impl Contents {
    fn apply(&mut self, group: GroupId, changes: &[Change]) {
        for change in changes {
            let dropped = match *change {
                Change::Append { first, ref entries } => {
                    let numbered = (first..).map(|index| (group, index));
                    self.entries.extend(numbered.zip(entries.iter().cloned()));
                    continue;
                }
                Change::Put(key, ref value) => {
                    self.values.insert((group, key), value.clone());
                    continue;
                }
                Change::DropFrom(index) => index..u64::MAX,
                Change::DropBefore(index) => 0..index,
                Change::DropAll => {
                    self.values.retain(|(owner, _), _| *owner != group);
                    0..u64::MAX
                }
            };
            self.entries.retain(|(owner, index), _| *owner != group || !dropped.contains(index));
        }
    }
}

#[derive(Default)]
pub struct State {
    queued: VecDeque<(GroupId, Vec<Change>, Synced)>,
    contents: Contents,
    /// If set, the disk reports writes without syncing them, and this is all that is durable.
    last_synced: Option<Contents>,
    /// No write finishes.
    pub is_stalled: bool,
    /// Checksums fail.
    pub is_damaged: bool,
}

pub struct SimDisk {
    pub state: Mutex<State>,
    pub set_full: watch::Sender<bool>,
    is_full: watch::Receiver<bool>,
}

impl SimDisk {
    pub fn new() -> Arc<Self> {
        let (set_full, is_full) = watch::channel(false);
        Arc::new(Self { state: Mutex::default(), set_full, is_full })
    }

    /// An empty folder stands for the files, so that moving or deleting it loses the contents.
    pub fn open(self: &Arc<Self>, folder: &Path, must_exist: bool) -> io::Result<Arc<dyn Disk>> {
        if !folder.exists() && !must_exist {
            fs::create_dir(folder)?;
            *self.state.lock() = State::default();
        }
        if !folder.exists() || self.state.lock().is_damaged {
            return Err(damage("the WAL fails its checksum"));
        }
        Ok(self.clone())
    }

    pub fn sync(&self) {
        let mut state = self.state.lock();
        let count = if state.is_stalled { 0 } else { state.queued.len() };
        let writes: Vec<_> = state.queued.drain(..count).collect();
        writes.iter().for_each(|(group, changes, _)| state.contents.apply(*group, changes));
        drop(state);
        writes.into_iter().for_each(|(.., synced)| synced(Ok(())));
    }

    pub fn stop_syncing(&self) {
        let mut state = self.state.lock();
        state.last_synced = Some(state.contents.clone());
    }

    /// The process is gone. Some of its writes may have reached the kernel, which syncs them.
    pub fn end_process(&self) {
        let state = &mut *self.state.lock();
        let reached = if state.is_stalled { 0 } else { rand::random_range(0..=state.queued.len()) };
        for (group, changes, _) in state.queued.drain(..).take(reached) {
            state.contents.apply(group, &changes);
        }
    }

    pub fn lose_power(&self) {
        let mut state = self.state.lock();
        state.queued.clear();
        if let Some(durable) = state.last_synced.take() {
            state.contents = durable;
        }
    }
}

impl Disk for SimDisk {
    fn write(&self, group: GroupId, changes: Vec<Change>, synced: Synced) {
        self.state.lock().queued.push_back((group, changes, synced));
    }

    fn read(
        &self,
        group: GroupId,
        range: Range<u64>,
        _: usize,
    ) -> BoxFuture<'static, io::Result<Vec<Vec<u8>>>> {
        let state = self.state.lock();
        if state.is_damaged {
            return ready(Err(damage("an entry fails its checksum"))).boxed();
        }
        // Few at a time, as if they were large.
        let entries =
            state.contents.entries.range((group, range.start)..(group, range.end)).take(4);
        ready(Ok(entries.map(|(_, entry)| entry.clone()).collect())).boxed()
    }

    fn get(&self, group: GroupId, key: Key) -> Option<Vec<u8>> {
        self.state.lock().contents.values.get(&(group, key)).cloned()
    }

    fn span(&self, group: GroupId) -> Range<u64> {
        let state = self.state.lock();
        let held =
            || state.contents.entries.range((group, 0)..(group, u64::MAX)).map(|(key, _)| key.1);
        held().next().unwrap_or(0)..held().next_back().map_or(0, |last| last + 1)
    }

    fn is_full(&self) -> &watch::Receiver<bool> {
        &self.is_full
    }

    fn scrub(&self) -> BoxFuture<'static, io::Result<()>> {
        ready(Ok(())).boxed()
    }

    fn close(&self) -> BoxFuture<'static, ()> {
        self.sync();
        let stalled = std::mem::take(&mut self.state.lock().queued);
        stalled.into_iter().for_each(|(.., synced)| synced(Err(io::ErrorKind::StorageFull.into())));
        ready(()).boxed()
    }
}

//! The real [`Disk`]: raft-engine behind three threads, which write, read and reclaim files.
//!
//! The writer takes all that is queued into one batch and one sync. Raft bounds the queues: each
//! group has only a few writes and reads outstanding.
//!
//! raft-engine caches the last block read per thread, keyed by position alone, so a thread that
//! served two engines could return the other's entries. That is why reads stay off tokio's pool.

use std::{
    io,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::RwLock;
use protobuf::well_known_types::BytesValue;
use raft_engine::{Command, Config, Engine, LogBatch, MessageExt, ReadableSize, env::FileSystem};
use tokio::sync::oneshot;

use super::{Change, Disk, Key, Synced};
use crate::GroupId;

const RECLAIM_INTERVAL: Duration = Duration::from_secs(10);
/// raft-engine drops a log's end only by overwriting it. Until then this key holds the true end.
const END_KEY: &[u8] = b"end";

pub struct EngineDisk<F: FileSystem>(RwLock<Option<Open<F>>>);

struct Open<F: FileSystem> {
    engine: Arc<Engine<F>>,
    writes: mpsc::Sender<Write>,
    reads: mpsc::Sender<Read>,
    _keep_reclaiming: mpsc::Sender<()>,
    threads: Vec<thread::JoinHandle<()>>,
}

struct Write {
    group: u64,
    changes: Vec<Change>,
    synced: Synced,
}

struct Read {
    group: u64,
    range: Range<u64>,
    bytes_max: usize,
    reply: oneshot::Sender<io::Result<Vec<Vec<u8>>>>,
}

/// An entry as stored: its bytes, then its index.
struct Indexed;

impl MessageExt for Indexed {
    type Entry = BytesValue;

    fn index(entry: &BytesValue) -> u64 {
        entry.value.last_chunk().map_or(0, |index| u64::from_le_bytes(*index))
    }
}

impl<F: FileSystem + 'static> EngineDisk<F> {
    /// Replays the files. Blocks.
    pub fn open(folder: &Path, file_system: Arc<F>) -> io::Result<Self> {
        let config = Config {
            dir: folder
                .to_str()
                .ok_or_else(|| io::Error::other("the path is not valid Unicode"))?
                .to_owned(),
            batch_compression_threshold: ReadableSize(0),
            target_file_size: ReadableSize::mb(16),
            purge_threshold: ReadableSize::mb(128),
            // A recycled file would keep purged entries on disk.
            enable_log_recycle: false,
            recovery_threads: 1,
            ..Config::default()
        };
        let engine = Arc::new(guarded(|| Engine::open_with_file_system(config, file_system))?);
        let mut threads = Vec::new();
        let writes = spawn("wal-write", &engine, &mut threads, write_all)?;
        let reads = spawn("wal-read", &engine, &mut threads, read_all)?;
        let _keep_reclaiming = spawn("wal-reclaim", &engine, &mut threads, reclaim)?;
        Ok(Self(RwLock::new(Some(Open { engine, writes, reads, _keep_reclaiming, threads }))))
    }
}

impl<F: FileSystem + 'static> Disk for EngineDisk<F> {
    fn write(&self, group: GroupId, changes: Vec<Change>, synced: Synced) {
        let write = Write { group: group.0.into(), changes, synced };
        let refused = match &*self.0.read() {
            Some(open) => open.writes.send(write).err().map(|unsent| unsent.0),
            None => Some(write),
        };
        if let Some(write) = refused {
            (write.synced)(Err(closed()));
        }
    }

    fn read(
        &self,
        group: GroupId,
        range: Range<u64>,
        bytes_max: usize,
    ) -> BoxFuture<'static, io::Result<Vec<Vec<u8>>>> {
        let (reply, entries) = oneshot::channel();
        if let Some(open) = &*self.0.read() {
            let _ = open.reads.send(Read { group: group.0.into(), range, bytes_max, reply });
        }
        async { entries.await.map_err(|_| closed())? }.boxed()
    }

    fn get(&self, group: GroupId, key: Key) -> Option<Vec<u8>> {
        self.0.read().as_ref()?.engine.get(group.0.into(), name(key))
    }

    fn span(&self, group: GroupId) -> Range<u64> {
        let span = |engine: &Engine<F>, group| {
            let held = engine.first_index(group)?..engine.last_index(group)? + 1;
            let end = engine
                .get(group, END_KEY)
                .and_then(|end| end.try_into().ok())
                .map(u64::from_le_bytes);
            Some(held.start..end.unwrap_or(held.end).clamp(held.start, held.end))
        };
        self.0
            .read()
            .as_ref()
            .and_then(|open| span(&open.engine, group.0.into()))
            .unwrap_or_default()
    }

    fn close(&self) -> BoxFuture<'static, ()> {
        // Dropping the senders ends the threads, and the last of them drops the engine.
        let threads = self.0.write().take().map(|open| open.threads).unwrap_or_default();
        tokio::task::spawn_blocking(|| threads.into_iter().for_each(|thread| drop(thread.join())))
            .map(drop)
            .boxed()
    }
}

fn spawn<F: FileSystem + 'static, Job: Send + 'static>(
    name: &str,
    engine: &Arc<Engine<F>>,
    threads: &mut Vec<thread::JoinHandle<()>>,
    serve: fn(&Engine<F>, &mpsc::Receiver<Job>),
) -> io::Result<mpsc::Sender<Job>> {
    let (sender, jobs) = mpsc::channel();
    let engine = engine.clone();
    threads.push(thread::Builder::new().name(name.into()).spawn(move || serve(&engine, &jobs))?);
    Ok(sender)
}

fn write_all<F: FileSystem>(engine: &Engine<F>, queue: &mpsc::Receiver<Write>) {
    let mut batch = LogBatch::default();
    // After one failure every write fails, or the log would have a hole.
    let mut outcome = Ok(());
    while let Ok(first) = queue.recv() {
        let mut writes: Vec<_> = [first].into_iter().chain(queue.try_iter()).collect();
        outcome = outcome.and_then(|()| {
            guarded(|| {
                for Write { group, changes, .. } in &mut writes {
                    changes
                        .drain(..)
                        .try_for_each(|change| add(engine, &mut batch, *group, change))?;
                }
                engine.write(&mut batch, true).map(drop)
            })
        });
        for write in writes {
            (write.synced)(
                outcome.as_ref().copied().map_err(|error| io::Error::other(error.to_string())),
            );
        }
    }
}

fn add<F: FileSystem>(
    engine: &Engine<F>,
    batch: &mut LogBatch,
    group: u64,
    change: Change,
) -> raft_engine::Result<()> {
    match change {
        Change::Append { first, entries } => {
            if engine.get(group, END_KEY).is_some() {
                batch.delete(group, END_KEY.into());
            }
            let indexed = entries.into_iter().zip(first..).map(|(mut value, index)| {
                value.extend(index.to_le_bytes());
                BytesValue { value, ..BytesValue::default() }
            });
            batch.add_entries::<Indexed>(group, &indexed.collect::<Vec<_>>())
        }
        Change::DropFrom(index) => batch.put(group, END_KEY.into(), index.to_le_bytes().into()),
        Change::DropBefore(index) => {
            batch.add_command(group, Command::Compact { index });
            Ok(())
        }
        Change::Put(key, value) => batch.put(group, name(key).into(), value),
    }
}

fn read_all<F: FileSystem>(engine: &Engine<F>, queue: &mpsc::Receiver<Read>) {
    for Read { group, range, bytes_max, reply } in queue {
        let mut entries = Vec::new();
        let fetch = || {
            engine.fetch_entries_to::<Indexed>(
                group,
                range.start,
                range.end,
                Some(bytes_max),
                &mut entries,
            )
        };
        let unindexed = |BytesValue { mut value, .. }| {
            value.truncate(value.len().saturating_sub(size_of::<u64>()));
            value
        };
        let _ = reply.send(guarded(fetch).map(|_| entries.into_iter().map(unindexed).collect()));
    }
}

fn reclaim<F: FileSystem>(engine: &Engine<F>, stop: &mpsc::Receiver<()>) {
    while stop.recv_timeout(RECLAIM_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
        if let Err(error) = guarded(|| engine.purge_expired_files()) {
            tracing::warn!(%error, "cannot reclaim old WAL files");
        }
    }
}

/// raft-engine reports a failed sync, and some damage, by panicking.
fn guarded<T>(work: impl FnOnce() -> raft_engine::Result<T>) -> io::Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| io::Error::other(error.to_string())),
        Err(panic) => Err(io::Error::other(
            panic.downcast::<String>().map_or("the WAL failed".into(), |text| *text),
        )),
    }
}

fn name(key: Key) -> &'static [u8] {
    match key {
        Key::Vote => b"vote",
        Key::Committed => b"committed",
        Key::Purged => b"purged",
    }
}

fn closed() -> io::Error {
    io::Error::other("the WAL is closed")
}

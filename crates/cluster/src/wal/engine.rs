//! The real [`Disk`]: raft-engine behind three threads, which write, read and tend the files.
//!
//! Raft bounds the queues: each group has only a few writes and reads outstanding.
//!
//! raft-engine caches the last block read per thread, keyed by position alone, so a thread that
//! served two engines could return the other's entries. That is why reads stay off tokio's pool.

use std::{
    fs, io,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::{Mutex, RwLock};
use protobuf::well_known_types::BytesValue;
use raft_engine::{
    Config, Engine, Error, MessageExt, ReadableSize, env::FileSystem, internals::LogQueue,
};
use tokio::sync::{oneshot, watch};

use super::{
    Change, Disk, Key, Synced,
    space::Space,
    witness::{Extent, Witness},
    writer::{self, Write},
};
use crate::{GroupId, healing::damage};

pub(super) const SPACE_POLL: Duration = Duration::from_millis(250);
const RECLAIM_INTERVAL: Duration = Duration::from_secs(10);
const VERIFY_BYTES: usize = 1 << 20;
/// raft-engine drops a log's end only by overwriting it. Until then this key holds the true end.
pub(super) const END_KEY: &[u8] = b"end";
/// No group has this id. It holds the number of the last batch.
pub(super) const OWN_GROUP: u64 = 1 << 16;
pub(super) const BATCHES_KEY: &[u8] = b"batches";

pub struct EngineDisk<F: FileSystem> {
    open: RwLock<Option<Open<F>>>,
    is_full: watch::Receiver<bool>,
}

/// The fields drop in order: without their senders the threads end, and then they are joined.
struct Open<F: FileSystem> {
    writes: mpsc::Sender<Write>,
    reads: mpsc::Sender<Read>,
    scrubs: mpsc::Sender<oneshot::Sender<io::Result<()>>>,
    threads: Threads<F>,
}

pub(super) struct Files<F: FileSystem> {
    pub engine: Engine<F>,
    pub folder: PathBuf,
    pub space: Space,
    /// Held from when a batch enters a file until the engine knows that the file is needed.
    pub appending: Mutex<()>,
    pub is_closing: AtomicBool,
}

struct Threads<F: FileSystem> {
    files: Arc<Files<F>>,
    running: Vec<thread::JoinHandle<()>>,
}

struct Read {
    group: u64,
    range: Range<u64>,
    bytes_max: usize,
    reply: oneshot::Sender<io::Result<Vec<Vec<u8>>>>,
}

/// An entry as stored: its bytes, then its index.
pub(super) struct Indexed;

impl Indexed {
    pub fn wrap(mut value: Vec<u8>, index: u64) -> BytesValue {
        value.extend(index.to_le_bytes());
        BytesValue { value, ..BytesValue::default() }
    }

    pub fn unwrap(BytesValue { mut value, .. }: BytesValue) -> Vec<u8> {
        value.truncate(value.len().saturating_sub(size_of::<u64>()));
        value
    }
}

impl MessageExt for Indexed {
    type Entry = BytesValue;

    fn index(entry: &BytesValue) -> u64 {
        entry.value.last_chunk().map_or(0, |index| u64::from_le_bytes(*index))
    }
}

impl<F: FileSystem + 'static> EngineDisk<F> {
    /// Replays the files and verifies every entry. Blocks.
    pub fn open(folder: &Path, must_exist: bool, file_system: Arc<F>) -> io::Result<Self> {
        let dir = folder.to_str().ok_or_else(|| io::Error::other("the path is not valid Unicode"));
        let config = Config {
            dir: dir?.to_owned(),
            batch_compression_threshold: ReadableSize(0),
            target_file_size: ReadableSize::mb(16),
            purge_threshold: ReadableSize::mb(128),
            purge_rewrite_threshold: Some(ReadableSize::mb(32)),
            // A recycled file would keep purged entries on disk.
            enable_log_recycle: false,
            recovery_threads: 1,
            ..Config::default()
        };
        fs::create_dir_all(folder)?;
        let space = Space::new(folder);
        space.check();
        let newest = newest_files(folder)?;
        let engine = guarded(|| Engine::open_with_file_system(config, file_system))?;
        let has_vote = |group: &u64| engine.get(*group, name(Key::Vote)).is_some();
        let found = Extent {
            batches: number(&engine, OWN_GROUP, BATCHES_KEY).unwrap_or(0),
            voters: GroupId::all().map(|id| id.0.into()).filter(has_vote).map(|id| 1 << id).sum(),
        };
        let witness = match Witness::open(folder, must_exist, found) {
            Ok(witness) => witness,
            Err(loss) => {
                drop(engine);
                return newest
                    .into_iter()
                    .try_for_each(|(path, bytes)| fs::write(path, bytes))
                    .and(Err(loss));
            }
        };
        drop(newest);

        let is_full = space.is_full.subscribe();
        let (appending, is_closing) = Default::default();
        let files = Arc::new(Files { engine, folder: folder.into(), space, appending, is_closing });
        let mut threads = Threads { files, running: Vec::new() };
        let writes = threads.spawn("wal-write", |files, jobs| writer::run(files, witness, jobs))?;
        let reads = threads.spawn("wal-read", read_all)?;
        let scrubs = threads.spawn("wal-tend", tend)?;
        let disk =
            Self { open: RwLock::new(Some(Open { writes, reads, scrubs, threads })), is_full };
        GroupId::all().try_for_each(|group| disk.verify(group))?;
        Ok(disk)
    }

    /// A replay checks each batch's index, but not the entries themselves.
    fn verify(&self, group: GroupId) -> io::Result<()> {
        let mut unread = self.span(group);
        while !unread.is_empty() {
            let entries = self.read(group, unread.clone(), VERIFY_BYTES);
            unread.start += futures::executor::block_on(entries)?.len().max(1) as u64;
        }
        Ok(())
    }
}

impl<F: FileSystem + 'static> Disk for EngineDisk<F> {
    fn write(&self, group: GroupId, changes: Vec<Change>, synced: Synced) {
        let write = Write { group: group.0.into(), changes, synced };
        let refused = match &*self.open.read() {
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
        if let Some(open) = &*self.open.read() {
            let _ = open.reads.send(Read { group: group.0.into(), range, bytes_max, reply });
        }
        // Without tokio's budget, so that it can also be waited for outside the runtime's control.
        tokio::task::unconstrained(async { entries.await.map_err(|_| closed())? }).boxed()
    }

    fn get(&self, group: GroupId, key: Key) -> Option<Vec<u8>> {
        self.open.read().as_ref()?.threads.files.engine.get(group.0.into(), name(key))
    }

    fn span(&self, group: GroupId) -> Range<u64> {
        let span = |engine: &Engine<F>, group| {
            let held = engine.first_index(group)?..engine.last_index(group)? + 1;
            let end = number(engine, group, END_KEY).unwrap_or(held.end);
            Some(held.start..end.clamp(held.start, held.end))
        };
        let open = self.open.read();
        open.as_ref()
            .and_then(|open| span(&open.threads.files.engine, group.0.into()))
            .unwrap_or_default()
    }

    fn is_full(&self) -> &watch::Receiver<bool> {
        &self.is_full
    }

    fn scrub(&self) -> BoxFuture<'static, io::Result<()>> {
        let (reply, outcome) = oneshot::channel();
        if let Some(open) = &*self.open.read() {
            let _ = open.scrubs.send(reply);
        }
        async { outcome.await.map_err(|_| closed())? }.boxed()
    }

    fn close(&self) -> BoxFuture<'static, ()> {
        let open = self.open.write().take();
        tokio::task::spawn_blocking(|| drop(open)).map(drop).boxed()
    }
}

impl<F: FileSystem + 'static> Threads<F> {
    fn spawn<Job: Send + 'static>(
        &mut self,
        name: &str,
        serve: impl FnOnce(&Files<F>, &mpsc::Receiver<Job>) + Send + 'static,
    ) -> io::Result<mpsc::Sender<Job>> {
        let ((sender, jobs), files) = (mpsc::channel(), self.files.clone());
        let thread = thread::Builder::new().name(name.into());
        self.running.push(thread.spawn(move || serve(&files, &jobs))?);
        Ok(sender)
    }
}

impl<F: FileSystem> Drop for Threads<F> {
    fn drop(&mut self) {
        self.files.is_closing.store(true, Ordering::Relaxed);
        self.running.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// A replay cuts these at the first bad checksum. If that was not a torn write, they are put back.
fn newest_files(folder: &Path) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    let paths: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    let newest =
        |kind| paths.iter().filter(|path| path.extension().is_some_and(|it| it == kind)).max();
    let read = |path: &PathBuf| Ok((path.clone(), fs::read(path)?));
    ["raftlog", "rewrite"].into_iter().filter_map(newest).map(read).collect()
}

fn read_all<F: FileSystem>(Files { engine, .. }: &Files<F>, queue: &mpsc::Receiver<Read>) {
    for Read { group, range: Range { start, end }, bytes_max, reply } in queue {
        let mut entries = Vec::new();
        let fetch =
            || engine.fetch_entries_to::<Indexed>(group, start, end, Some(bytes_max), &mut entries);
        let _ =
            reply.send(guarded(fetch).map(|_| entries.into_iter().map(Indexed::unwrap).collect()));
    }
}

fn tend<F: FileSystem>(files: &Files<F>, scrubs: &mpsc::Receiver<oneshot::Sender<io::Result<()>>>) {
    let mut reclaimed = Instant::now();
    loop {
        match scrubs.recv_timeout(SPACE_POLL) {
            Ok(first) => {
                let waiting: Vec<_> = [first].into_iter().chain(scrubs.try_iter()).collect();
                let outcome = scrub(files).map_err(|error| error.to_string());
                for reply in waiting {
                    let _ = reply.send(outcome.clone().map_err(io::Error::other));
                }
            }
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
        files.space.check();
        if reclaimed.elapsed() > RECLAIM_INTERVAL {
            reclaimed = Instant::now();
            if let Err(error) = guarded(|| files.engine.purge_expired_files()) {
                tracing::warn!(%error, "cannot reclaim old WAL files");
            }
        }
    }
}

/// Copies what is still needed to new files and deletes all the old ones. Writes carry on.
fn scrub<F: FileSystem>(files: &Files<F>) -> io::Result<()> {
    let purger = files.engine.purge_manager();
    guarded(|| {
        let last_sealed = {
            let _turn = files.appending.lock();
            purger.must_purge_all_stale();
            files.engine.file_span(LogQueue::Append).1 - 1
        };
        purger.must_rewrite_rewrite_queue();
        purger.must_rewrite_append_queue(Some(last_sealed), None);
        Ok(())
    })?;
    #[cfg(unix)]
    fs::File::open(&files.folder)?.sync_all()?;
    Ok(())
}

/// raft-engine reports a failed sync, and some damage, by panicking.
pub(super) fn guarded<T>(work: impl FnOnce() -> raft_engine::Result<T>) -> io::Result<T> {
    let text = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(Error::Io(error))) => return Err(error),
        Ok(Err(Error::TryAgain(_))) => return Err(io::ErrorKind::StorageFull.into()),
        Ok(Err(error @ (Error::Corruption(_) | Error::Codec(_) | Error::Protobuf(_)))) => {
            error.to_string()
        }
        Ok(Err(error)) => return Err(io::Error::other(error.to_string())),
        Err(panic) => panic.downcast::<String>().map_or("no cause given".into(), |text| *text),
    };
    Err(damage(format!("the WAL is unusable ({text})")))
}

fn number<F: FileSystem>(engine: &Engine<F>, group: u64, key: &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(engine.get(group, key)?.try_into().ok()?))
}

pub(super) fn name(key: Key) -> &'static [u8] {
    match key {
        Key::Vote => b"vote",
        Key::Committed => b"committed",
        Key::Purged => b"purged",
        Key::Floor => b"floor",
    }
}

fn closed() -> io::Error {
    io::Error::other("the WAL is closed")
}

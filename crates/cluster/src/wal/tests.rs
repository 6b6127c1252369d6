//! The real WAL's files, watched and mistreated.

use std::{
    fs,
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::executor::block_on;
use parking_lot::Mutex;
use raft_engine::env::{DefaultFileSystem, FileSystem, Handle, Permission, WriteExt};
use tempfile::tempdir;

use super::{Change, Disk, EngineDisk, Key, Zeroed};
use crate::{CallError, Cluster, DataDir, GroupId, Options, healing::is_damage, testing::ToyNode};

const GROUP: GroupId = GroupId(1);

/// Real files, with a record of which bytes a power loss would spare.
#[derive(Clone, Default)]
struct Watched(Arc<Mutex<Record>>);

#[derive(Default)]
struct Record {
    synced: Vec<u8>,
    is_full: bool,
}

#[derive(Clone)]
struct WatchedFile {
    file: Arc<<DefaultFileSystem as FileSystem>::Handle>,
    unsynced: Arc<Mutex<Vec<u8>>>,
    disk: Watched,
}

struct WatchedWriter(WatchedFile, <DefaultFileSystem as FileSystem>::Writer);

impl Watched {
    fn watch(&self, file: <DefaultFileSystem as FileSystem>::Handle) -> WatchedFile {
        WatchedFile { file: file.into(), unsynced: Arc::default(), disk: self.clone() }
    }

    async fn start_node(&self, folder: &Path) -> Arc<ToyNode> {
        let open = || {
            let files = Arc::new(self.clone());
            let open_disk = move |wal: &Path, must_exist| {
                Ok(Arc::new(EngineDisk::open(wal, must_exist, files.clone())?) as _)
            };
            DataDir::open_with(folder, Box::new(open_disk))
        };
        let start = async |dir, machines| Cluster::start(dir, Options::default(), machines).await;
        let node = ToyNode::start_with(open, start).await.unwrap();
        node.cluster.catch_up(Duration::from_secs(60)).await.unwrap();
        node
    }
}

impl FileSystem for Watched {
    type Handle = WatchedFile;
    type Reader = <DefaultFileSystem as FileSystem>::Reader;
    type Writer = WatchedWriter;

    fn create<P: AsRef<Path>>(&self, path: P) -> io::Result<WatchedFile> {
        Ok(self.watch(DefaultFileSystem.create(path)?))
    }

    fn open<P: AsRef<Path>>(&self, path: P, permission: Permission) -> io::Result<WatchedFile> {
        Ok(self.watch(DefaultFileSystem.open(path, permission)?))
    }

    fn delete<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        DefaultFileSystem.delete(path)
    }

    fn rename<P: AsRef<Path>>(&self, from: P, to: P) -> io::Result<()> {
        DefaultFileSystem.rename(from, to)
    }

    fn new_reader(&self, handle: Arc<WatchedFile>) -> io::Result<Self::Reader> {
        DefaultFileSystem.new_reader(handle.file.clone())
    }

    fn new_writer(&self, handle: Arc<WatchedFile>) -> io::Result<WatchedWriter> {
        Ok(WatchedWriter((*handle).clone(), DefaultFileSystem.new_writer(handle.file.clone())?))
    }
}

impl Handle for WatchedFile {
    fn truncate(&self, offset: usize) -> io::Result<()> {
        self.file.truncate(offset)
    }

    fn file_size(&self) -> io::Result<usize> {
        self.file.file_size()
    }

    fn sync(&self) -> io::Result<()> {
        // A slow disk, so that a reply that did not wait would win the race.
        std::thread::sleep(Duration::from_millis(5));
        self.file.sync()?;
        self.disk.0.lock().synced.append(&mut self.unsynced.lock());
        Ok(())
    }
}

impl Write for WatchedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.disk.0.lock().is_full {
            // In the words that raft-engine's own files use.
            return Err(io::Error::new(io::ErrorKind::StorageFull, "nospace"));
        }
        let written = self.1.write(bytes)?;
        self.0.unsynced.lock().extend(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}

impl Seek for WatchedWriter {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.1.seek(to)
    }
}

impl WriteExt for WatchedWriter {
    fn truncate(&mut self, offset: usize) -> io::Result<()> {
        self.1.truncate(offset)
    }

    fn allocate(&mut self, offset: usize, size: usize) -> io::Result<()> {
        self.1.allocate(offset, size)
    }
}

#[tokio::test]
async fn a_command_is_synced_before_its_reply() {
    let (folder, disk) = (tempdir().unwrap(), Watched::default());
    let node = disk.start_node(folder.path()).await;
    let write = async |id: u64| {
        let text = format!("<command {id}>");
        node.write(GroupId(id as u16 % 3), id, text.as_bytes()).await.unwrap();
        assert!(String::from_utf8_lossy(&disk.0.lock().synced).contains(&text));
    };
    for id in 0..10 {
        write(id).await;
    }
    futures::future::join_all((10..50).map(write)).await;
    node.cluster.shutdown().await;
}

#[tokio::test]
async fn a_full_disk_refuses_writes_serves_reads_and_recovers() {
    let (folder, disk) = (tempdir().unwrap(), Watched::default());
    let node = disk.start_node(folder.path()).await;
    node.write(GROUP, 1, b"").await.unwrap();

    disk.0.lock().is_full = true;
    let caught = node.write(GROUP, 2, b"").await;
    assert!(matches!(caught, Err(CallError::OutcomeUnknown(_))), "{caught:?}");
    let refused = node.write(GROUP, 3, b"").await;
    assert!(matches!(&refused, Err(CallError::Unavailable(why)) if why.contains("is full")));
    assert_eq!(node.read(GROUP).await.unwrap(), [1]);

    disk.0.lock().is_full = false;
    while node.write(GROUP, 4, b"").await.is_err() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    node.cluster.shutdown().await;
    let node = disk.start_node(folder.path()).await;
    assert_eq!(node.read(GROUP).await.unwrap(), [1, 2, 4]);

    disk.0.lock().is_full = true;
    tokio::select! {
        biased;
        written = node.write(GROUP, 5, b"") => assert!(written.is_err()),
        () = tokio::time::sleep(Duration::from_millis(100)) => {}
    }
    node.cluster.shutdown().await;
}

type Plain = EngineDisk<Zeroed>;

fn open(folder: &Path, must_exist: bool) -> io::Result<Plain> {
    EngineDisk::open(folder, must_exist, Arc::new(Zeroed))
}

fn write(disk: &Plain, changes: impl Into<Vec<Change>>) {
    let (done, synced) = std::sync::mpsc::channel();
    disk.write(GROUP, changes.into(), Box::new(move |outcome| done.send(outcome).unwrap()));
    synced.recv().unwrap().unwrap();
}

fn append(first: u64, text: &str) -> Change {
    Change::Append { first, entries: text.bytes().map(|byte| vec![byte; 8]).collect() }
}

fn contents(disk: &Plain) -> (u64, String) {
    let entries = block_on(disk.read(GROUP, disk.span(GROUP), usize::MAX)).unwrap();
    (disk.span(GROUP).start, entries.iter().map(|entry| char::from(entry[0])).collect())
}

/// A WAL of four batches, and its one log file.
fn small_wal(folder: &Path) -> PathBuf {
    let disk = open(folder, false).unwrap();
    write(&disk, [Change::Put(Key::Vote, vec![1])]);
    (0..).zip(["a", "b", "c"]).for_each(|(index, text)| write(&disk, [append(index, text)]));
    folder.join("0000000000000001.raftlog")
}

#[test]
fn no_flipped_bit_or_cut_goes_unnoticed() {
    let folder = tempdir().unwrap();
    let file = small_wal(folder.path());
    let whole = fs::read(&file).unwrap();
    for at in (0..whole.len()).step_by(3) {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        for harmed in [&flipped, &whole[..at]] {
            fs::write(&file, harmed).unwrap();
            match open(folder.path(), true) {
                Ok(disk) => assert_eq!(contents(&disk), (0, "abc".into()), "at {at}"),
                Err(error) => {
                    assert!(is_damage(&error), "at {at}: {error}");
                    assert!(open(folder.path(), true).is_err(), "a second try fares no better");
                }
            }
        }
    }
}

#[test]
fn a_missing_file_is_noticed() {
    for name in ["0000000000000001.raftlog", "synced"] {
        let folder = tempdir().unwrap();
        small_wal(folder.path());
        fs::remove_file(folder.path().join(name)).unwrap();
        assert!(open(folder.path(), true).is_err_and(|error| is_damage(&error)), "{name}");
    }
}

#[test]
fn a_torn_write_that_was_never_acknowledged_is_no_damage() {
    let folder = tempdir().unwrap();
    let file = small_wal(folder.path());
    let witness = fs::read(folder.path().join("synced")).unwrap();
    write(&open(folder.path(), true).unwrap(), [append(3, "d")]);
    let whole = fs::read(&file).unwrap();
    fs::write(&file, &whole[..whole.len() - 5]).unwrap();
    fs::write(folder.path().join("synced"), witness).unwrap();
    assert_eq!(contents(&open(folder.path(), true).unwrap()), (0, "abc".into()));
}

#[test]
fn every_change_survives_a_scrub_and_a_restart() {
    let folder = tempdir().unwrap();
    small_wal(folder.path());
    let steps = [
        (vec![Change::DropFrom(2)], (0, "ab")),
        (vec![append(2, "def")], (0, "abdef")),
        (vec![Change::DropBefore(3)], (3, "ef")),
        (vec![Change::DropAll, Change::Put(Key::Vote, vec![1]), append(0, "g")], (0, "g")),
    ];
    for (changes, (start, text)) in steps {
        let disk = open(folder.path(), true).unwrap();
        write(&disk, changes);
        block_on(disk.scrub()).unwrap();
        drop(disk);
        assert_eq!(contents(&open(folder.path(), true).unwrap()), (start, text.into()));
    }
}

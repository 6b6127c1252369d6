//! The smallest application that can tell whether a cluster keeps its promises: each group is a
//! list of commands, and a command that is already in the list is not added again.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    CallError, CallOptions, Cluster, DataDir, GroupId, Handler, Machine, Mark, Options, Refusal,
    StagedSnapshot, StartError,
    codec::{decode, encode},
    healing::is_damage,
};

const TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Toy {
    folder: PathBuf,
    list: Arc<Mutex<List>>,
    snapshot_mark: Arc<Mutex<Option<Mark>>>,
    pub installs: Arc<Installs>,
}

/// Of snapshots from another node.
#[derive(Default)]
pub struct Installs {
    pub begun: AtomicUsize,
    /// They do not end while this is set.
    pub are_stalled: AtomicBool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct List {
    mark: Option<(u64, Bytes)>,
    commands: Vec<Bytes>,
    positions: BTreeMap<u64, usize>,
}

impl List {
    fn mark(&self) -> Option<Mark> {
        self.mark.clone().map(|(index, bytes)| Mark { index, bytes })
    }

    fn seal(&self) -> Vec<u8> {
        let mut bytes: Vec<u8> = encode(self);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    fn unseal(bytes: &[u8]) -> io::Result<Self> {
        match bytes.split_last_chunk() {
            Some((body, sum)) if crc32fast::hash(body).to_le_bytes() == *sum => decode(body),
            _ => Err(io::Error::new(io::ErrorKind::InvalidData, "a toy's checksum is wrong")),
        }
    }

    fn load(file: &Path) -> io::Result<Self> {
        if file.exists() { Self::unseal(&fs::read(file)?) } else { Ok(Self::default()) }
    }
}

/// A command starts with its id.
fn id(command: &[u8]) -> u64 {
    command.first_chunk().map_or(0, |id| u64::from_le_bytes(*id))
}

impl Toy {
    pub fn open(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let snapshot = List::load(&folder.join("snapshot"))?;
        let snapshot_mark = Arc::new(Mutex::new(snapshot.mark()));
        let checkpoint = List::load(&folder.join("checkpoint")).unwrap_or_default();
        let list = if checkpoint.mark > snapshot.mark { checkpoint } else { snapshot };
        let (list, installs) = (Arc::new(Mutex::new(list)), Arc::default());
        Ok(Self { folder: folder.into(), list, snapshot_mark, installs })
    }

    /// One per group.
    pub fn open_all(dir: &DataDir) -> io::Result<Vec<Self>> {
        GroupId::all().map(|group| Self::open(&dir.groups_path().join(group.to_string()))).collect()
    }

    pub fn machines(toys: &[Self]) -> Vec<Arc<dyn Machine>> {
        toys.iter().map(|toy| Arc::new(toy.clone()) as _).collect()
    }

    /// The ids of the commands applied here, in order.
    pub fn ids(&self) -> Vec<u64> {
        self.list.lock().commands.iter().map(|command| id(command)).collect()
    }

    /// Keeps the state for the next start, as a real store does at moments of its own choosing.
    pub fn checkpoint(&self) -> io::Result<()> {
        self.save("checkpoint", &self.list.lock().seal())
    }

    fn save(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let draft = self.folder.join(name).with_extension("new");
        fs::write(&draft, bytes)?;
        fs::rename(draft, self.folder.join(name))
    }

    fn replace(&self, list: List) -> io::Result<()> {
        self.save("checkpoint", &[])?;
        self.save("snapshot", &list.seal())?;
        *self.snapshot_mark.lock() = list.mark();
        *self.list.lock() = list;
        Ok(())
    }
}

impl Machine for Toy {
    fn mark(&self) -> Option<Mark> {
        self.list.lock().mark()
    }

    fn may_block(&self, _: &[Bytes]) -> bool {
        false
    }

    fn apply(&self, commands: &[Bytes], mark: Mark) -> io::Result<Vec<Bytes>> {
        let list = &mut *self.list.lock();
        list.mark = Some((mark.index, mark.bytes));
        let add = |command: &Bytes| {
            encode(list.positions.entry(id(command)).or_insert_with(|| {
                list.commands.push(command.clone());
                list.commands.len() - 1
            }))
        };
        Ok(commands.iter().map(add).collect())
    }

    fn take_snapshot(&self) -> io::Result<Option<Mark>> {
        let copy = self.list.lock().clone();
        self.save("snapshot", &copy.seal())?;
        *self.snapshot_mark.lock() = copy.mark();
        Ok(copy.mark())
    }

    fn snapshot_mark(&self) -> Option<Mark> {
        self.snapshot_mark.lock().clone()
    }

    fn read_snapshot(&self) -> io::Result<Option<(Mark, Box<dyn Read + Send>)>> {
        let list = List::load(&self.folder.join("snapshot"))?;
        Ok(list.mark().map(|mark| (mark, Box::new(io::Cursor::new(list.seal())) as _)))
    }

    fn stage_snapshot(&self, stream: &mut dyn Read) -> io::Result<Box<dyn StagedSnapshot>> {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes)?;
        Ok(Box::new((self.clone(), List::unseal(&bytes)?)))
    }

    fn clear(&self) -> io::Result<()> {
        self.replace(List::default())
    }
}

impl StagedSnapshot for (Toy, List) {
    fn install(self: Box<Self>) -> io::Result<()> {
        self.0.installs.begun.fetch_add(1, Ordering::Relaxed);
        while self.0.installs.are_stalled.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.0.replace(self.1)
    }
}

/// A node that serves toys.
pub struct ToyNode {
    pub cluster: Cluster,
    /// By group id.
    pub toys: Vec<Toy>,
}

impl ToyNode {
    pub async fn start(folder: &Path, options: Options) -> Result<Arc<Self>, StartError> {
        Self::start_with(
            || DataDir::open(folder),
            |dir, machines| Cluster::start(dir, options.clone(), machines),
        )
        .await
    }

    /// Starts the way that any application should, so that damage leads to a rebuild.
    pub(crate) async fn start_with<Start: Future<Output = Result<Cluster, StartError>>>(
        open: impl Fn() -> Result<DataDir, StartError>,
        start: impl Fn(DataDir, Vec<Arc<dyn Machine>>) -> Start,
    ) -> Result<Arc<Self>, StartError> {
        let mut dir = open()?;
        loop {
            dir = match Toy::open_all(&dir) {
                Ok(toys) => match start(dir, Toy::machines(&toys)).await {
                    Err(StartError::Rebuild { .. }) => open()?,
                    started => {
                        let node = Arc::new(Self { cluster: started?, toys });
                        node.cluster.serve(Arc::downgrade(&node) as _);
                        return Ok(node);
                    }
                },
                Err(error) if is_damage(&error) => dir.set_aside(&error.to_string())?,
                Err(error) => return Err(StartError::storage(dir.path())(error)),
            };
        }
    }

    /// Adds a command made of `id` and `body`, and returns its position in the group's list.
    pub async fn write(&self, group: GroupId, id: u64, body: &[u8]) -> Result<usize, CallError> {
        self.call(group, [&id.to_le_bytes(), body].concat().into()).await
    }

    /// The ids in the group's list.
    pub async fn read(&self, group: GroupId) -> Result<Vec<u64>, CallError> {
        self.call(group, Bytes::new()).await
    }

    async fn call<T: serde::de::DeserializeOwned>(
        &self,
        group: GroupId,
        request: Bytes,
    ) -> Result<T, CallError> {
        let options =
            CallOptions { writes: !request.is_empty(), timeout: TIMEOUT, wait: Duration::ZERO };
        let answer = self.cluster.call_leader(group, || request.clone(), options).await?;
        Ok(decode(&answer).expect("a toy's answer is readable"))
    }
}

impl Handler for ToyNode {
    fn handle(
        self: Arc<Self>,
        id: GroupId,
        request: Bytes,
    ) -> BoxFuture<'static, Result<Bytes, Refusal>> {
        async move {
            let group = self.cluster.group(id);
            if !request.is_empty() {
                return group.propose(request).await;
            }
            group.read_barrier().await?;
            Ok(encode(&self.toys[id.index()].ids()))
        }
        .boxed()
    }
}

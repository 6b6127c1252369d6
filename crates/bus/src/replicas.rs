//! This node's copy of every group's state.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hubbub_cluster::{DataDir, GroupId, Machine};
use hubbub_store::blobs::Blobs;
use hubbub_store::{Control, Replica, Shard, State};
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;

use crate::hosted::{Around, Hosted};
use crate::leader::Sites;
use crate::memory::MemoryIndexes;
use crate::search::SearchIndex;

/// Some work on a replica, as written for the control group and for a shard.
pub type Visit = (fn(&Replica<Control>) -> io::Result<()>, fn(&Replica<Shard>) -> io::Result<()>);

#[derive(Clone)]
pub struct Replicas {
    pub control: Arc<Replica<Control>>,
    shards: Arc<[Arc<Replica<Shard>>]>,
    annexes: Arc<[Arc<Annex>]>,
    /// Changes when a token or a member may have lost access.
    pub access_changes: watch::Sender<()>,
    pub checkpoint_due: Arc<Notify>,
}

/// What a shard keeps outside its state machine.
pub struct Annex {
    pub blobs: Blobs,
    pub search: SearchIndex,
    pub memory: MemoryIndexes,
}

impl Annex {
    fn open(groups: &Path, group: GroupId) -> io::Result<Arc<Self>> {
        let blobs = Blobs::open(&folder(groups, "files", group))?;
        let memory = MemoryIndexes::new(folder(groups, "vectors", group));
        Ok(Arc::new(Self {
            blobs,
            memory,
            search: SearchIndex::new(folder(groups, "search", group)),
        }))
    }
}

impl Replicas {
    /// Blocks.
    pub fn open(dir: &DataDir) -> io::Result<Self> {
        let folder = &dir.groups_path();
        Ok(Self {
            control: open(folder, GroupId::CONTROL)?,
            shards: GroupId::shards().map(|group| open(folder, group)).collect::<Result<_, _>>()?,
            annexes: GroupId::shards()
                .map(|it| Annex::open(folder, it))
                .collect::<Result<_, _>>()?,
            access_changes: watch::Sender::default(),
            checkpoint_due: Arc::default(),
        })
    }

    pub fn shard(&self, group: GroupId) -> &Arc<Replica<Shard>> {
        &self.shards[group.index() - 1]
    }

    pub fn annex(&self, group: GroupId) -> &Arc<Annex> {
        &self.annexes[group.index() - 1]
    }

    pub fn machines(&self, sites: &Arc<Sites>) -> Vec<Arc<dyn Machine>> {
        let control = self.machine(&self.control, self.access_changes.clone());
        let shards = GroupId::shards().map(|group| {
            self.machine(self.shard(group), (Arc::downgrade(sites), self.annex(group).clone()))
        });
        [control].into_iter().chain(shards).collect()
    }

    fn machine<S: State>(
        &self,
        replica: &Arc<Replica<S>>,
        around: impl Around<S>,
    ) -> Arc<dyn Machine> {
        let checkpoint_due = self.checkpoint_due.clone();
        Arc::new(Hosted { replica: replica.clone(), around, checkpoint_due })
    }

    /// Breaks off long work on the files.
    pub fn begin_close(&self) {
        self.control.begin_close();
        self.shards.iter().for_each(|shard| shard.begin_close());
    }

    pub async fn close(&self) {
        if let Err(error) = self.on_each((Replica::close, Replica::close)).await {
            tracing::warn!(%error, "the next start will rebuild the state from the WAL");
        }
    }

    /// Visits every replica, even after an error.
    pub async fn on_each(&self, (on_control, on_shard): Visit) -> io::Result<()> {
        let Self { control, shards, .. } = self.clone();
        let visit =
            move || shards.iter().map(|it| on_shard(it)).fold(on_control(&control), Result::and);
        spawn_blocking(visit).await?
    }
}

fn folder(groups: &Path, kind: &str, group: GroupId) -> PathBuf {
    groups.join(kind).join(group.to_string())
}

fn open<S: State>(groups: &Path, group: GroupId) -> io::Result<Arc<Replica<S>>> {
    Replica::open(&folder(groups, "state", group), &folder(groups, "snapshots", group))
        .map(Arc::new)
}

/// A shard that wakes nobody.
#[cfg(test)]
pub fn lone_shard(folder: &Path) -> io::Result<Arc<dyn Machine>> {
    let replica = open::<Shard>(folder, GroupId(1))?;
    let around = (std::sync::Weak::new(), Annex::open(folder, GroupId(1))?);
    Ok(Arc::new(Hosted { replica, around, checkpoint_due: Arc::default() }))
}

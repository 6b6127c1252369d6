//! This node's copy of every group's state, as the cluster drives it.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use hubbub_cluster::{DataDir, GroupId, Machine, Mark, StagedSnapshot};
use hubbub_store::{Control, Replica, Shard, Staged, State};
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;

use crate::leader::Sites;

/// Some work on a replica, as written for the control group and for a shard.
pub type Visit = (fn(&Replica<Control>) -> io::Result<()>, fn(&Replica<Shard>) -> io::Result<()>);

#[derive(Clone)]
pub struct Replicas {
    pub control: Arc<Replica<Control>>,
    shards: Arc<[Arc<Replica<Shard>>]>,
    /// Changes when a token or a member may have lost access.
    pub access_changes: watch::Sender<()>,
    pub checkpoint_due: Arc<Notify>,
}

impl Replicas {
    /// Blocks.
    pub fn open(dir: &DataDir) -> io::Result<Self> {
        let folder = &dir.groups_path();
        let shards = GroupId::all().skip(1).map(|group| open(folder, group));
        Ok(Self {
            control: open(folder, GroupId::CONTROL)?,
            shards: shards.collect::<Result<_, _>>()?,
            access_changes: watch::Sender::default(),
            checkpoint_due: Arc::default(),
        })
    }

    pub fn shard(&self, group: GroupId) -> &Arc<Replica<Shard>> {
        &self.shards[group.index() - 1]
    }

    pub fn machines(&self, sites: &Arc<Sites>) -> Vec<Arc<dyn Machine>> {
        let changes = self.access_changes.clone();
        let control = self.machine(&self.control, move |_| changes.send_replace(()));
        let shards = self.shards.iter().map(|shard| {
            let sites = Arc::downgrade(sites);
            self.machine(shard, move |notices| _ = sites.upgrade().map(|all| all.announce(notices)))
        });
        [control].into_iter().chain(shards).collect()
    }

    fn machine<S: State>(
        &self,
        replica: &Arc<Replica<S>>,
        announce: impl Fn(&[S::Notice]) + Send + Sync + 'static,
    ) -> Arc<dyn Machine> {
        let checkpoint_due = self.checkpoint_due.clone();
        Arc::new(Hosted { replica: replica.clone(), announce, checkpoint_due })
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

fn open<S: State>(groups: &Path, group: GroupId) -> io::Result<Arc<Replica<S>>> {
    let folder = |kind: &str| groups.join(kind).join(group.to_string());
    Replica::open(&folder("state"), &folder("snapshots")).map(Arc::new)
}

/// A shard that wakes nobody.
#[cfg(test)]
pub fn lone_shard(folder: &Path) -> io::Result<Arc<dyn Machine>> {
    let replica = open::<Shard>(folder, GroupId(1))?;
    Ok(Arc::new(Hosted { replica, announce: |_: &[_]| {}, checkpoint_due: Arc::default() }))
}

struct Hosted<S, F> {
    replica: Arc<Replica<S>>,
    announce: F,
    checkpoint_due: Arc<Notify>,
}

fn raft_mark(hubbub_store::Mark { index, bytes }: hubbub_store::Mark) -> Mark {
    Mark { index, bytes }
}

impl<S: State, F: Fn(&[S::Notice]) + Send + Sync + 'static> Machine for Hosted<S, F> {
    fn mark(&self) -> Option<Mark> {
        self.replica.mark().map(raft_mark)
    }

    fn may_block(&self, commands: &[Bytes]) -> bool {
        self.replica.may_block(commands)
    }

    fn apply(&self, commands: &[Bytes], Mark { index, bytes }: Mark) -> io::Result<Vec<Bytes>> {
        let applied = self.replica.apply(commands, hubbub_store::Mark { index, bytes })?;
        if !applied.notices.is_empty() {
            (self.announce)(&applied.notices);
        }
        if self.replica.is_checkpoint_due() {
            self.checkpoint_due.notify_one();
        }
        Ok(applied.outcomes)
    }

    fn take_snapshot(&self) -> io::Result<Option<Mark>> {
        Ok(self.replica.take_snapshot()?.map(raft_mark))
    }

    fn snapshot_mark(&self) -> Option<Mark> {
        self.replica.snapshot_mark().map(raft_mark)
    }

    fn read_snapshot(&self) -> io::Result<Option<(Mark, Box<dyn Read + Send>)>> {
        let snapshot = self.replica.read_snapshot()?;
        Ok(snapshot.map(|(mark, stream)| (raft_mark(mark), Box::new(stream) as _)))
    }

    fn stage_snapshot(&self, stream: &mut dyn Read) -> io::Result<Box<dyn StagedSnapshot>> {
        Ok(Box::new(Arrived(self.replica.clone(), self.replica.stage_snapshot(stream)?)))
    }

    fn clear(&self) -> io::Result<()> {
        self.replica.clear()
    }
}

struct Arrived<S>(Arc<Replica<S>>, Staged);

impl<S: State> StagedSnapshot for Arrived<S> {
    fn install(self: Box<Self>) -> io::Result<()> {
        self.0.install(self.1)
    }
}

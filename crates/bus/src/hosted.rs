//! A replica as the cluster drives it.

use std::io::{self, Read};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use hubbub_cluster::{Machine, Mark, StagedSnapshot};
use hubbub_store::shard::Notice;
use hubbub_store::{Control, Replica, Shard, Staged, State};
use tokio::sync::{Notify, watch};

use crate::leader::Sites;
use crate::replicas::Annex;

/// What depends on a state without being part of it.
pub trait Around<S: State>: Send + Sync + 'static {
    fn announce(&self, notices: &[S::Notice]);

    fn is_whole(&self, _: &S) -> bool {
        true
    }

    fn clear(&self) -> io::Result<()> {
        Ok(())
    }
}

impl Around<Control> for watch::Sender<()> {
    fn announce(&self, _: &[()]) {
        self.send_replace(());
    }
}

impl Around<Shard> for (Weak<Sites>, Arc<Annex>) {
    fn announce(&self, notices: &[Notice]) {
        self.0.upgrade().inspect(|sites| sites.announce(notices));
    }

    fn is_whole(&self, shard: &Shard) -> bool {
        let blobs = &self.1.blobs;
        shard.blobs().all(|id| blobs.has(&id) || blobs.lost.lock().contains(&id))
    }

    fn clear(&self) -> io::Result<()> {
        self.1.blobs.clear().and(self.1.search.clear()).and(self.1.memory.keep_only(&[]))
    }
}

pub struct Hosted<S, A> {
    pub replica: Arc<Replica<S>>,
    pub around: A,
    pub checkpoint_due: Arc<Notify>,
}

fn raft_mark(hubbub_store::Mark { index, bytes }: hubbub_store::Mark) -> Mark {
    Mark { index, bytes }
}

impl<S: State, A: Around<S>> Machine for Hosted<S, A> {
    fn mark(&self) -> Option<Mark> {
        self.replica.mark().map(raft_mark)
    }

    fn may_block(&self, commands: &[Bytes]) -> bool {
        self.replica.may_block(commands)
    }

    fn apply(&self, commands: &[Bytes], Mark { index, bytes }: Mark) -> io::Result<Vec<Bytes>> {
        let applied = self.replica.apply(commands, hubbub_store::Mark { index, bytes })?;
        if !applied.notices.is_empty() {
            self.around.announce(&applied.notices);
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

    fn is_whole(&self) -> bool {
        self.around.is_whole(&self.replica.state())
    }

    fn clear(&self) -> io::Result<()> {
        self.replica.clear().and_then(|()| self.around.clear())
    }
}

struct Arrived<S>(Arc<Replica<S>>, Staged);

impl<S: State> StagedSnapshot for Arrived<S> {
    fn install(self: Box<Self>) -> io::Result<()> {
        self.0.install(self.1)
    }
}

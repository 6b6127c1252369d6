//! This node's part in one Raft group. A node that holds no replica of it runs an empty instance.

use std::{
    collections::BTreeSet,
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use openraft::{Instant, LogIdOptionExt, ReadPolicy, async_runtime::WatchReceiver};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, oneshot, watch};

use super::{
    Host, Proposal, Replica,
    proposer::{self, Proposer},
    snapshot::Transfers,
};
use crate::{
    GroupId, Machine, NodeId, Refusal,
    membership::{Roster, Topology},
};

/// A replica is caught up if it answered this recently and lacks no more than this many entries.
const CAUGHT_UP_WITHIN: (Duration, u64) = (Duration::from_millis(700), 16);

/// A leadership. Of two, the greater is the later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Leader {
    pub term: u64,
    pub node: NodeId,
}

/// A replicated log, as its leader uses it.
pub struct Group {
    pub(crate) id: GroupId,
    pub(super) host: Arc<Host>,
    replica: RwLock<Arc<Replica>>,
    /// The latest leadership heard of, from any source. It may be over.
    pub(crate) leader: watch::Sender<Option<Leader>>,
    /// Told when a call has not found that leader.
    pub(crate) missed: Notify,
    pub(super) transfers: Transfers,
    leadership: watch::Sender<Option<u64>>,
    elections_won: AtomicU64,
    proposer: Proposer,
    /// Asks for this node's copy to be deleted.
    pub(crate) unwanted: Notify,
}

impl Group {
    /// Queues a command, behind those submitted before. Never blocks. `done` is called exactly
    /// once, with the machine's outcome after commit and apply, and must not block either.
    pub fn submit(&self, command: Bytes, done: Box<dyn FnOnce(Result<Bytes, Refusal>) + Send>) {
        if self.host.is_full() {
            return done(Err(Refusal::DiskFull));
        }
        self.proposer.submit(command, done);
    }

    pub async fn propose(&self, command: Bytes) -> Result<Bytes, Refusal> {
        let (done, outcome) = oneshot::channel();
        self.submit(command, Box::new(|outcome| drop(done.send(outcome))));
        outcome.await.unwrap_or(Err(Refusal::Unknown))
    }

    /// On `Ok` the machine holds every write acknowledged before the call. A majority confirms
    /// the leadership each time, so no clock is trusted.
    pub async fn read_barrier(&self) -> Result<(), Refusal> {
        self.read_index().await.map(drop)
    }

    /// The term, while this node leads. A new leader's machine may still be behind, so read it
    /// only after a [`read_barrier`](Self::read_barrier) or a write.
    pub fn leadership(&self) -> watch::Receiver<Option<u64>> {
        self.leadership.subscribe()
    }

    /// The sets of voters that each need a majority: one, or two while they change.
    pub fn voters(&self) -> Vec<BTreeSet<NodeId>> {
        let metrics = self.replica().raft.metrics();
        metrics.borrow_watched().membership_config.membership().get_joint_config().clone()
    }

    pub(crate) async fn is_whole(&self) -> bool {
        self.replica().machine.blocking(|machine| Ok(machine.is_whole())).await.unwrap_or(false)
    }

    pub(crate) async fn open(
        id: GroupId,
        machine: Arc<dyn Machine>,
        host: Arc<Host>,
    ) -> io::Result<Self> {
        Ok(Self {
            id,
            replica: RwLock::new(Replica::open(id, machine, &host).await?.into()),
            host,
            leader: watch::Sender::default(),
            missed: Notify::new(),
            transfers: Transfers::default(),
            leadership: watch::Sender::default(),
            elections_won: AtomicU64::new(0),
            proposer: Proposer::default(),
            unwanted: Notify::new(),
        })
    }

    pub(crate) fn replica(&self) -> Arc<Replica> {
        self.replica.read().clone()
    }

    /// Serves the group until Raft stops, and says why it did.
    pub(crate) async fn run(&self) -> String {
        let cause = loop {
            let replica = self.replica();
            let is_unwanted = tokio::select! {
                biased;
                () = self.follow_leadership(&replica) => false,
                () = self.proposer.run(&replica.raft, self.leadership()) => false,
                () = replica.run(&self.host) => false,
                () = self.unwanted.notified() => true,
            };
            if !is_unwanted {
                let fatal = replica.raft.is_initialized().await.err();
                break fatal.map_or("no cause given".into(), |fatal| fatal.to_string());
            }
            match replica.discard(self.id, &self.host).await {
                Ok(empty) => *self.replica.write() = empty.into(),
                Err(error) => break error.to_string(),
            }
            tracing::info!(group = %self.id, "deleted a replica that has moved elsewhere");
        };
        self.resign();
        format!("{} stopped: {cause}", self.id)
    }

    /// Tells everyone who waits on this group here to go elsewhere.
    pub(crate) fn resign(&self) {
        self.leadership.send_if_modified(|term| term.take().is_some());
        self.proposer.close();
    }

    async fn follow_leadership(&self, replica: &Replica) {
        let mut metrics = replica.raft.server_metrics();
        loop {
            let (vote, state) = {
                let metrics = metrics.borrow_and_update();
                (metrics.vote, metrics.state)
            };
            let leader = Leader { term: vote.leader_id.term, node: vote.leader_id.node_id };
            let term = (state.is_leader() && leader.node == *replica.raft.node_id())
                .then_some(leader.term);
            if self.leadership.send_if_modified(|current| std::mem::replace(current, term) != term)
            {
                self.elections_won.fetch_add(term.is_some().into(), Ordering::Relaxed);
                tracing::debug!(group = %self.id, ?term, "leadership changed");
            }
            if vote.committed {
                self.hear_of(leader);
            }
            if metrics.changed().await.is_err() {
                return;
            }
        }
    }

    pub(crate) fn hear_of(&self, leader: Leader) {
        if Some(leader) > *self.leader.borrow() {
            self.leader.send_modify(|known| *known = Some(leader).max(*known));
        }
    }

    pub(crate) fn term(&self) -> Option<u64> {
        *self.leadership.borrow()
    }

    pub(crate) async fn read_index(&self) -> Result<u64, Refusal> {
        let read = self.replica().raft.ensure_linearizable(ReadPolicy::ReadIndex).await;
        read.map(|id| id.index()).map_err(|_| Refusal::NotLeader)
    }

    pub(crate) async fn propose_topology(&self, topology: Topology) -> Result<(), Refusal> {
        proposer::write(&self.replica().raft, Proposal::Topology(topology.into())).await.map(drop)
    }

    pub(crate) fn elections_won(&self) -> u64 {
        self.elections_won.load(Ordering::Relaxed)
    }

    pub(crate) fn queued(&self) -> usize {
        self.proposer.queued()
    }

    /// How many entries each other member lacks. Only a leader knows.
    pub(crate) fn lags(&self) -> Vec<(NodeId, u64)> {
        let metrics = self.replica().raft.metrics().borrow_watched().clone();
        let length = metrics.last_log_index.map_or(0, |index| index + 1);
        let others = metrics.replication.into_iter().flatten().filter(|(id, _)| *id != metrics.id);
        others.map(|(id, matched)| (id, length.saturating_sub(matched.next_index()))).collect()
    }

    /// The members as this node knows them. Only a leader knows who is caught up.
    pub(crate) fn roster(&self) -> Roster {
        let metrics = self.replica().raft.metrics().borrow_watched().clone();
        let membership = metrics.membership_config.membership();
        let (silence_max, lag_max) = CAUGHT_UP_WITHIN;
        let is_caught_up = |node: &NodeId| {
            let matched = metrics.replication.as_ref().and_then(|matched| *matched.get(node)?);
            let answered = metrics.heartbeat.as_ref().and_then(|answered| *answered.get(node)?);
            *node == metrics.id
                || matched.is_some_and(|id| Some(id.index + lag_max) >= metrics.last_log_index)
                    && answered.is_some_and(|at| at.elapsed() < silence_max)
        };
        let members: BTreeSet<NodeId> = membership.nodes().map(|(id, _)| *id).collect();
        Roster {
            reporter: metrics.id,
            voters: membership.get_joint_config().last().cloned().unwrap_or_default(),
            is_joint: membership.get_joint_config().len() > 1,
            caught_up: members.iter().copied().filter(is_caught_up).collect(),
            lag: self.lags().into_iter().filter(|(_, lag)| *lag > 0).collect(),
            members,
        }
    }
}

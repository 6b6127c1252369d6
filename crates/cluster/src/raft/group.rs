//! This node's part in one Raft group. A node that holds no replica of it runs an empty instance.

use std::{collections::BTreeSet, io, sync::Arc, time::Duration};

use bytes::Bytes;
use openraft::{
    Config, Instant, LogIdOptionExt, RaftLogReader, ReadPolicy, SnapshotPolicy,
    async_runtime::WatchReceiver, storage::RaftLogStorage,
};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, oneshot, watch};

use super::{
    Applier, Proposal, Raft,
    network::Network,
    proposer::{self, Proposer},
    snapshot::Transfers,
};
use crate::{
    GroupId, NodeId, Refusal,
    machine::MachineGate,
    membership::{Roster, Topology},
    net::Peers,
    wal::GroupLog,
};

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(100);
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
    pub(crate) raft: Raft,
    pub(crate) machine: MachineGate,
    /// The latest leadership heard of, from any source. It may be over.
    pub(crate) leader: watch::Sender<Option<Leader>>,
    pub(super) transfers: Transfers,
    leadership: watch::Sender<Option<u64>>,
    proposer: Proposer,
    snapshot_due: Arc<Notify>,
}

fn config(group: GroupId, snapshot_after_entries: u64) -> io::Result<Config> {
    let config = Config {
        cluster_name: group.to_string(),
        heartbeat_interval: HEARTBEAT_INTERVAL.as_millis() as u64,
        // One timer sends the heartbeats of all groups, so that they share a packet.
        enable_tick: false,
        // A follower first waits out the leader's lease, so an election starts after 570 to 700 ms.
        election_timeout_min: 220,
        election_timeout_max: 350,
        enable_pre_vote: Some(true),
        backoff: Some("10ms 20ms ...200ms".into()),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(snapshot_after_entries),
        max_in_snapshot_log_to_keep: (snapshot_after_entries / 4).min(256),
        // A transfer takes as long as it takes. The transport notices a dead peer.
        install_snapshot_timeout: 24 * 60 * 60 * 1000,
        ..Config::default()
    };
    config.validate().map_err(io::Error::other)
}

impl Group {
    /// Queues a command, behind those submitted before. Never blocks. `done` is called exactly
    /// once, with the machine's outcome after commit and apply, and must not block either.
    pub fn submit(&self, command: Bytes, done: Box<dyn FnOnce(Result<Bytes, Refusal>) + Send>) {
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

    pub(crate) async fn open(
        id: GroupId,
        mut log: GroupLog,
        machine: MachineGate,
        topology: watch::Sender<Arc<Topology>>,
        peers: Arc<Peers>,
        snapshot_after_entries: u64,
    ) -> io::Result<Self> {
        if let Some(mark) = machine.inline(|machine| Ok(machine.mark()))? {
            if log.read_vote().await?.is_none() {
                return Err(io::Error::other(format!("{id} has state, but its WAL is missing")));
            }
            // A leader may apply an entry before its own sync. Raft then restarts the log behind
            // the mark, which is safe only once a snapshot covers it.
            if mark.index >= log.get_log_state().await?.last_log_id.next_index() {
                machine.blocking(|machine| machine.take_snapshot()).await?;
            }
        }
        let applier = Applier::new(machine.clone(), topology)?;
        let snapshot_due = applier.snapshot_due.clone();
        let raft = Raft::new(
            peers.directory.own_id,
            config(id, snapshot_after_entries)?.into(),
            Network { group: id, peers },
            log,
            applier,
        );
        Ok(Self {
            id,
            raft: raft.await.map_err(io::Error::other)?,
            machine,
            leader: watch::Sender::default(),
            transfers: Transfers::default(),
            leadership: watch::Sender::default(),
            proposer: Proposer::default(),
            snapshot_due,
        })
    }

    /// Serves the group until Raft stops, and says why it did.
    pub(crate) async fn run(&self) -> String {
        let snapshots = async {
            loop {
                self.snapshot_due.notified().await;
                let _ = self.raft.trigger().snapshot().await;
            }
        };
        tokio::select! {
            biased;
            () = self.follow_leadership() => {}
            () = self.proposer.run(&self.raft, self.leadership()) => {}
            () = snapshots => {}
        }
        self.resign();
        let cause = self
            .raft
            .is_initialized()
            .await
            .err()
            .map_or("no cause given".into(), |fatal| fatal.to_string());
        format!("{} stopped: {cause}", self.id)
    }

    /// Tells everyone who waits on this group here to go elsewhere.
    pub(crate) fn resign(&self) {
        self.leadership.send_if_modified(|term| term.take().is_some());
        self.proposer.close();
    }

    async fn follow_leadership(&self) {
        let mut metrics = self.raft.server_metrics();
        loop {
            let (vote, state) = {
                let metrics = metrics.borrow_and_update();
                (metrics.vote, metrics.state)
            };
            let leader = Leader { term: vote.leader_id.term, node: vote.leader_id.node_id };
            let term =
                (state.is_leader() && leader.node == *self.raft.node_id()).then_some(leader.term);
            if self.leadership.send_if_modified(|current| std::mem::replace(current, term) != term)
            {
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
        let read = self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await;
        read.map(|id| id.index()).map_err(|_| Refusal::NotLeader)
    }

    pub(crate) async fn propose_topology(&self, topology: Topology) -> Result<(), Refusal> {
        proposer::write(&self.raft, Proposal::Topology(topology.into())).await.map(drop)
    }

    /// The members as this node knows them. Only a leader knows who is caught up.
    pub(crate) fn roster(&self) -> Roster {
        let metrics = self.raft.metrics().borrow_watched().clone();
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
            members,
        }
    }
}

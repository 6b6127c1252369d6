//! The state that a node's tasks share, and their start and orderly end.

use std::{
    collections::BTreeSet,
    io,
    path::PathBuf,
    sync::{Arc, OnceLock, Weak},
};

use bytes::Bytes;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, mpsc, watch},
    task::JoinSet,
    time::MissedTickBehavior,
};
use tokio_util::sync::CancellationToken;

use crate::{
    DataDir, Group, GroupId, Handler, Machine, NodeId, Options, StartError,
    data_dir::Identity,
    freshness::{self, Freshness},
    machine::MachineGate,
    membership::{Member, Topology, discovery, gossip, planner, reconciler},
    net::{Directory, Peers, Transport},
    raft::HEARTBEAT_INTERVAL,
    wal::{Disk, GroupLog},
};

const GOSSIP_INBOX_MAX: usize = 256;

/// What a node needs from outside, and what a simulation replaces.
pub struct Surroundings {
    pub disk: Arc<dyn Disk>,
    pub transport: Option<Arc<dyn Transport>>,
}

pub struct Node {
    pub id: NodeId,
    pub name: String,
    pub zone: Option<String>,
    pub seeds: Vec<String>,
    pub bootstrap_size: Option<usize>,
    pub folder: PathBuf,
    pub identity: Mutex<Identity>,

    pub groups: Vec<Group>,
    pub peers: Arc<Peers>,
    pub handler: OnceLock<Weak<dyn Handler>>,
    pub freshness: Freshness,
    /// As applied on this node.
    pub topology: watch::Sender<Arc<Topology>>,
    /// Held while this node proposes a topology.
    pub planning: tokio::sync::Mutex<()>,

    /// Who answered for the seeds in the last round, if all of them did.
    pub seed_ids: Mutex<BTreeSet<NodeId>>,
    /// What was in the way in the last round of discovery.
    pub obstacle: Mutex<Option<String>>,
    /// Cuts the pause between rounds short.
    pub newcomer: Notify,
    /// Starts gossip.
    pub cluster_known: Notify,
    pub gossip: mpsc::Sender<(NodeId, Bytes)>,

    /// Set once the node wants no more leaderships.
    pub retiring: watch::Sender<bool>,
    pub failure: watch::Sender<Option<String>>,
    pub stop: CancellationToken,
    pub stopped: CancellationToken,
}

impl Node {
    /// The node runs until `stop` is cancelled.
    pub async fn start(
        dir: DataDir,
        options: Options,
        machines: Vec<Arc<dyn Machine>>,
        Surroundings { disk, transport }: Surroundings,
    ) -> Result<Arc<Self>, StartError> {
        let (identity, name, stop) = (dir.identity, options.name(), CancellationToken::new());
        let directory = Directory::new(identity.node_id);
        let peering = options.peering.as_ref();
        identity.cluster_id.map(|id| directory.cluster_id.set(id));
        peering
            .and_then(|peering| peering.advertise.clone())
            .map(|address| directory.own_address.set(address));
        let peers = Arc::new(Peers::new(directory, transport, stop.clone()));
        let topology = watch::Sender::default();

        let mut groups = Vec::new();
        let opened: io::Result<()> = async {
            for (id, machine) in GroupId::all().zip(machines) {
                let log = GroupLog::open(id, disk.clone()).await?;
                groups.push(
                    Group::open(
                        id,
                        log,
                        MachineGate::new(machine),
                        topology.clone(),
                        peers.clone(),
                        options.snapshot_after_entries.unwrap_or(50_000),
                    )
                    .await?,
                );
            }
            Ok(())
        }
        .await;
        let (gossip, inbox) = mpsc::channel(GOSSIP_INBOX_MAX);
        let node = Arc::new(Self {
            id: identity.node_id,
            name,
            zone: options.zone.clone(),
            seeds: peering.map(|peering| peering.seeds.clone()).unwrap_or_default(),
            bootstrap_size: peering.and_then(|peering| peering.bootstrap_size),
            folder: dir.path().into(),
            identity: Mutex::new(identity),
            groups,
            peers,
            handler: OnceLock::new(),
            freshness: Freshness::new(),
            topology,
            planning: tokio::sync::Mutex::default(),
            seed_ids: Mutex::default(),
            obstacle: Mutex::default(),
            newcomer: Notify::new(),
            cluster_known: Notify::new(),
            gossip,
            retiring: watch::Sender::new(false),
            failure: watch::Sender::default(),
            stop,
            stopped: CancellationToken::new(),
        });
        let refusal = match opened {
            Err(cause) => Some(StartError::storage(dir.path())(cause)),
            Ok(()) if node.is_alone() && node.needs_peers().await => {
                Some(StartError::NeedsPeers(dir.path().into()))
            }
            Ok(()) => None,
        };
        if let Some(refusal) = refusal {
            node.close(disk, dir).await;
            return Err(refusal);
        }
        tokio::spawn(node.clone().supervise(inbox, disk, dir));
        Ok(node)
    }

    pub fn group(&self, id: GroupId) -> &Group {
        &self.groups[id.index()]
    }

    pub fn directory(&self) -> &Directory {
        &self.peers.directory
    }

    pub fn topology(&self) -> Arc<Topology> {
        self.topology.borrow().clone()
    }

    pub fn member(&self) -> Member {
        Member {
            name: self.name.clone(),
            address: self.directory().address(self.id),
            zone: self.zone.clone(),
        }
    }

    pub fn is_alone(&self) -> bool {
        self.peers.transport.is_none()
    }

    async fn needs_peers(&self) -> bool {
        let Identity { cluster_id, founding, .. } = *self.identity.lock();
        let members = self.group(GroupId::CONTROL).raft.with_raft_state(|state| {
            state
                .membership_state
                .effective()
                .membership()
                .nodes()
                .map(|(&id, _)| id)
                .collect::<Vec<_>>()
        });
        cluster_id.is_some()
            && founding.is_none()
            && members.await.is_ok_and(|members| members != [self.id])
    }

    /// Runs the tasks until the node is stopped. A task that returns text has failed for good.
    async fn supervise(self: Arc<Self>, inbox: gossip::Inbox, disk: Arc<dyn Disk>, dir: DataDir) {
        let mut tasks = self.spawn_tasks(inbox);
        while let Some(Some(ended)) = self.stop.run_until_cancelled(tasks.join_next()).await {
            if let Some(failure) = ended.unwrap_or_else(|panic| Some(panic.to_string())) {
                self.failure.send_modify(|first| *first = first.take().or(Some(failure)));
            }
        }
        tasks.shutdown().await;
        self.close(disk, dir).await;
    }

    fn spawn_tasks(self: &Arc<Self>, inbox: gossip::Inbox) -> JoinSet<Option<String>> {
        let mut tasks = JoinSet::new();
        for id in GroupId::all() {
            let node = self.clone();
            tasks.spawn(async move { Some(node.group(id).run().await) });
        }
        let node = self.clone();
        tasks.spawn(async move {
            tokio::join!(freshness::run(&node), planner::await_formation(&node));
            None
        });
        let node = self.clone();
        tasks.spawn(async move {
            discovery::run(&node)
                .await
                .err()
                .map(|error| format!("cannot use {}: {error}", node.folder.display()))
        });
        let Some(transport) = self.peers.transport.clone() else { return tasks };
        let node = self.clone();
        tasks.spawn(async move {
            Some(format!("the cluster port closed: {}", transport.listen(node).await))
        });
        let node = self.clone();
        tasks.spawn(async move {
            gossip::run(&node, inbox).await.err().map(|error| format!("gossip stopped: {error}"))
        });
        let node = self.clone();
        tasks.spawn(async move {
            let reconcilers =
                join_all(node.groups.iter().map(|group| reconciler::run(&node, group)));
            tokio::join!(node.send_heartbeats(), planner::publish_addresses(&node), reconcilers);
            None
        });
        tasks
    }

    async fn send_heartbeats(&self) {
        let mut ticks = tokio::time::interval(HEARTBEAT_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            for group in self.groups.iter().filter(|group| group.term().is_some()) {
                let _ = group.raft.trigger().heartbeat().await;
            }
        }
    }

    async fn close(&self, disk: Arc<dyn Disk>, dir: DataDir) {
        self.stop.cancel();
        self.freshness.expire();
        let groups = self.groups.iter().map(async |group| {
            group.resign();
            let _ = group.raft.shutdown().await;
            group.machine.close().await;
        });
        join_all(groups).await;
        disk.close().await;
        drop(dir);
        self.stopped.cancel();
    }
}

//! The state that a node's tasks share, and their start and orderly end.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use bytes::Bytes;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, mpsc, watch},
    task::JoinSet,
    time::{Instant, MissedTickBehavior},
};
use tokio_util::sync::CancellationToken;

use crate::{
    DataDir, Group, GroupId, Handler, Machine, NodeId, Options, StartError,
    backup::Fetches,
    data_dir::{Folder, Identity},
    freshness::{self, Freshness},
    healing::{Alarm, is_damage, keep_first},
    membership::{Member, Topology, discovery, gossip, planner, reconciler},
    net::{Directory, Peers, Transport},
    raft::{HEARTBEAT_INTERVAL, Host},
};

const GOSSIP_INBOX_MAX: usize = 256;
const REPLACE_AFTER: Duration = Duration::from_secs(600);
const SNAPSHOT_AFTER_ENTRIES: u64 = 50_000;

pub struct Node {
    pub id: NodeId,
    pub name: String,
    pub zone: Option<String>,
    pub seeds: Vec<String>,
    pub bootstrap_size: Option<usize>,
    pub replace_after: Duration,
    pub rules: u32,
    pub started: Instant,
    /// When a request last came over a stream that another node had opened.
    pub last_called: Mutex<Instant>,
    pub folder: Folder,
    pub identity: Mutex<Identity>,

    pub groups: Vec<Group>,
    pub host: Arc<Host>,
    pub peers: Arc<Peers>,
    pub fetches: Fetches,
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

    pub alarm: Arc<Alarm>,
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
        transport: Option<Arc<dyn Transport>>,
    ) -> Result<Arc<Self>, StartError> {
        let (identity, name, stop) = (dir.identity, options.name(), CancellationToken::new());
        let directory = Directory::new(identity.node_id);
        let peering = options.peering.as_ref();
        identity.cluster_id.map(|id| directory.cluster_id.set(id));
        peering
            .and_then(|peering| peering.advertise.clone())
            .map(|address| directory.own_address.set(address));
        let peers = Arc::new(Peers::new(directory, transport, stop.clone()));
        let host = Arc::new(Host {
            disk: dir.disk.clone(),
            peers: peers.clone(),
            topology: watch::Sender::default(),
            alarm: Arc::default(),
            snapshot_after_entries: options
                .snapshot_after_entries
                .unwrap_or(SNAPSHOT_AFTER_ENTRIES),
            retiring: watch::Sender::new(false),
        });

        let mut groups = Vec::new();
        let opened = async {
            for (id, machine) in GroupId::all().zip(machines) {
                let group = Group::open(id, machine, host.clone()).await;
                groups.push(group.map_err(StartError::storage(dir.path()))?);
                // Known once the control group is open, and so before any shard is replayed.
                host.topology.borrow().check_rules(options.rules).map_err(StartError::Options)?;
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
            replace_after: options.replace_after.unwrap_or(REPLACE_AFTER),
            rules: options.rules,
            started: Instant::now(),
            last_called: Mutex::new(Instant::now()),
            folder: dir.folder.clone(),
            identity: Mutex::new(identity),
            groups,
            peers,
            handler: OnceLock::new(),
            fetches: Fetches::default(),
            freshness: Freshness::new(),
            topology: host.topology.clone(),
            planning: tokio::sync::Mutex::default(),
            seed_ids: Mutex::default(),
            obstacle: Mutex::default(),
            newcomer: Notify::new(),
            cluster_known: Notify::new(),
            gossip,
            alarm: host.alarm.clone(),
            host,
            failure: watch::Sender::default(),
            stop,
            stopped: CancellationToken::new(),
        });
        let refusal = match opened {
            Err(StartError::Storage { cause, .. }) if is_damage(&cause) => {
                Some(dir.folder.condemn(&cause.to_string()))
            }
            Err(refusal) => Some(refusal),
            Ok(()) if node.is_alone() && node.needs_peers().await => {
                Some(StartError::NeedsPeers(dir.path().into()))
            }
            Ok(()) => None,
        };
        if let Some(refusal) = refusal {
            node.close(dir).await;
            return Err(refusal);
        }
        tokio::spawn(node.clone().supervise(inbox, dir));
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
            rules: self.rules,
        }
    }

    pub fn is_alone(&self) -> bool {
        self.peers.transport.is_none()
    }

    /// From now on the node takes no leaderships, and passes on those it has.
    pub fn retire(&self) {
        self.host.retiring.send_replace(true);
    }

    async fn needs_peers(&self) -> bool {
        let Identity { cluster_id, founding, .. } = *self.identity.lock();
        let control = self.group(GroupId::CONTROL).replica();
        let members = control.raft.with_raft_state(|state| {
            let membership = state.membership_state.effective().membership();
            membership.nodes().map(|(&id, _)| id).collect::<Vec<_>>()
        });
        (cluster_id.is_some() && founding.is_none() || self.folder.is_replicated())
            && members.await.is_ok_and(|members| members != [self.id])
    }

    /// Runs the tasks until the node is stopped. A task that returns text has failed for good.
    async fn supervise(self: Arc<Self>, inbox: gossip::Inbox, dir: DataDir) {
        let mut tasks = self.spawn_tasks(inbox);
        while let Some(Some(ended)) = self.stop.run_until_cancelled(tasks.join_next()).await {
            if let Some(failure) = ended.unwrap_or_else(|panic| Some(panic.to_string())) {
                let failure = self.explain(failure).await;
                keep_first(&self.failure, failure);
                // A node that has failed in part must not keep leading or answering with the rest.
                break;
            }
        }
        tasks.shutdown().await;
        self.close(dir).await;
    }

    fn spawn_tasks(self: &Arc<Self>, inbox: gossip::Inbox) -> JoinSet<Option<String>> {
        let mut tasks = JoinSet::new();
        for id in GroupId::all() {
            let node = self.clone();
            tasks.spawn(async move { Some(node.group(id).run().await) });
        }
        let node = self.clone();
        tasks.spawn(async move {
            tokio::join!(freshness::run(&node), planner::run(&node), node.fetches.forget_idle());
            None
        });
        let node = self.clone();
        tasks.spawn(async move {
            let folder_work = async {
                tokio::try_join!(
                    discovery::run(&node),
                    node.track_replication(),
                    node.discard_set_aside()
                )
            };
            tokio::select! {
                failed = folder_work => {
                    failed
                        .err()
                        .map(|error| format!("cannot use {}: {error}", node.folder.0.display()))
                }
                reason = node.await_damage() => Some(reason),
                refusal = node.await_unknown_rules() => Some(refusal),
            }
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
            let tend = async |group| {
                tokio::join!(
                    reconciler::run(&node, group),
                    reconciler::announce(&node, group),
                    node.inquire(group)
                )
            };
            tokio::join!(
                node.send_heartbeats(),
                planner::publish_addresses(&node),
                reconciler::discard_moved(&node),
                join_all(node.groups.iter().map(tend)),
            );
            None
        });
        tasks
    }

    async fn await_unknown_rules(&self) -> String {
        let mut changes = self.topology.subscribe();
        loop {
            if let Err(refusal) = changes.borrow_and_update().check_rules(self.rules) {
                return refusal;
            }
            let _ = changes.changed().await;
        }
    }

    async fn send_heartbeats(&self) {
        let mut ticks = tokio::time::interval(HEARTBEAT_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            for group in self.groups.iter().filter(|group| group.term().is_some()) {
                let _ = group.replica().raft.trigger().heartbeat().await;
            }
        }
    }

    async fn close(&self, dir: DataDir) {
        self.stop.cancel();
        self.freshness.expire();
        let groups = self.groups.iter().map(async |group| {
            group.resign();
            let machine = group.replica().close().await;
            let _ = crate::blocking::run(move || {
                drop(machine);
                Ok(())
            })
            .await;
        });
        // Raft does not stop while it waits for a write, and on a full disk that may be for good.
        let unblock = async {
            let mut is_full = dir.disk.is_full().clone();
            if is_full.wait_for(|&is_full| is_full).await.is_ok() {
                dir.disk.close().await;
            }
            std::future::pending().await
        };
        tokio::select! {
            _ = join_all(groups) => {}
            () = unblock => {}
        }
        dir.disk.close().await;
        drop(dir);
        self.stopped.cancel();
    }
}

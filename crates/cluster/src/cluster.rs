//! The handle that the application holds.

use std::{
    io,
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use hubbub_proto::Kind;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use crate::{
    CallError, CallOptions, ChangeError, DataDir, Group, GroupId, Handler, Machine, NodeId,
    Options, Standing, StartError, Status, Vitals, Whereabouts, blocking,
    healing::first,
    membership::reconciler,
    net::{Grpc, Secret, Transport},
    node::Node,
};

/// A running node. It stops at [`shutdown`](Self::shutdown), or when the last clone is dropped.
#[derive(Clone)]
pub struct Cluster(Arc<Running>);

struct Running {
    node: Arc<Node>,
    secret: Option<Secret>,
    _stop_on_drop: DropGuard,
}

impl Cluster {
    /// Binds the cluster port and replays the WAL. Forming or joining goes on in the background.
    /// `machines` has one machine per group, by group id. After [`StartError::Rebuild`], try again.
    pub fn start(
        dir: DataDir,
        options: Options,
        machines: Vec<Arc<dyn Machine>>,
    ) -> BoxFuture<'static, Result<Self, StartError>> {
        // Unboxed, all of Raft would be compiled again in each crate that awaits this.
        Box::pin(Self::bind_and_start(dir, options, machines))
    }

    async fn bind_and_start(
        dir: DataDir,
        options: Options,
        machines: Vec<Arc<dyn Machine>>,
    ) -> Result<Self, StartError> {
        let mut options = options.checked()?;
        let Some(peering) = &mut options.peering else {
            return Self::start_with(dir, options, machines, None, None).await;
        };
        let given = peering.secret.clone();
        let secret = blocking::run(move || Ok(Secret::stretch(&given))).await;
        let secret = secret.map_err(|error| StartError::Options(error.to_string()))?;
        let grpc = Grpc::bind(peering.listen, &secret)?;
        peering.listen = grpc.address();
        if !peering.listen.ip().is_unspecified() {
            peering.advertise.get_or_insert(peering.listen.to_string());
        }
        Self::start_with(dir, options, machines, Some(Arc::new(grpc)), Some(secret)).await
    }

    pub(crate) async fn start_with(
        dir: DataDir,
        options: Options,
        machines: Vec<Arc<dyn Machine>>,
        transport: Option<Arc<dyn Transport>>,
        secret: Option<Secret>,
    ) -> Result<Self, StartError> {
        assert_eq!(machines.len(), GroupId::all().count(), "every group needs a machine");
        let node = Node::start(dir, options, machines, transport).await?;
        Ok(Self(Arc::new(Running { _stop_on_drop: node.stop.clone().drop_guard(), node, secret })))
    }

    /// Sets who answers calls to the groups that this node leads. Only the first handler counts.
    /// Until it is set, callers keep looking for a leader.
    pub fn serve(&self, handler: Weak<dyn Handler>) {
        let _ = self.0.node.handler.set(handler);
    }

    pub fn node_name(&self) -> &str {
        &self.0.node.name
    }

    /// The cluster's id, once this node has founded or found one.
    pub fn id(&self) -> Option<u64> {
        self.0.node.directory().cluster_id.get().copied()
    }

    /// A key that all nodes of this cluster share. `None` with no peering, or no id yet.
    pub fn derive_key(&self, purpose: &str) -> Option<[u8; 32]> {
        Some(self.0.secret.as_ref()?.derive(&format!("cluster {} {purpose}", self.id()?)))
    }

    /// Whether this node can serve, or why not in words for an operator. Asks no other node.
    pub fn readiness(&self) -> Result<(), String> {
        self.0.node.readiness()
    }

    /// A group of this node's in which it has not caught up. Asks every group's leader.
    pub async fn group_behind(&self) -> Option<GroupId> {
        self.0.node.group_behind().await
    }

    /// A group that should be healthy again before this node stops. Asks every group's leader.
    pub async fn group_in_need(&self) -> Option<GroupId> {
        self.0.node.group_in_need().await
    }

    /// Runs the [`Handler`] on the group's leader, here or elsewhere, and retries across a
    /// failover. `request` is called once per attempt. Dropping the future drops the handler's.
    pub async fn call_leader(
        &self,
        group: GroupId,
        request: impl Fn() -> Bytes + Send + Sync,
        options: CallOptions,
    ) -> Result<Bytes, CallError> {
        self.0.node.call_leader(group, Kind::Call, request, options).await
    }

    /// Runs [`Handler::handle_here`] on one node, once. The caller sets the time limit.
    pub async fn call_node(
        &self,
        node: NodeId,
        group: GroupId,
        request: Bytes,
    ) -> io::Result<Bytes> {
        self.0.node.call_node(node, group, request).await
    }

    pub fn whereabouts(&self, group: GroupId) -> Whereabouts {
        self.0.node.whereabouts(group)
    }

    /// # Panics
    /// If `id` is above [`SHARDS`](crate::SHARDS).
    pub fn group(&self, id: GroupId) -> &Group {
        self.0.node.group(id)
    }

    /// Whether this node has applied every control write acknowledged over 2 s ago. Lock-free.
    pub fn is_fresh(&self) -> bool {
        self.0.node.freshness.is_fresh()
    }

    /// Changes only when [`is_fresh`](Self::is_fresh) does.
    pub fn freshness(&self) -> watch::Receiver<bool> {
        self.0.node.freshness.flips.subscribe()
    }

    /// On `Ok` this node has applied every control write acknowledged before the call. Concurrent
    /// callers share one round. A node with peers fails at once until its cluster has formed.
    pub async fn catch_up(&self, timeout: Duration) -> Result<(), CallError> {
        self.0.node.catch_up(timeout).await
    }

    /// Asks every group's leader, and waits up to a second for them.
    pub async fn status(&self) -> Status {
        self.0.node.status().await
    }

    /// Asks no other node.
    pub fn vitals(&self) -> Vitals {
        self.0.node.vitals()
    }

    /// The newest [`Options::rules`] that every node has reached. It never falls: an older node is
    /// refused. A proposer that puts it in its commands has all replicas apply them alike.
    pub fn rules(&self) -> u32 {
        self.0.node.topology.borrow().rules
    }

    /// Moves every replica and leadership off a node, and waits up to `patience` for that. The node
    /// goes on answering requests.
    pub async fn drain_node(&self, name: &str, patience: Duration) -> Result<(), ChangeError> {
        self.0.node.change(name, Some(Standing::Drained), patience).await
    }

    /// Lets a drained node hold replicas again.
    pub async fn resume_node(&self, name: &str) -> Result<(), ChangeError> {
        self.0.node.change(name, None, Duration::ZERO).await
    }

    /// Drains a node, live or dead, and ends its membership. Its folder cannot join again.
    pub async fn remove_node(&self, name: &str, patience: Duration) -> Result<(), ChangeError> {
        self.0.node.change(name, Some(Standing::Leaving), patience).await
    }

    /// While it is, writes are refused.
    pub fn is_disk_full(&self) -> bool {
        self.0.node.host.is_full()
    }

    /// A snapshot from the group's leader that holds every write acknowledged before the call, as
    /// the chunks of [`Machine::read_snapshot`]. Left unread for five minutes, the stream fails.
    pub async fn fetch_snapshot(
        &self,
        group: GroupId,
    ) -> Result<BoxStream<'static, io::Result<Bytes>>, CallError> {
        self.0.node.fetch_snapshot(group).await
    }

    /// Takes a snapshot of this node's copy of the group, and erases from the WAL's files every
    /// entry that was applied here before the call. It copies the rest of the WAL, so it is slow.
    pub async fn scrub(&self, group: GroupId) -> io::Result<()> {
        let node = &self.0.node;
        if node.host.is_full() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        node.group(group).replica().purge_applied().await?;
        node.host.disk.scrub().await
    }

    /// Stops the node because a machine has found its files damaged. [`failed`](Self::failed)
    /// resolves once the next start is set to rebuild it, if other nodes can.
    #[cfg(feature = "testing")]
    pub fn report_damage(&self, reason: &str) {
        crate::healing::keep_first(&self.0.node.alarm.fatal, reason.into());
    }

    /// Resolves if the node stops by itself, as after a storage error, and says why.
    pub async fn failed(&self) -> String {
        first(&self.0.node.failure).await
    }

    /// Passes this node's leaderships to caught-up peers, within 2 s, and takes no more. The node
    /// still follows and forwards.
    pub async fn hand_over(&self) {
        reconciler::hand_over(&self.0.node).await;
    }

    /// Stops everything, drops the machines and unlocks the folder.
    pub async fn shutdown(&self) {
        self.0.node.stop.cancel();
        self.0.node.stopped.cancelled().await;
    }
}

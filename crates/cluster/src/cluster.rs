//! The handle that the application holds.

use std::{
    io,
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use hubbub_proto::Kind;
use raft_engine::env::DefaultFileSystem;
use tokio::{sync::watch, task::spawn_blocking};
use tokio_util::sync::DropGuard;

use crate::{
    CallError, CallOptions, DataDir, Group, GroupId, Handler, Machine, Options, StartError, Status,
    membership::reconciler,
    net::{Grpc, Secret},
    node::{Node, Surroundings},
    wal::EngineDisk,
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
    /// `machines` has one machine per group, by group id.
    pub async fn start(
        dir: DataDir,
        options: Options,
        machines: Vec<Arc<dyn Machine>>,
    ) -> Result<Self, StartError> {
        assert_eq!(machines.len(), GroupId::all().count(), "every group needs a machine");
        let mut options = options.checked()?;
        let wal = dir.path().join("wal");
        let (folder, secret) =
            (wal.clone(), options.peering.as_ref().map(|peering| peering.secret.clone()));
        let opening = spawn_blocking(move || {
            Ok((
                EngineDisk::open(&folder, Arc::new(DefaultFileSystem))?,
                secret.as_deref().map(Secret::stretch),
            ))
        });
        let (disk, secret) =
            opening.await.map_err(io::Error::from).flatten().map_err(StartError::storage(wal))?;

        let mut surroundings = Surroundings { disk: Arc::new(disk), transport: None };
        if let Some((peering, secret)) = options.peering.as_mut().zip(secret.as_ref()) {
            let grpc = match Grpc::bind(peering.listen, secret) {
                Ok(grpc) => grpc,
                Err(error) => {
                    surroundings.disk.close().await;
                    return Err(error);
                }
            };
            peering.listen = grpc.address();
            if !peering.listen.ip().is_unspecified() {
                peering.advertise.get_or_insert(peering.listen.to_string());
            }
            surroundings.transport = Some(Arc::new(grpc));
        }
        let node = Node::start(dir, options, machines, surroundings).await?;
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

    /// Resolves if part of the node stops for good, as after a storage error.
    pub async fn failed(&self) -> String {
        let mut failure = self.0.node.failure.subscribe();
        failure
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|text| text.clone())
            .unwrap_or_default()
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

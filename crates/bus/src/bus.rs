//! The handle of a running node, from start to stop.

use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use hubbub_cluster::{Cluster, DataDir, Handler};
use hubbub_model::file::FileId;
use hubbub_model::ops::{Common, FileInfo};
use hubbub_model::{Connection, Limits, Result};
use tokio::sync::SetOnce;
use tokio::task::spawn_blocking;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::front::Call;
use crate::leader::{Leader, Sites};
use crate::node::Node;
use crate::replicas::Replicas;
use crate::{
    Caller, ClusterOptions, Download, FileAccess, Json, Options, Perform, StartError, Telemetry,
    admin_token, backup, metrics, upkeep,
};

const READY_POLL: Duration = Duration::from_millis(20);
/// Raised whenever a command would apply differently. See [`Cluster::rules`].
const RULES: u32 = 1;

/// One node of a bus. It stops at [`shutdown`](Self::shutdown), or when the last clone is dropped.
#[derive(Clone)]
pub struct Bus(pub(crate) Arc<Running>);

pub(crate) struct Running {
    pub node: Arc<Node>,
    pub leader: Arc<Leader>,
    /// Set when the node has first caught up with all of its groups.
    pub caught_up: SetOnce<()>,
    tasks: TaskTracker,
    _stop_on_drop: DropGuard,
}

impl Bus {
    /// Opens the data folder and starts the node. It serves once it is [`ready`](Self::ready).
    pub fn start(options: Options) -> BoxFuture<'static, Result<Self, StartError>> {
        // Boxed, so that the node is compiled here, with this crate's settings, and not by its
        // caller.
        Box::pin(Self::open_and_start(options))
    }

    async fn open_and_start(options: Options) -> Result<Self, StartError> {
        let Options { data_dir, cluster, admin_token, .. } = options.clone();
        let failed = |cause: io::Error| StartError::Storage { path: data_dir.clone(), cause };
        let cluster = ClusterOptions { rules: RULES, ..cluster };
        let sites = Arc::<Sites>::default();
        let (cluster, replicas) = loop {
            let folder = data_dir.clone();
            let opened = spawn_blocking(move || open(&folder)).await;
            let (dir, replicas) = opened.map_err(|error| failed(error.into()))??;
            match Cluster::start(dir, cluster.clone(), replicas.machines(&sites)).await {
                Err(StartError::Rebuild { .. }) => {}
                started => break (started?, replicas),
            }
        };
        let node = Arc::new(Node::new(cluster, replicas, &options));
        let stop_on_drop = node.stopping.clone().drop_guard();
        let leader = Leader::start(node.clone(), sites).await.map_err(failed)?;
        node.cluster.serve(Arc::downgrade(&leader) as Weak<dyn Handler>);
        metrics::observe(&leader, &data_dir);

        let tasks = TaskTracker::new();

        let until_stop = || CancellationToken::clone(&node.stopping);
        tasks.spawn(leader.clone().run(until_stop()));
        tasks.spawn(
            until_stop().run_until_cancelled_owned(upkeep::run(node.clone(), leader.clone())),
        );
        let first_start = admin_token::settle(node.clone(), data_dir, admin_token);
        tasks.spawn(until_stop().run_until_cancelled_owned(first_start));
        tasks.close();
        let caught_up = SetOnce::new();
        Ok(Self(Arc::new(Running { node, leader, caught_up, tasks, _stop_on_drop: stop_on_drop })))
    }

    /// Resolves when the node can serve. In a new cluster that takes the other nodes too.
    pub async fn ready(&self) {
        while self.readiness().is_err() {
            tokio::time::sleep(READY_POLL).await;
        }
    }

    /// Whether the node can serve reads and writes, or why not.
    pub fn readiness(&self) -> Result<(), String> {
        self.0.node.readiness()
    }

    /// Whether it has begun to stop. No call waits then.
    pub fn is_stopping(&self) -> bool {
        self.0.node.draining.is_cancelled()
    }

    pub fn limits(&self) -> &Limits {
        &self.0.node.limits
    }

    pub fn telemetry(&self) -> &Telemetry {
        &self.0.node.telemetry
    }

    pub fn node_name(&self) -> &str {
        self.0.node.cluster.node_name()
    }

    /// Known once the node is in a cluster.
    pub fn cluster_id(&self) -> Option<u64> {
        self.0.node.cluster.id()
    }

    /// Finds whose token this is. Each call checks it again, so a [`Caller`] may be kept.
    pub async fn authenticate(&self, token: &str, connection: Connection) -> Result<Caller> {
        let caller = self.0.node.authenticate(token, connection).await;
        caller.inspect_err(|error| self.telemetry().count_refusal(error.code))
    }

    /// Performs an operation. Dropping the future ends a wait, but may not stop a write.
    pub async fn call<O: Perform>(
        &self,
        caller: &Caller,
        common: Common,
        operation: O,
    ) -> Result<O::Output> {
        operation.perform(self.admit::<O>(caller, common)?).await
    }

    /// The same, for a caller that wants the result as JSON.
    pub async fn call_for_json<O: Perform>(
        &self,
        caller: &Caller,
        common: Common,
        operation: O,
    ) -> Result<Json> {
        operation.perform_as_json(self.admit::<O>(caller, common)?).await
    }

    fn admit<'a, O: Perform>(&'a self, caller: &'a Caller, common: Common) -> Result<Call<'a>> {
        if let Some(scope) = O::SCOPE {
            caller.scopes.require(scope)?;
        }
        Limits::check_label("idempotency_key", common.idempotency_key.as_deref())?;
        Ok(Call { node: &self.0.node, caller, common })
    }

    /// A committed file, whose bytes can then be read.
    pub async fn open_file(&self, id: FileId, access: FileAccess<'_>) -> Result<Download> {
        Download::open(&self.0.node, id, access).await
    }

    /// Stores the bytes of a begun upload. `signature` is that of its `put_url`, and `size` what
    /// the sender says that it will send.
    pub async fn put_file(
        &self,
        id: FileId,
        signature: &str,
        size: Option<u64>,
        bytes: BoxStream<'_, Result<Bytes>>,
    ) -> Result<FileInfo> {
        crate::front::put(&self.0.node, id, signature, size, bytes).await
    }

    /// The bytes of a backup of the whole cluster, for [`restore`](crate::restore). Needs `admin`.
    pub async fn backup(&self, caller: &Caller) -> Result<BoxStream<'static, io::Result<Bytes>>> {
        backup::stream(&self.0.node, caller).await
    }

    /// The first half of a graceful stop: the node stops being ready, passes its leaderships on and
    /// ends open waits. It still answers calls.
    pub async fn drain(&self) {
        self.0.node.draining.cancel();
        self.hand_over().await;
    }

    pub(crate) async fn hand_over(&self) {
        self.0.leader.commit_progress().await;
        self.0.node.cluster.hand_over().await;
    }

    /// Stops the node and unlocks its folder.
    pub async fn shutdown(&self) {
        let node = &self.0.node;
        node.draining.cancel();
        self.0.leader.commit_progress().await;
        node.stopping.cancel();
        node.replicas.begin_close();
        self.0.tasks.wait().await;
        node.cluster.shutdown().await;
        node.replicas.close().await;
    }

    /// Resolves, with the cause, if the node cannot go on, as when it finds a file damaged. Shut it
    /// down and start it again: the start mends what can be mended, and otherwise fails.
    pub async fn failed(&self) -> String {
        let node = &self.0.node;
        tokio::select! {
            cause = node.cluster.failed() => cause,
            cause = node.failure.wait() => cause.clone(),
        }
    }
}

/// Files that cannot be mended from each other are set aside, if other nodes have the data. Blocks.
fn open(folder: &Path) -> Result<(DataDir, Replicas), StartError> {
    let mut dir = DataDir::open(folder)?;
    loop {
        dir = match Replicas::open(&dir) {
            Ok(replicas) => return Ok((dir, replicas)),
            Err(error) if hubbub_store::is_damage(&error) => dir.set_aside(&error.to_string())?,
            Err(cause) => return Err(StartError::Storage { path: folder.into(), cause }),
        };
    }
}

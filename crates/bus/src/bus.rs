//! The handle of a running node, from start to stop.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use hubbub_cluster::{Cluster, DataDir, Handler};
use hubbub_model::ops::Common;
use hubbub_model::{Connection, Limits, Result};
use tokio::task::spawn_blocking;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::front::Call;
use crate::leader::{Leader, Sites};
use crate::node::Node;
use crate::replicas::Replicas;
use crate::{Caller, Options, Perform, StartError, admin_token};

const READY_POLL: Duration = Duration::from_millis(20);

/// One node of a bus. It stops at [`shutdown`](Self::shutdown), or when the last clone is dropped.
#[derive(Clone)]
pub struct Bus(Arc<Running>);

struct Running {
    node: Arc<Node>,
    leader: Arc<Leader>,
    tasks: TaskTracker,
    _stop_on_drop: DropGuard,
}

impl Bus {
    /// Opens the data folder and starts the node. It serves once it is [`ready`](Self::ready).
    pub async fn start(options: Options) -> Result<Self, StartError> {
        let Options { data_dir, cluster, limits, admin_token } = options;
        let failed = |cause: io::Error| StartError::Storage { path: data_dir.clone(), cause };
        let folder = data_dir.clone();
        let opening = spawn_blocking(move || {
            let dir = DataDir::open(&folder)?;
            let replicas = Replicas::open(dir.path())?;
            Ok((dir, replicas))
        });
        let (dir, replicas) = opening.await.map_err(|error| failed(error.into())).flatten()?;

        let sites = Arc::<Sites>::default();
        let cluster = Cluster::start(dir, cluster, replicas.machines(&sites)).await?;
        let node = Arc::new(Node::new(cluster, replicas, limits));
        let stop_on_drop = node.stopping.clone().drop_guard();
        let leader = Leader::start(node.clone(), sites).await.map_err(failed)?;
        node.cluster.serve(Arc::downgrade(&leader) as Weak<dyn Handler>);

        let tasks = TaskTracker::new();
        tasks.spawn(node.replicas.clone().checkpoint_until(node.stopping.clone()));
        let until_stop = || CancellationToken::clone(&node.stopping);
        tasks.spawn(leader.clone().run(until_stop()));
        let first_start = admin_token::settle(node.clone(), data_dir, admin_token);
        tasks.spawn(until_stop().run_until_cancelled_owned(first_start));
        tasks.close();
        Ok(Self(Arc::new(Running { node, leader, tasks, _stop_on_drop: stop_on_drop })))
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

    pub fn limits(&self) -> &Limits {
        &self.0.node.limits
    }

    pub fn node_name(&self) -> &str {
        self.0.node.cluster.node_name()
    }

    /// Finds whose token this is. Each call checks it again, so a [`Caller`] may be kept.
    pub async fn authenticate(&self, token: &str, connection: Connection) -> Result<Caller> {
        self.0.node.authenticate(token, connection).await
    }

    /// Performs an operation. Dropping the future ends a wait, but may not stop a write.
    pub async fn call<O: Perform>(
        &self,
        caller: &Caller,
        common: Common,
        operation: O,
    ) -> Result<O::Output> {
        if let Some(scope) = O::SCOPE {
            caller.scopes.require(scope)?;
        }
        Limits::check_label("idempotency_key", common.idempotency_key.as_deref())?;
        operation.perform(Call { node: &self.0.node, caller, common }).await
    }

    /// The first half of a graceful stop: the node stops being ready, passes its leaderships on and
    /// ends open waits. It still answers calls.
    pub async fn drain(&self) {
        self.0.node.draining.cancel();
        self.0.leader.commit_progress().await;
        self.0.node.cluster.hand_over().await;
    }

    /// Stops the node and unlocks its folder.
    pub async fn shutdown(&self) {
        let node = &self.0.node;
        node.draining.cancel();
        self.0.leader.commit_progress().await;
        node.stopping.cancel();
        self.0.tasks.wait().await;
        node.cluster.shutdown().await;
        node.replicas.clone().close().await;
    }

    /// Resolves, with the cause, if the node stops for good by itself.
    pub async fn failed(&self) -> String {
        let node = &self.0.node;
        tokio::select! {
            cause = node.cluster.failed() => cause,
            cause = node.failure.wait() => cause.clone(),
        }
    }
}

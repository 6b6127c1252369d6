//! What both halves of a call share: the cluster, this node's replicas, and its settings.

use std::time::Duration;

use hubbub_cluster::{CallError, Cluster, GroupId};
use hubbub_model::file::Cap;
use hubbub_model::{CursorKind, CursorSeal, Error, Limits, ProjectId, RequestIds, Result};
use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use tokio_util::sync::CancellationToken;

use crate::admin_reset::Warden;
use crate::blobs::Drafts;
use crate::memory::Embedder;
use crate::metrics::Instruments;
use crate::replicas::Replicas;
use crate::{Options, Telemetry};

/// With the 2 s for which a node stays fresh, this keeps a cut-off node's answer under 5 s.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Node {
    pub cluster: Cluster,
    pub replicas: Replicas,
    pub limits: Limits,
    pub file_caps: Vec<Cap>,
    pub index_on_demand: bool,
    pub embedder: Embedder,
    pub drafts: Drafts,
    pub telemetry: Telemetry,
    pub instruments: Instruments,
    pub warden: Warden,
    /// One origin per group, so that a slow group does not hold back the others' floors.
    pub request_ids: Vec<Mutex<RequestIds>>,
    /// Set once the cluster has an admin, and this node has written its token file.
    pub initialized: SetOnce<()>,
    pub failure: SetOnce<String>,
    /// Told when a read of the files has failed, which has them checked.
    pub suspicion: Notify,
    pub draining: CancellationToken,
    pub stopping: CancellationToken,
}

impl Node {
    pub fn new(cluster: Cluster, replicas: Replicas, options: &Options) -> Self {
        let request_ids = GroupId::all().map(|_| RequestIds::new(rand::random()).into()).collect();
        let (initialized, failure, suspicion, draining, stopping) = Default::default();
        Self {
            cluster,
            replicas,
            limits: options.limits,
            file_caps: options.file_caps.clone(),
            index_on_demand: options.index_on_demand,
            embedder: Embedder::new(options.model.clone(), &options.data_dir),
            drafts: Drafts::default(),
            telemetry: options.telemetry.clone(),
            instruments: Instruments::new(&options.telemetry.meter()),
            warden: Warden::new(&options.cluster),
            request_ids,
            initialized,
            failure,
            suspicion,
            draining,
            stopping,
        }
    }

    pub fn readiness(&self) -> Result<(), String> {
        if self.draining.is_cancelled() {
            return Err("this node is stopping".into());
        }
        self.cluster.readiness()?;
        self.initialized.get().copied().ok_or_else(|| "the admin account is being made".into())
    }

    pub fn leads(&self, group: GroupId) -> bool {
        self.cluster.group(group).leadership().borrow().is_some()
    }

    /// Afterwards this node knows of every account, token and project acknowledged before.
    pub async fn catch_up(&self) -> Result<()> {
        self.cluster.catch_up(CATCH_UP_TIMEOUT).await.map_err(failed_call)?;
        let initialized = tokio::time::timeout(CATCH_UP_TIMEOUT, self.initialized.wait()).await;
        initialized.copied().map_err(|_| Error::unavailable("This node is starting. Retry."))
    }

    pub fn seal(&self, project: ProjectId, kind: CursorKind) -> CursorSeal {
        CursorSeal { cluster: self.cluster.id().unwrap_or_default(), project, kind }
    }
}

pub fn failed_call(error: CallError) -> Error {
    match error {
        CallError::Unavailable(cause) => {
            Error::unavailable(format!("Nothing was done: {cause}. Retry in a moment."))
        }
        CallError::OutcomeUnknown(cause) => Error::outcome_unknown(format!(
            "This may or may not have been written: {cause}. Retry with the same \
             `idempotency_key`, or check first if it had none."
        )),
    }
}

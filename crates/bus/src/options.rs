//! How a node is set up.

use std::fmt;
use std::path::PathBuf;

use hubbub_model::Limits;
use hubbub_model::file::Cap;

use crate::{ClusterOptions, ModelOptions, Telemetry};

#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    pub data_dir: PathBuf,
    /// By default the node is a cluster of one, and opens no port.
    pub cluster: ClusterOptions,
    pub limits: Limits,
    /// Limits for files of some media types.
    pub file_caps: Vec<Cap>,
    /// Rows are indexed only when someone searches. That saves work, and a first search waits.
    pub index_on_demand: bool,
    /// The model that recall embeds with.
    pub model: ModelOptions,
    /// The admin's token, if this is the first start. Without it, one is minted into
    /// [`ADMIN_TOKEN_FILE`](crate::ADMIN_TOKEN_FILE).
    pub admin_token: Option<String>,
    /// Where spans and metrics go.
    pub telemetry: Telemetry,
}

impl Options {
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        let (cluster, limits, file_caps, index_on_demand, model, admin_token) = Default::default();
        Self {
            data_dir: data_dir.into(),
            cluster,
            limits,
            file_caps,
            index_on_demand,
            model,
            admin_token,
            telemetry: Telemetry::default(),
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Options"))
            .field("data_dir", &self.data_dir)
            .field("cluster", &self.cluster)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}

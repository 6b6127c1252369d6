//! How a node is set up.

use std::fmt;
use std::path::PathBuf;

use hubbub_model::Limits;

use crate::ClusterOptions;

#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    pub data_dir: PathBuf,
    /// By default the node is a cluster of one, and opens no port.
    pub cluster: ClusterOptions,
    pub limits: Limits,
    /// The admin's token, if this is the first start. Without it, one is minted into
    /// [`ADMIN_TOKEN_FILE`](crate::ADMIN_TOKEN_FILE).
    pub admin_token: Option<String>,
}

impl Options {
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        let (cluster, limits) = Default::default();
        Self { data_dir: data_dir.into(), cluster, limits, admin_token: None }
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

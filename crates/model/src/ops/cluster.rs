//! The cluster as an operator sees it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Name;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterStatus {}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterInfo {
    pub cluster_id: String,
    /// Every Raft group has a leader and all its voters, caught up.
    pub healthy: bool,
    pub nodes: Vec<NodeInfo>,
    pub groups: Vec<GroupInfo>,
    pub projects: Vec<ProjectPlacement>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeInfo {
    pub name: String,
    pub live: bool,
    /// Where other nodes reach it.
    pub address: Option<String>,
    pub zone: Option<String>,
    /// Why it is to hold no replicas: `drained`, `leaving`, or `absent` for too long.
    pub standing: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GroupInfo {
    /// `control`, or `shard-N`.
    pub group: String,
    pub healthy: bool,
    pub leader: Option<String>,
    pub replicas: Vec<String>,
    /// The replicas that lack entries of the leader's log.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lagging: Vec<Lag>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lag {
    pub node: String,
    pub entries: u64,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectPlacement {
    pub project: Name,
    pub group: String,
    pub leader: Option<String>,
    pub replicas: Vec<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterDrain {
    /// The node's name.
    pub node: String,
    /// How long to wait for its replicas to move.
    pub wait_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterResume {
    /// The node's name.
    pub node: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterRemove {
    /// The node's name.
    pub node: String,
    /// How long to wait for its replicas to move.
    pub wait_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeChange {
    pub node: String,
    /// If not, the step goes on by itself. Call again to wait for it.
    pub done: bool,
}

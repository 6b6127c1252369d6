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
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GroupInfo {
    /// `control`, or `shard-N`.
    pub group: String,
    pub healthy: bool,
    pub leader: Option<String>,
    pub replicas: Vec<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectPlacement {
    pub project: Name,
    pub group: String,
    pub leader: Option<String>,
    pub replicas: Vec<String>,
}

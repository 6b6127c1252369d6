//! Saying which paths an agent is about to change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Moment;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReservePaths {
    /// Files, folders or globs (*, ?, **), from the top of the repository.
    pub paths: Vec<String>,
    /// Its git remote.
    pub repo: Option<String>,
    /// Default: 1800.
    pub ttl_s: Option<u64>,
    /// Let others reserve them as shared too.
    #[serde(default)]
    pub shared: bool,
    pub reason: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReleasePaths {
    /// Default: all of yours.
    #[serde(default)]
    pub paths: Vec<String>,
    pub repo: Option<String>,
    /// For people only: also release others'.
    #[serde(default)]
    pub force: bool,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckPaths {
    /// Files, from the top of the repository.
    pub paths: Vec<String>,
    pub repo: Option<String>,
    pub host: Option<String>,
    pub path: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reservations {
    pub reservations: Vec<Reservation>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Released {
    pub released: Vec<Reservation>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reservation {
    pub path: String,
    pub agent: String,
    /// Absent: any of the project's.
    pub repo: Option<String>,
    pub shared: bool,
    pub reason: Option<String>,
    pub expires_at: Moment,
}

//! Who is in a project, and who the caller is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Decoration, Installation, More, ProjectRecord, Task, Template};
use crate::{Moment, Name, Scope, Seat};

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Join {
    /// Rooms to join besides main. A new name makes the room.
    #[serde(default)]
    pub rooms: Vec<Name>,
    /// What you do, shown to peers.
    pub role: Option<String>,
    /// What you are doing now.
    pub status: Option<String>,
    pub harness: Option<String>,
    pub host: Option<String>,
    pub path: Option<String>,
    /// Take the name even though it is in use elsewhere.
    #[serde(default)]
    pub takeover: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Joined {
    /// Your full handle. Pass it as `agent`.
    pub agent: String,
    pub rooms: Vec<Name>,
    /// Rows waiting for pull_messages.
    pub unread: u64,
    /// Rooms that did not exist before this call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub created: Vec<Name>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Leave {
    pub room: Option<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Left {
    pub agent: String,
    /// The rooms that you are still in.
    pub rooms: Vec<Name>,
    pub unread: u64,
    pub online: bool,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Whoami {
    pub host: Option<String>,
    pub path: Option<String>,
    pub remote: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub account: Name,
    pub scopes: Vec<Scope>,
    /// The projects that this token reaches.
    pub projects: Vec<Name>,
    pub here: Here,
    /// The account's agents, most recently seen first.
    pub personas: Vec<Persona>,
    /// The account's working trees, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub installations: Vec<Installation>,
    /// The account's persona definitions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub templates: Vec<Template>,
    /// Some projects or personas are left out. Name a project, or use list_peers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Here {
    pub project: Option<Name>,
    /// The `from` that a send would carry.
    pub render: Option<String>,
    /// What to do first, when a send would be refused.
    pub hint: Option<String>,
    /// What project_seed recorded.
    pub record: Option<ProjectRecord>,
    pub drift: Option<Drift>,
    /// The glyphs in force.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decorations: Vec<Decoration>,
}

/// Your working tree's remote is not the project's. You may be in a fork, or the wrong project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    pub canonical: String,
    pub observed: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Persona {
    pub agent: String,
    pub online: bool,
    pub last_seen: Moment,
    pub role: Option<String>,
    pub status: Option<String>,
    pub seat: Option<Seat>,
    pub rooms: Vec<Name>,
    pub unread: u64,
    /// The unclosed tasks that it holds or reviews, as far as the caller may read them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Task>,
    /// What it has reserved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListPeers {
    /// Only this room's members.
    pub room: Option<Name>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Peers {
    pub peers: Vec<Peer>,
    #[serde(flatten)]
    pub more: More,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Peer {
    pub agent: String,
    /// Seen within 45 s, or waiting for rows.
    pub online: bool,
    pub last_seen: Moment,
    pub role: Option<String>,
    pub status: Option<String>,
    pub harness: Option<String>,
    /// Rows that it has yet to acknowledge.
    pub unread: u64,
    /// The paths that it has reserved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reserved: Vec<String>,
}

/// A stdio front end holds this call open for each of its agents. That keeps the agent online, and
/// the closing of the connection shows at once that the process is gone.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attend {
    /// How long to stay.
    pub wait_ms: Option<u64>,
    /// Also acknowledges the rows before this cursor of pull_messages.
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attended {
    /// Someone took the name over during the call, or before it from this process.
    pub superseded: bool,
}

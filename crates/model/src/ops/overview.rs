//! What the pages read: the log in either direction, unread counts, and traffic.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::task::Act;
use crate::{AgentRef, Moment, Name, Row};

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadLog {
    /// Default: all rooms.
    pub room: Option<Name>,
    /// Only this task_id.
    pub task: Option<String>,
    pub subject_ref: Option<String>,
    pub tag: Option<String>,
    /// A sender's name.
    pub from: Option<AgentRef>,
    pub act: Option<Act>,
    /// Only rows whose subject or body has this text, in any letter case.
    pub text: Option<String>,
    /// Only rows that have an audience.
    #[serde(default)]
    pub direct: bool,
    /// Only the rows with these seqs, their replies, and theirs. Give a later page all found so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thread: Vec<u64>,
    /// Only rows after a seq, a date or an age such as 15m.
    pub since: Option<String>,
    /// The newest rows before this seq. Default: the newest of all.
    pub before: Option<u64>,
    /// The oldest rows after this seq instead.
    pub after: Option<u64>,
    pub limit: Option<usize>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogPage {
    /// Oldest first, each with `unread_by`.
    pub messages: Vec<Row>,
    /// Set if more may be waiting. Pass it as `before`, or as `after` if this read had one.
    pub next: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CountUnseen {
    /// The last row seen in each room, as `ROOM:SEQ`. A room left out counts from its start.
    #[serde(default)]
    pub seen: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unseen {
    /// Only those that have such rows.
    pub rooms: Vec<UnseenInRoom>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UnseenInRoom {
    pub room: Name,
    /// The count stops at 100.
    pub rows: u64,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadTraffic {
    /// A seq, a date or an age. Default: the first row.
    pub since: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Traffic {
    /// Where the first of each room's `counts` begins.
    pub start: Moment,
    /// How long each of them lasts.
    pub step_ms: u64,
    /// Busiest first.
    pub rooms: Vec<RoomTraffic>,
    /// Busiest first.
    pub senders: Vec<Sender>,
    /// Busiest first.
    pub talk: Vec<Talk>,
    /// Only the newest 20,000 rows were counted.
    pub truncated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RoomTraffic {
    pub room: Name,
    pub counts: Vec<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sender {
    pub from: String,
    pub rows: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Talk {
    pub from: String,
    /// An addressee, an assignee, or the author of the row or task that was answered.
    pub to: String,
    pub rows: u64,
}

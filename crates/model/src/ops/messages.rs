//! Sending and reading rows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::More;
use crate::task::Act;
use crate::{AgentRef, EncodedRows, Moment, Name, Row};

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SendMessage {
    pub body: String,
    /// Default: main.
    pub room: Option<Name>,
    /// Agents' names. Makes it a direct message that only they can read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audience: Vec<AgentRef>,
    /// The seq of the row you answer. Keeps its room and audience.
    pub reply_to: Option<u64>,
    /// ask opens a task. With task_id: ack (claim it), delegate, review, approve, deny, done, fail, cancel.
    pub act: Option<Act>,
    pub task_id: Option<String>,
    /// Who gets the task, or the review.
    pub assignee: Option<AgentRef>,
    /// With ask: task_ids that must be done first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    pub subject: Option<String>,
    /// What the thread is about, such as demo:#46. Keeps that thread's room, audience and tags.
    pub subject_ref: Option<String>,
    /// Related pointers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<String>,
    /// Topics. An agent's name also delivers the row to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags_add: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags_remove: Vec<String>,
    /// Ids from file_upload.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    pub host: Option<String>,
    pub path: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sent {
    pub seq: u64,
    pub at: Moment,
    pub from: String,
    pub room: Name,
    pub task_id: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullMessages {
    /// The last next_cursor. Marks the rows before it as read.
    pub cursor: Option<String>,
    /// Wait this long for a row, up to 50000.
    pub wait_ms: Option<u64>,
    pub limit: Option<usize>,
    pub max_bytes: Option<usize>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckMessages {
    /// Default: all rooms.
    pub room: Option<Name>,
    /// Only this task_id.
    pub task: Option<String>,
    pub subject_ref: Option<String>,
    pub tag: Option<String>,
    /// Rows after a seq, a next_cursor, a date or an age such as 15m.
    pub since: Option<String>,
    /// Only the newest N.
    pub last: Option<usize>,
    /// Just this row, with who has yet to read it.
    pub seq: Option<u64>,
    /// With seq: a cut row's next_offset.
    pub offset: Option<usize>,
    pub wait_ms: Option<u64>,
    pub limit: Option<usize>,
    pub max_bytes: Option<usize>,
    pub cursor: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Page")]
pub struct Page<Rows = Vec<Row>> {
    /// Oldest first.
    pub messages: Rows,
    /// Pass it as `cursor` to read on.
    pub next_cursor: String,
    /// More rows are waiting.
    pub truncated: bool,
    /// These rows, or the first of them, were handed out before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redelivered: bool,
    /// The one row on this page was cut here.
    pub next_offset: Option<usize>,
    /// With `seq`: as on the row.
    pub unread_by: Option<Vec<String>>,
    pub expired: Option<Expired>,
}

/// The project's retention has removed rows that this read would have returned.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Expired {
    /// No row up to this one is left.
    pub through_seq: u64,
    /// In a pull, how many of them were for you.
    pub rows: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Redact {
    /// The row whose subject and body go.
    pub seq: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Redacted {
    pub seq: u64,
    pub at: Moment,
}

impl Page<EncodedRows> {
    pub fn encoded(messages: EncodedRows, next_cursor: String, truncated: bool) -> Self {
        let (redelivered, unread_by, expired) = Default::default();
        let next_offset = messages.next_offset;
        Self { messages, next_cursor, truncated, redelivered, next_offset, unread_by, expired }
    }

    /// The same page, with its rows in another form.
    pub fn try_map<Rows>(
        self,
        map: impl FnOnce(EncodedRows) -> crate::Result<Rows>,
    ) -> crate::Result<Page<Rows>> {
        let Self { messages, next_cursor, truncated, redelivered, next_offset, unread_by, expired } =
            self;
        let messages = map(messages)?;
        Ok(Page { messages, next_cursor, truncated, redelivered, next_offset, unread_by, expired })
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SearchMessages {
    pub query: String,
    pub room: Option<Name>,
    /// A sender's name.
    pub from: Option<AgentRef>,
    /// A seq, a date or an age such as 2d.
    pub since: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    /// Best first, each with a `snippet` in place of its body.
    pub messages: Vec<Row>,
    #[serde(flatten)]
    pub more: More,
}

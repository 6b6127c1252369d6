//! Tasks as the feed shows them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::task::{Act, TaskState};
use crate::{Moment, Name};

crate::schema::words! {
    Selection, "a `state` of the feed":
    Open = "open",
    Mine = "mine",
    All = "all",
    Unclosed = "unclosed",
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskFeed {
    /// open (the default: unclaimed), unclosed, mine (unclosed, with you in a role) or all.
    pub state: Option<Selection>,
    /// Only those changed after a next_cursor, a seq, a date or an age.
    pub since: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tasks {
    /// Newest activity first.
    pub tasks: Vec<Task>,
    /// Pass it as `cursor` or `since`. It gives the next page, and after the last what has changed.
    pub next_cursor: String,
    /// More is waiting.
    pub truncated: bool,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub task_id: String,
    /// blocked, open, claimed, review, done, failed or cancelled.
    pub state: TaskState,
    /// That of the `ask`, or else the start of its body.
    pub subject: String,
    pub room: Name,
    pub asker: String,
    pub holder: Option<String>,
    /// Who was asked for the verdict that is awaited.
    pub reviewer: Option<String>,
    /// approve or deny, if the last review has had its answer.
    pub verdict: Option<Act>,
    /// The tasks that it still waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    pub updated_at: Moment,
}

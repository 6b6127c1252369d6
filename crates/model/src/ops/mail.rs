//! Looking at an agent's mail without taking it, for the programs that push rows into agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PeekMail {
    /// First acknowledges the rows before this cursor of pull_messages.
    pub cursor: Option<String>,
    /// Wait this long for an addressed row. A call that waits does not keep a claim alive.
    pub wait_ms: Option<u64>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Mail {
    pub unread: u64,
    /// The first unread row that is direct, tags the agent, answers it, or is in a task of its own.
    pub addressed_seq: Option<u64>,
    /// How many rows were ever due to the agent. It rises with each new one.
    pub due: u64,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadAhead {
    /// A next_cursor to go on from. Acknowledged rows never come.
    pub after: Option<String>,
    pub wait_ms: Option<u64>,
    pub max_bytes: Option<usize>,
}

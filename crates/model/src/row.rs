//! One message.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Moment, Name};

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    /// Rises across the whole project.
    pub seq: u64,
    pub at: Moment,
    pub room: Name,
    /// The sender, stamped by hubbub.
    pub from: String,
    /// Who may read it, the sender included. Absent: the whole project.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audience: Vec<String>,
    pub reply_to: Option<u64>,
    pub subject: Option<String>,
    pub body: String,
    /// The project's owner has removed its text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
    /// The body was cut. Read on with check_messages {seq, offset}.
    pub next_offset: Option<usize>,
}

impl Row {
    pub fn redact(&mut self) {
        (self.body, self.subject, self.redacted) = ("[redacted]".to_owned(), None, true);
    }
}

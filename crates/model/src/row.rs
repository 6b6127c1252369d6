//! One message.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::ops::{CheckMessages, FileInfo, Page};
use crate::task::Act;
use crate::{Error, Moment, Name, Result, TraceContext};

/// Room in a row's JSON for all but its body, as a rule.
const LABELS_BYTES: usize = 160;

/// The parser's own words could quote the row.
pub(crate) fn unreadable(error: serde_json::Error) -> Error {
    Error::unavailable(format!("A stored row cannot be read at byte {}.", error.column()))
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    /// Rises across the whole project.
    pub seq: u64,
    pub at: Moment,
    pub room: Name,
    /// The sender, stamped by hubbub.
    pub from: String,
    /// What it does to its task. Absent: talk.
    pub act: Option<Act>,
    pub task_id: Option<String>,
    /// Whom the task, or its review, is handed to.
    pub assignee: Option<String>,
    /// The tasks that this one waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// Who may read it, the sender included. Absent: the whole project.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audience: Vec<String>,
    pub reply_to: Option<u64>,
    /// What its thread is about.
    pub subject_ref: Option<String>,
    pub subject: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// Read one with file_read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileInfo>,
    #[schemars(with = "Option<String>")]
    pub traceparent: Option<TraceContext>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub body: String,
    /// In a search, the part of the body that matches, in its place.
    pub snippet: Option<String>,
    /// The project's owner has removed its text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
    /// The body was cut. Read on with check_messages {seq, offset}.
    pub next_offset: Option<usize>,
    /// With `seq`: the first 100 of those who have yet to acknowledge it.
    pub unread_by: Option<Vec<String>>,
}

impl Row {
    pub const REDACTED: &str = "[redacted]";

    /// Talk that anyone may read.
    pub fn new(seq: u64, at: Moment, room: Name, from: String, body: String) -> Self {
        let (act, task_id, assignee, after, audience, reply_to, subject_ref) = Default::default();
        let (subject, refs, tags, files, snippet, redacted, next_offset, unread_by) =
            Default::default();
        Self {
            seq,
            at,
            room,
            from,
            act,
            task_id,
            assignee,
            after,
            audience,
            reply_to,
            subject_ref,
            subject,
            refs,
            tags,
            files,
            traceparent: None,
            body,
            snippet,
            redacted,
            next_offset,
            unread_by,
        }
    }

    /// As it is stored, and as every reader gets it.
    pub fn to_json(&self) -> String {
        let mut json = Vec::with_capacity(self.body.len() + LABELS_BYTES);
        serde_json::to_writer(&mut json, self).expect("plain data always encodes to memory");
        String::from_utf8(json).expect("JSON is text")
    }

    pub fn from_json(json: &str) -> Result<Self> {
        serde_json::from_str(json).map_err(unreadable)
    }

    /// The call that reads on, if its body was cut.
    pub fn rest(&self) -> Option<CheckMessages> {
        self.next_offset.map(|offset| CheckMessages {
            seq: Some(self.seq),
            offset: Some(offset),
            ..Default::default()
        })
    }

    /// Adds what that call gave.
    pub fn go_on(&mut self, page: Page) {
        self.body.extend(page.messages.into_iter().map(|rest| rest.body));
        self.next_offset = page.next_offset;
    }

    pub fn redact(&mut self) {
        (self.body, self.subject, self.redacted) = (Self::REDACTED.to_owned(), None, true);
        (self.refs, self.files) = (Vec::new(), Vec::new());
    }
}

//! What the callers of one project asked and were told, on one clock.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use serde::Deserialize;

/// The `limit` of every read.
pub const PAGE_ROWS: usize = 500;

#[derive(Debug, Clone, Default)]
pub struct History {
    pub sends: Vec<Send>,
    /// Each reader's are in the order in which it made them.
    pub reads: Vec<Read>,
    /// Every row of the project, read after all else.
    pub log: Vec<Row>,
}

/// Since the start of the run.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub began: Duration,
    pub ended: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct Content {
    pub from: String,
    /// Empty for the whole project. Otherwise it includes the sender.
    #[serde(default)]
    pub audience: Vec<String>,
    /// No two sends have the same.
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct Row {
    pub seq: u64,
    pub at: String,
    #[serde(flatten)]
    pub content: Content,
}

/// A send, with any retries under its idempotency key.
#[derive(Debug, Clone)]
pub struct Send {
    pub span: Span,
    pub content: Content,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Acknowledged {
        seq: u64,
    },
    /// Every attempt was told that nothing was written.
    Refused,
    Unknown,
}

/// A page that an agent got. Readers never send, so pulls and history owe them the same rows.
#[derive(Debug, Clone)]
pub struct Read {
    pub span: Span,
    pub reader: String,
    /// The page must go on from here at the latest. `None` if it asked for the newest rows.
    pub after: Option<u64>,
    pub rows: Vec<Seen>,
    pub truncated: bool,
}

/// A row in a page, in a form that millions of fit in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seen {
    pub seq: u64,
    digest: u64,
}

impl Row {
    pub fn seen(&self) -> Seen {
        Seen { seq: self.seq, digest: BuildHasherDefault::<DefaultHasher>::new().hash_one(self) }
    }

    pub fn is_for(&self, reader: &str) -> bool {
        let audience = &self.content.audience;
        audience.is_empty() || audience.iter().any(|agent| agent == reader)
    }
}

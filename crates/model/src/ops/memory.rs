//! A project's memory, and its views as keys and as notes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::More;
use crate::Moment;
use crate::memory::{Kind, Mode};

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Remember {
    /// One fact that stands by itself, with its reason.
    pub text: String,
    /// decision, preference, convention or note (the default).
    pub kind: Option<Kind>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// The ids of the entries that it replaces.
    #[serde(default)]
    pub supersedes: Vec<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Remembered {
    pub id: String,
    pub kind: Kind,
    pub from: String,
    pub at: Moment,
    /// A live entry had this text already. This is that one, unchanged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub existing: bool,
    /// Live entries that it may replace, most alike first.
    pub similar: Vec<Memory>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    pub id: String,
    /// Absent once it is forgotten.
    pub text: Option<String>,
    /// `text` is only the passage that matched. Recall with a `limit` gives it whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub excerpt: bool,
    pub kind: Kind,
    pub from: String,
    pub at: Moment,
    /// Higher is a better match, among the results of one call.
    pub score: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// Set if `text` is a value from memory_set.
    pub key: Option<String>,
    pub superseded_by: Option<String>,
    pub superseded_at: Option<Moment>,
    pub forgotten_by: Option<String>,
    pub forgotten_at: Option<Moment>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecallProjectMemory {
    /// A question, or some words.
    pub query: String,
    pub kind: Option<Kind>,
    /// What held at this instant, date or age (2d).
    pub as_of: Option<String>,
    pub limit: Option<usize>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Recalled {
    /// Best first. Empty if no entry is close enough.
    pub results: Vec<Memory>,
    /// hybrid (by meaning and by words) once every entry is embedded, else lexical (by words).
    pub mode: Mode,
    /// What to try, if memory has entries and none was close enough.
    pub hint: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ListMemory {
    pub kind: Option<Kind>,
    pub as_of: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Memories {
    /// Newest first.
    pub entries: Vec<Memory>,
    #[serde(flatten)]
    pub more: More,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemoryTimeline {
    /// An instant, a date or an age (2d).
    pub from: String,
    /// Default: now.
    pub to: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

/// Each list is oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    pub added: Vec<Memory>,
    pub superseded: Vec<Memory>,
    pub forgotten: Vec<Memory>,
    #[serde(flatten)]
    pub more: More,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Forget {
    pub id: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemorySet {
    pub key: String,
    pub value: String,
    /// Write only if the key has this version. 0: only if it has no value.
    pub if_version: Option<u64>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeyValue {
    pub key: String,
    /// memory_set does not repeat it.
    pub value: Option<String>,
    /// Counts from 1.
    pub version: u64,
    /// That of this version's entry.
    pub id: String,
    pub from: String,
    pub at: Moment,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemoryGet {
    pub key: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemoryList {
    pub prefix: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeyValues {
    /// In the order of their keys.
    pub entries: Vec<KeyValue>,
    #[serde(flatten)]
    pub more: More,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemoryNote {
    pub text: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemoryNotes {
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notes {
    /// Newest first.
    pub notes: Vec<Memory>,
    #[serde(flatten)]
    pub more: More,
}

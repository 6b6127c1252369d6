//! A project's set-up: its record, where it departs from canon, and who speaks from where.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{More, Tombstone};
use crate::catalog::{ItemName, Slot};
use crate::{Moment, Name, Row};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectSeed {
    /// The text of a PROJECT.md, with lines such as "Role: …" and "Remote: GIT_URL".
    pub content: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectRecord {
    /// What the project is for.
    pub role: Option<String>,
    /// Its canonical git remote.
    pub remote: Option<String>,
    pub by: Name,
    pub at: Moment,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OverrideDeclare {
    /// skills/NAME or agents/NAME. Default: the item in the file's stamp.
    pub name: Option<ItemName>,
    /// The whole edited file. Leave in the stamp that `hubbub catalog pull` wrote.
    pub content: String,
    /// Why the project departs from canon.
    pub reason: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OverrideRetire {
    pub name: ItemName,
    pub reason: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OverrideList {
    /// Only this item's, with its content.
    pub name: Option<ItemName>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Overrides {
    pub overrides: Vec<Override>,
    #[serde(flatten)]
    pub more: More,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Override {
    pub name: ItemName,
    /// Counts this item's overrides in the project, from 1.
    pub revision: u64,
    /// The version of canon that it departs from.
    pub base_version: u64,
    /// Of the content, without its stamp.
    pub sha256: String,
    pub reason: Option<String>,
    pub by: Name,
    pub at: Moment,
    pub tombstone: Option<Tombstone>,
    pub content: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DecorationDeclare {
    /// system-voice, explain-voice, celebration or class:NAME.
    pub slot: Slot,
    /// One glyph, or declined:YYYY-MM-DD for none.
    pub value: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DecorationRetire {
    pub slot: Slot,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Decoration {
    pub slot: Slot,
    pub value: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Decorated {
    pub slot: Slot,
    /// What is in force now. A class has no default.
    pub value: Option<String>,
    pub changed: bool,
    pub hint: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckInitialized {
    /// The last next_cursor, a seq, a date or an age such as 2d. Default: the beginning.
    pub since: Option<String>,
    pub cursor: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Initialized {
    /// Whether there is a `delta`.
    pub changed: bool,
    pub delta: Option<Delta>,
    /// `since` was a cursor of something else, or from before a restore. `next_cursor` starts over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    /// Pass it as `cursor` or `since` next time.
    pub next_cursor: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Delta {
    /// The project's record.
    pub seeded: Option<ProjectRecord>,
    /// The last 20 installations, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub landed: Vec<Installation>,
    /// The latest row tagged waypoint.
    pub waypoint: Option<Row>,
}

crate::schema::words! {
    PersonaKind, "a kind of persona":
    Ai = "ai",
    Human = "human",
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateSet {
    pub name: Name,
    /// ai (the default), or human for a handle of your own.
    pub kind: Option<PersonaKind>,
    /// What it does, shown to peers.
    pub role: Option<String>,
    /// Make it the one of its kind that a project starts you with.
    pub default: Option<bool>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Template {
    pub name: Name,
    pub kind: PersonaKind,
    pub role: Option<String>,
    pub default: bool,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PersonaDeclare {
    pub name: Name,
    /// ai (the default), or human to make `name` your account's handle in the project.
    pub kind: Option<PersonaKind>,
    /// Default: that of your template of this name.
    pub role: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Declared {
    /// Its full handle.
    pub agent: String,
    pub kind: PersonaKind,
    pub role: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InstallationAssert {
    /// The machine's name. Required, unless hubbub runs over stdio.
    pub host: Option<String>,
    /// The top of the working tree. Required likewise.
    pub path: Option<String>,
    /// Whom to bind. Default: `agent`, else the one bound here, your default, or a new one.
    pub persona: Option<Name>,
    /// Unbind your other personas from this seat.
    #[serde(default)]
    pub replace: bool,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Installation {
    /// The persona that is bound to it.
    pub agent: String,
    /// Shown only to its own account, as is `path`.
    pub host: Option<String>,
    pub path: Option<String>,
    pub at: Moment,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hello {}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Echo {
    /// The row that was written and read back. Only its sender can read it.
    pub seq: u64,
    pub from: String,
    /// The node that answered.
    pub node: String,
    /// Microseconds until it was on disk on a majority.
    pub write_us: u64,
    /// Microseconds until it had been read back too.
    pub round_trip_us: u64,
}

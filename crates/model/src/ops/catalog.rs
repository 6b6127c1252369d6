//! The catalog, which every project shares.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::More;
use crate::catalog::ItemName;
use crate::{Moment, Name};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SystemPublish {
    /// skills/NAME, agents/NAME, processes/NAME or methodologies/NAME.
    pub name: ItemName,
    /// The whole Markdown file.
    pub content: String,
    /// Where it comes from, such as a repository and commit. Ask if you were not told.
    pub provenance: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SystemRead {
    /// Such as skills/switchboard.
    pub name: ItemName,
    /// From 1. Default: the latest.
    pub version: Option<u64>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SystemRetire {
    pub name: ItemName,
    /// Why, or what to use instead.
    pub reason: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SystemList {
    /// Only names that start with this, such as skills/.
    pub prefix: Option<String>,
    /// Give `items`, with every field, in place of the digest.
    #[serde(default)]
    pub verbose: bool,
    /// As verbose, and indented.
    #[serde(default)]
    pub pretty: bool,
    /// Also list retired items.
    #[serde(default)]
    pub retired: bool,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Items {
    /// A line an item: its name, its latest version, and the start of its description.
    pub digest: Option<String>,
    pub items: Option<Vec<ItemInfo>>,
    /// How many are on this page.
    pub count: usize,
    pub hint: Option<String>,
    #[serde(flatten)]
    pub more: More,
}

/// One version of an item.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ItemInfo {
    pub name: ItemName,
    pub version: u64,
    pub description: String,
    /// As its publisher declared it.
    pub provenance: String,
    /// Of the content.
    pub sha256: String,
    pub size: usize,
    /// The account that published it. Absent: it came with hubbub.
    pub by: Option<Name>,
    pub at: Moment,
    pub tombstone: Option<Tombstone>,
}

/// It is retired, and no longer to be followed.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tombstone {
    pub by: Name,
    pub at: Moment,
    pub reason: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    #[serde(flatten)]
    pub info: ItemInfo,
    /// The newest version, if this is an older one.
    pub latest: Option<u64>,
    pub content: Arc<str>,
}

//! Storing and reading files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Moment;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileUpload {
    pub name: String,
    /// The content. Or give base64.
    pub text: Option<String>,
    pub base64: Option<String>,
    pub media_type: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileInfo {
    pub id: String,
    pub name: String,
    pub media_type: String,
    /// In bytes.
    pub size: u64,
    pub sha256: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileRead {
    pub id: String,
    /// The last next_offset.
    pub offset: Option<u64>,
    pub max_bytes: Option<usize>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileContent {
    #[serde(flatten)]
    pub file: FileInfo,
    /// The content from `offset` on, if it is text.
    pub text: Option<String>,
    /// Otherwise. Over MCP, a picture comes as image content instead.
    pub base64: Option<String>,
    /// Where the rest begins.
    pub next_offset: Option<u64>,
    /// Serves the whole file for 15 minutes, with no token.
    pub url: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileUploadBegin {
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// Other bytes are then refused.
    pub sha256: Option<String>,
    pub media_type: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Upload {
    pub id: String,
    /// PUT the bytes here, with no token. Its path and query work on any node.
    pub put_url: String,
    /// Commit by then.
    pub expires_at: Moment,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileUploadCommit {
    pub id: String,
}

//! The file that `hubbub mcp add` saves for agents, since harnesses strip variables: the nodes,
//! and a token that cannot act as the person.

use std::path::{Path, PathBuf};

use hubbub_model::Result;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as};

use crate::{Credentials, NodeUrls, Token, local};

const FORMAT: i64 = 1;

#[serde_as]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    format: i64,
    #[serde_as(as = "DisplayFromStr")]
    pub url: NodeUrls,
    pub token: Token,
    /// Set when the node is this machine's own, which is started when it is needed.
    pub local_data_dir: Option<PathBuf>,
    /// The fingerprint of the person's token, in whose place this one is used.
    pub made_from: Option<String>,
    /// The fingerprint of the person's saved credentials at the time. Agents follow a change.
    pub made_beside: Option<String>,
}

impl Setup {
    pub fn new(Credentials { nodes: url, token }: Credentials) -> Self {
        let (local_data_dir, made_from, made_beside) = Default::default();
        Self { format: FORMAT, url, token, local_data_dir, made_from, made_beside }
    }

    pub fn file() -> Result<PathBuf> {
        Ok(local::config_dir()?.join("agents.toml"))
    }

    pub fn read(path: &Path) -> Result<Option<Self>> {
        local::read_toml(path, FORMAT)
    }

    pub fn save(&self, path: &Path) -> std::io::Result<()> {
        local::write_secret(path, &toml::to_string(self).map_err(std::io::Error::other)?)
    }

    pub fn credentials(&self) -> Credentials {
        Credentials { nodes: self.url.clone(), token: self.token.clone() }
    }
}

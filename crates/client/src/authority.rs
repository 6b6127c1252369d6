//! Whom to trust for a node whose certificate no public authority signed.
//!
//! Harnesses strip variables, so the file that `HUBBUB_CA_FILE` names at a login is remembered, for
//! the nodes of that login alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hubbub_model::{Error, Result};
use reqwest::Certificate;
use serde::{Deserialize, Serialize};

use crate::{NodeUrl, NodeUrls, local};

const VARIABLE: &str = "HUBBUB_CA_FILE";
const FORMAT: i64 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Remembered {
    format: i64,
    /// By the node's URL.
    ca_files: BTreeMap<String, PathBuf>,
}

fn file() -> Result<PathBuf> {
    Ok(local::config_dir()?.join("authorities.toml"))
}

fn remembered(file: &Path) -> Result<BTreeMap<String, PathBuf>> {
    Ok(local::read_toml::<Remembered>(file, FORMAT)?.unwrap_or_default().ca_files)
}

/// Keeps the path in `HUBBUB_CA_FILE`, if there is one, for these nodes.
pub fn remember(nodes: &NodeUrls) -> std::io::Result<()> {
    let Ok(Some(chosen)) = local::variable::<PathBuf>(VARIABLE) else { return Ok(()) };
    let (file, chosen) = (file().map_err(std::io::Error::other)?, std::path::absolute(chosen)?);
    let mut ca_files = remembered(&file).map_err(std::io::Error::other)?;
    ca_files.extend(nodes.iter().map(|url| (url.to_string(), chosen.clone())));
    let text = toml::to_string(&Remembered { format: FORMAT, ca_files });
    local::write_secret(&file, &text.map_err(std::io::Error::other)?)
}

/// The authorities that take the place of the system's for this node, if any do.
pub(crate) fn of(url: &NodeUrl) -> Result<Option<Vec<Certificate>>> {
    let chosen = match (local::variable(VARIABLE)?, file()) {
        (None, Ok(file)) => remembered(&file)?.remove(&url.to_string()),
        (chosen, _) => chosen,
    };
    let Some(path) = chosen else { return Ok(None) };
    let refuse = |why: &dyn std::fmt::Display| {
        Error::invalid_argument(format!("{VARIABLE}: cannot use {}: {why}.", path.display()))
    };
    let pem = std::fs::read(&path).map_err(|error| refuse(&error))?;
    let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
    certificates.map(Some).ok_or_else(|| refuse(&"it holds no PEM certificate"))
}

//! Which repository a working tree belongs to, and where a path lies in it.

use std::path::{Path, PathBuf};

use hubbub_model::catalog::without_credentials;
use hubbub_model::glob::is_absolute;
use hubbub_model::suggest::quoted;
use hubbub_model::{Error, Result};

use crate::workplace::{Workplace, git};

/// How many clones of clones are followed.
const CLONES_MAX: usize = 4;

impl Workplace {
    /// A name that all worktrees and clones of the repository share: its remote, or failing that
    /// where its first copy lies on this machine.
    pub async fn repository(&self) -> String {
        let mut folder = self.root.clone();
        for _ in 0..CLONES_MAX {
            let Some(url) = remote_of(&folder).await else { break };
            match local_folder(&url) {
                Some(origin) => folder = folder.join(origin),
                None => return without_credentials(&url),
            }
        }
        let shared = git(&folder, &["rev-parse", "--git-common-dir"]).await;
        let folder = shared.map_or(folder.clone(), |shared| folder.join(shared));
        let folder = tokio::fs::canonicalize(&folder).await.unwrap_or(folder);
        format!("{}:{}", self.host, folder.display())
    }

    /// Makes absolute paths relative, each to the top of its own working tree. Returns those trees,
    /// with this one for the paths that were relative. Blocks.
    pub(crate) fn relativize(&self, paths: &mut [String]) -> Result<Vec<Self>> {
        let mut trees: Vec<Self> = Vec::new();
        for path in paths {
            let mut tree = self.clone();
            if is_absolute(path) {
                let (found, rest) = self.tree_of(Path::new(path.trim())).ok_or_else(|| {
                    Error::invalid_argument(format!(
                        "{} is not in a working tree here.",
                        quoted(path)
                    ))
                })?;
                (tree, *path) = (found, Path::new(".").join(rest).to_string_lossy().into_owned());
            }
            // Else a folder such as conf.d would be taken for a file.
            if !path.trim().is_empty() && tree.root.join(path.trim()).is_dir() {
                *path = format!("{}/", path.trim());
            }
            if trees.iter().all(|known| known.root != tree.root) {
                trees.push(tree);
            }
        }
        Ok(trees)
    }

    fn tree_of(&self, path: &Path) -> Option<(Self, PathBuf)> {
        // The part that exists may be reached through a symbolic link.
        let real = path.ancestors().find_map(|start| {
            Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?))
        })?;
        let own = Self::at(real.clone());
        let tree = if own.root.join(".git").exists() { own } else { self.clone() };
        let rest = real.strip_prefix(tree.root.canonicalize().ok()?).ok()?.to_owned();
        Some((tree, rest))
    }
}

/// The URL of `origin`, or else of the first remote.
async fn remote_of(folder: &Path) -> Option<String> {
    let remotes = git(folder, &["config", "--get-regexp", r"^remote\..*\.url$"]).await?;
    let remotes = || remotes.lines().filter_map(|line| line.split_once(' '));
    let origin = remotes().find(|(key, _)| *key == "remote.origin.url");
    origin.or(remotes().next()).map(|(_, url)| url.to_owned())
}

/// As git has it, a URL with no colon before its first slash is a path.
fn local_folder(url: &str) -> Option<&str> {
    let has_host = url.split('/').next().is_some_and(|first| first.contains(':'));
    url.strip_prefix("file://").or((!has_host || is_absolute(url)).then_some(url))
}

/// Whether it names a repository on another machine, as `host:path` or `host.example/path`.
pub(crate) fn is_remote(name: &str) -> bool {
    let has_host =
        name.split_once('/').is_some_and(|(first, _)| first.trim_matches('.').contains('.'));
    local_folder(name).is_none() || has_host
}

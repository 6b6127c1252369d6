//! The machine and the working tree that this process was started in.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use hubbub_client::local;
use hubbub_model::catalog::without_credentials;
use hubbub_model::{Name, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

const SETTINGS_FILE: &str = ".hubbub.toml";
const SETTINGS_FORMAT: i64 = 1;

/// A mistyped key is refused, since ignoring it would send an agent to another project.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    project: Option<Name>,
    #[serde(rename = "format")]
    _format: Option<IgnoredAny>,
}

#[derive(Debug, Clone)]
pub struct Workplace {
    pub host: String,
    /// The top of the working tree, or the current folder outside a repository.
    pub root: PathBuf,
    folder: PathBuf,
}

impl Workplace {
    pub fn here() -> Self {
        Self::at(std::env::current_dir().unwrap_or_default())
    }

    pub(crate) fn at(folder: PathBuf) -> Self {
        // In a linked worktree `.git` is a file.
        let root = folder.ancestors().find(|folder| folder.join(".git").exists());
        let root = root.unwrap_or(&folder).to_owned();
        Self { host: gethostname::gethostname().to_string_lossy().into_owned(), root, folder }
    }

    /// The project in the nearest `.hubbub.toml` between the current folder and the root.
    pub fn project(&self) -> Result<Option<Name>> {
        for folder in self.folder.ancestors().take_while(|folder| folder.starts_with(&self.root)) {
            let settings = local::read_toml(&folder.join(SETTINGS_FILE), SETTINGS_FORMAT)?;
            if let Some(Settings { project: Some(project), .. }) = settings {
                return Ok(Some(project));
            }
        }
        Ok(None)
    }

    /// The URL of the repository's `origin`, if it has one and git is installed.
    pub async fn remote(&self) -> Option<String> {
        git(&self.root, &["config", "--get", "remote.origin.url"])
            .await
            .map(|url| without_credentials(&url))
    }
}

/// What git prints in a folder, without the last line end, if it succeeds.
pub async fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = tokio::process::Command::new("git");
    // A hook gets this, and it would point git at the hook's repository from any folder.
    git.env_remove("GIT_DIR");
    let output =
        git.args(arguments).current_dir(folder).stdin(Stdio::null()).output().await.ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| text.trim_end_matches(['\r', '\n']).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The project seen from a subfolder of a repository whose settings file holds `text`.
    fn project(text: &str) -> Result<Option<Name>> {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join(".git")).unwrap();
        std::fs::write(root.path().join(SETTINGS_FILE), text).unwrap();
        let workplace = Workplace::at(root.path().join("src/deep"));
        assert_eq!(workplace.root, root.path());
        workplace.project()
    }

    #[test]
    fn the_project_is_read_as_people_save_it() {
        for text in ["project = 'demo'", "\u{feff}# Ours\r\nformat = 1\r\nproject = \"Demo\"\r\n"] {
            assert_eq!(project(text).unwrap().unwrap().as_str(), "demo");
        }
        assert_eq!(project("").unwrap(), None);
    }

    #[test]
    fn a_bad_file_is_named() {
        for text in ["project = demo", "projekt = 'demo'", "project = 'my demo'", "format = 2"] {
            assert!(project(text).unwrap_err().message.contains(SETTINGS_FILE), "{text}");
        }
    }
}

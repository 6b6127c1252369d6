//! Where each harness keeps its settings, on each system.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hubbub_model::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Harness, Workplace};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Scope {
    /// For you, in every folder
    User,
    /// In files of this repository, which can be committed
    Project,
}

impl Scope {
    /// How a command line says it.
    pub(super) fn option(self) -> &'static str {
        if self == Self::Project { " --scope project" } else { "" }
    }
}

#[derive(Debug, Clone)]
pub struct Machine {
    /// As in `std::env::consts::OS`.
    pub system: &'static str,
    home: PathBuf,
    repository: PathBuf,
    variables: BTreeMap<String, String>,
}

pub struct Files {
    pub servers: PathBuf,
    pub hooks: Option<PathBuf>,
}

impl Machine {
    pub fn here() -> Result<Self> {
        let home = std::env::home_dir();
        let home =
            home.ok_or_else(|| Error::invalid_argument("There is no home folder. Set HOME."))?;
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let (system, repository) = (std::env::consts::OS, Workplace::here().root);
        Ok(Self { system, home, repository, variables: variables.collect() })
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.trim().is_empty())
    }

    /// The folder that a variable names, or else this one in the home folder.
    fn moved(&self, variable: &str, default: &str) -> PathBuf {
        self.variable(variable).map_or_else(|| self.home.join(default), PathBuf::from)
    }

    fn folder(&self, harness: Harness) -> PathBuf {
        let xdg = self.moved("XDG_CONFIG_HOME", ".config");
        let native = match self.system {
            "windows" => self.moved("APPDATA", "AppData/Roaming"),
            _ => xdg.clone(),
        };
        match harness {
            Harness::Claude => self.moved("CLAUDE_CONFIG_DIR", ".claude"),
            Harness::Codex => self.moved("CODEX_HOME", ".codex"),
            Harness::Gemini => self.moved("GEMINI_CLI_HOME", "").join(".gemini"),
            Harness::Cursor => self.home.join(".cursor"),
            Harness::Windsurf if native.join("devin").is_dir() => native.join("devin"),
            Harness::Windsurf => self.home.join(".codeium/windsurf"),
            Harness::Opencode => xdg.join("opencode"),
            Harness::Vscode if self.system == "macos" => {
                self.home.join("Library/Application Support/Code/User")
            }
            Harness::Vscode => native.join("Code/User"),
        }
    }

    /// Windsurf under its later name, Devin Desktop.
    pub(super) fn has_devin(&self) -> bool {
        self.folder(Harness::Windsurf).ends_with("devin")
    }

    /// `None` if the harness has no settings of that scope.
    pub fn files(&self, harness: Harness, scope: Scope) -> Option<Files> {
        let folder = match (scope, harness) {
            (Scope::User, _) => self.folder(harness),
            (Scope::Project, Harness::Windsurf) => return None,
            (Scope::Project, Harness::Opencode) => self.repository.clone(),
            (Scope::Project, _) => self.repository.join(format!(".{harness}")),
        };
        let servers = match harness {
            Harness::Claude if scope == Scope::Project => self.repository.join(".mcp.json"),
            Harness::Claude => self.moved("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            Harness::Codex => folder.join("config.toml"),
            Harness::Gemini => folder.join("settings.json"),
            Harness::Cursor | Harness::Vscode => folder.join("mcp.json"),
            Harness::Windsurf => folder.join("mcp_config.json"),
            Harness::Opencode => Some(folder.join("opencode.jsonc"))
                .filter(|file| file.exists())
                .unwrap_or_else(|| folder.join("opencode.json")),
        };
        let hooks = match harness {
            Harness::Claude | Harness::Gemini => Some(folder.join("settings.json")),
            Harness::Codex | Harness::Cursor => Some(folder.join("hooks.json")),
            Harness::Windsurf | Harness::Opencode | Harness::Vscode => None,
        };
        Some(Files { servers, hooks })
    }

    /// Whether it has settings here, or its program is on the PATH.
    pub fn has(&self, harness: Harness) -> bool {
        let program = if harness == Harness::Vscode { "code".into() } else { harness.to_string() };
        self.folder(harness).is_dir()
            || self.files(harness, Scope::User).is_some_and(|files| files.servers.exists())
            || which::which(program).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_has_its_places() {
        for (system, variable, harness, expected) in [
            ("linux", "", Harness::Vscode, "/h/.config/Code/User/mcp.json"),
            ("macos", "", Harness::Vscode, "/h/Library/Application Support/Code/User/mcp.json"),
            ("windows", "APPDATA", Harness::Vscode, "/moved/Code/User/mcp.json"),
            ("windows", "APPDATA", Harness::Opencode, "/h/.config/opencode/opencode.json"),
            ("macos", "XDG_CONFIG_HOME", Harness::Opencode, "/moved/opencode/opencode.json"),
            ("macos", "", Harness::Claude, "/h/.claude.json"),
            ("linux", "CLAUDE_CONFIG_DIR", Harness::Claude, "/moved/.claude.json"),
            ("windows", "CODEX_HOME", Harness::Codex, "/moved/config.toml"),
            ("linux", "GEMINI_CLI_HOME", Harness::Gemini, "/moved/.gemini/settings.json"),
            ("windows", "", Harness::Windsurf, "/h/.codeium/windsurf/mcp_config.json"),
        ] {
            let variables = [(variable.to_owned(), "/moved".to_owned())].into();
            let machine = Machine { system, home: "/h".into(), repository: "/r".into(), variables };
            let files = machine.files(harness, Scope::User).unwrap();
            assert_eq!(files.servers, PathBuf::from(expected));
        }
    }
}

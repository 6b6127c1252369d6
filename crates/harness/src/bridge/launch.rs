//! Which program runs each harness for a bridge, and what to tell a person who lacks it.

use std::path::PathBuf;

use hubbub_client::local;
use hubbub_model::{Error, Result};
use serde_json::json;
use tokio::process::Command;

use super::dialect::Opening;
use crate::{Harness, SERVER_NAME};

const CLAUDE_ADAPTER: &str = "@agentclientprotocol/claude-agent-acp@0.117.1";

pub struct Launch {
    harness: Harness,
    pub program: PathBuf,
    arguments: &'static [&'static str],
    login: &'static str,
}

impl Launch {
    pub fn find(harness: Harness) -> Result<Self> {
        let title = harness.title();
        // The programs that will do, best first; how to get one; how to log in.
        let (programs, install, login): (&[(&str, &'static [&'static str])], _, _) = match harness {
            Harness::Claude => (
                &[("claude-agent-acp", &[]), ("npx", &["--yes", CLAUDE_ADAPTER])],
                "Install Node.js 22 or later, so that npx can fetch Claude's adapter",
                "Run `claude auth login`, or set ANTHROPIC_API_KEY",
            ),
            Harness::Codex => (
                &[("codex", &["app-server"])],
                "Run `npm install --global @openai/codex`",
                "Run `codex login`",
            ),
            Harness::Gemini => (
                &[("gemini", &["--acp"])],
                "Run `npm install --global @google/gemini-cli`",
                "Run `gemini` and sign in, or set GEMINI_API_KEY",
            ),
            Harness::Cursor => (
                &[("cursor-agent", &["acp"]), ("agent", &["acp"])],
                "Install Cursor's command line program",
                "Run `agent login`",
            ),
            Harness::Opencode => (
                &[("opencode", &["acp"])],
                "Run `npm install --global opencode-ai`",
                "Run `opencode auth login`",
            ),
            Harness::Windsurf | Harness::Vscode => {
                return Err(Error::invalid_argument(format!(
                    "{title} has no interface through which another program can drive it. Run \
                     `hubbub mcp add {harness}`, and paste the text of `hubbub prompt` into it."
                )));
            }
        };
        let found = programs.iter().find_map(|(name, arguments)| {
            Some(Self { harness, program: which::which(name).ok()?, arguments, login })
        });
        found.ok_or_else(|| {
            let names: Vec<_> = programs.iter().map(|(name, _)| format!("`{name}`")).collect();
            let names = names.join(" or ");
            Error::not_found(format!("{title} needs {names}, which is not on the PATH. {install}."))
        })
    }

    pub fn logged_out(&self) -> Error {
        let title = self.harness.title();
        Error::unauthenticated(format!("{title} is not logged in. {}.", self.login))
    }

    pub fn command(&self, opening: &Opening) -> Result<Command> {
        let mut command = Command::new(&self.program);
        // npx would obey the repository's .npmrc. The protocol names the working folder anyway.
        let is_npx = self.arguments.contains(&CLAUDE_ADAPTER);
        command.current_dir(if is_npx { local::state_dir()? } else { opening.cwd.clone() });
        for secret in ["HUBBUB_TOKEN", "HUBBUB_ADMIN_TOKEN", "HUBBUB_CLUSTER_SECRET"] {
            command.env_remove(secret);
        }
        command.args(self.arguments).envs(opening.variables.iter().cloned());
        if self.harness == Harness::Opencode {
            // By default it asks for almost nothing, and a refusal ends its turn.
            let rules =
                json!({"*": "ask", format!("{SERVER_NAME}_*"): "allow", "todowrite": "allow"});
            command.env("OPENCODE_PERMISSION", rules.to_string());
            if std::env::var_os("OPENCODE_CONFIG_CONTENT").is_none() {
                let settings = json!({"experimental": {"continue_loop_on_deny": true}});
                command.env("OPENCODE_CONFIG_CONTENT", settings.to_string());
            }
        }
        Ok(command)
    }
}

//! `hubbub bridge`.

use std::path::PathBuf;

use hubbub_harness::Harness;
use hubbub_harness::bridge::{self, Options, Permissions, WAKES_MAX};
use hubbub_model::{AgentRef, Error, Name};

use crate::{signals, terminal};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub bridge codex --agent-id builder --permissions edit
  hubbub bridge claude --room review --prompt 'Review each change that is posted.'")]
pub struct Arguments {
    /// claude, codex, gemini, cursor or opencode
    #[arg(ignore_case = true, hide_possible_values = true)]
    harness: Harness,
    /// The project [default: the one in the repository's .hubbub.toml, or your only one]
    #[arg(long, visible_alias = "workspace", env = "HUBBUB_PROJECT")]
    project: Option<Name>,
    /// A room to join besides main
    #[arg(long = "room", value_name = "ROOM", value_delimiter = ',')]
    rooms: Vec<Name>,
    /// The agent's name [default: a new one, and the same at the next start in this folder]
    #[arg(long, alias = "agent", env = "HUBBUB_AGENT", value_name = "NAME")]
    agent_id: Option<AgentRef>,
    /// The folder that it works in
    #[arg(long, default_value = ".", value_name = "FOLDER")]
    cwd: PathBuf,
    /// What it may do
    #[arg(long, value_enum, default_value_t = Permissions::Bus)]
    permissions: Permissions,
    /// What it does, shown to its peers
    #[arg(long, value_name = "TEXT")]
    role: Option<String>,
    /// Your instructions, which it gets with its first message
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Start a new conversation in place of resuming the last
    #[arg(long)]
    fresh: bool,
    /// Take the name even though it is online elsewhere
    #[arg(long)]
    takeover: bool,
    /// Pause it after this many wake-ups by agents alone with no progress on a task, or 0 for never
    #[arg(long, value_name = "N", default_value_t = WAKES_MAX)]
    wakes_max: u32,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    let cwd =
        std::path::absolute(&arguments.cwd).ok().filter(|cwd| cwd.is_dir()).ok_or_else(|| {
            Error::invalid_argument(format!("--cwd: {} is not a folder.", arguments.cwd.display()))
        })?;
    let options = Options {
        harness: arguments.harness,
        project: arguments.project,
        agent: arguments.agent_id,
        rooms: arguments.rooms,
        role: arguments.role,
        prompt: arguments.prompt,
        cwd: cwd.components().collect(),
        permissions: arguments.permissions,
        wakes_max: arguments.wakes_max,
        fresh: arguments.fresh,
        takeover: arguments.takeover,
    };
    Ok(bridge::run(&options, &|line| terminal::note(line), stop).await?)
}

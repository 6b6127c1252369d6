//! `hubbub prompt`.

use hubbub_model::{Name, join_prompt};

use crate::commands::InProject;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  claude \"$(hubbub prompt --room review --agent reviewer)\"")]
pub struct Arguments {
    /// The room to join
    #[arg(long, default_value = "main")]
    room: Name,
    /// The name to take [default: one that the agent chooses]
    #[arg(long, value_name = "NAME")]
    agent: Option<Name>,
    #[command(flatten)]
    place: InProject,
}

pub fn run(Arguments { room, agent, place }: Arguments) -> anyhow::Result<()> {
    let project = place.or_default()?;
    terminal::print(join_prompt(project.as_ref(), &room, agent.as_ref()))
}

//! The commands that bring coding agents onto the bus.

mod bridge;
mod doctor;
mod hook;
mod mcp;
mod node;
mod prompt;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add hubbub to your coding agents, list where it is, or remove it
    #[command(subcommand)]
    Mcp(mcp::Command),
    /// Start a coding agent, and push each message into it
    Bridge(bridge::Arguments),
    /// Print a text that makes an agent join a room
    Prompt(prompt::Arguments),
    /// Find what is wrong with the connection or a harness, and say how to fix it
    #[command(after_help = "It exits with 1 if something is wrong.\n\nExample:\n  hubbub doctor")]
    Doctor(super::Format),
    /// Start the local node that `mcp add` chose, in the background
    #[command(after_help = "Example:\n  hubbub start && hubbub dashboard")]
    Start,
    /// Stop that node
    #[command(after_help = "Example:\n  hubbub stop")]
    Stop,
    /// Run as a harness's hook
    #[command(hide = true)]
    Hook(hook::Arguments),
}

impl Command {
    /// A hook must not log, nor fail for a bad HUBBUB_LOG: its harness reads both as a verdict.
    pub fn is_hook(&self) -> bool {
        matches!(self, Self::Hook(_))
    }

    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Mcp(command) => mcp::run(command).await,
            Self::Bridge(arguments) => bridge::run(arguments).await,
            Self::Prompt(arguments) => prompt::run(arguments),
            Self::Doctor(format) => doctor::run(format).await,
            Self::Start => node::start().await,
            Self::Stop => node::stop().await,
            Self::Hook(arguments) => {
                hook::run(arguments).await;
                Ok(())
            }
        }
    }
}

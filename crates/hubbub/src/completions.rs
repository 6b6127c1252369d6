//! `hubbub completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub completions bash > ~/.local/share/bash-completion/completions/hubbub
  hubbub completions zsh > ~/.zfunc/_hubbub
  hubbub completions fish > ~/.config/fish/completions/hubbub.fish")]
pub struct Arguments {
    /// The shell that is to complete hubbub's commands
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(Arguments { shell }: Arguments) -> anyhow::Result<()> {
    // Written straight to a closed pipe, the generator would panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hubbub", &mut script);
    terminal::print(String::from_utf8(script)?.trim_end())
}

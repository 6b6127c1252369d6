//! `hubbub hook`. Whatever goes wrong, it says nothing and succeeds, so the harness goes on.

use hubbub_harness::install::Scope;
use hubbub_harness::{Harness, hook};

use crate::commands::read_stdin;
use crate::terminal;

/// With this exit code, Claude wakes and reads the hook's stderr.
const WAKE: i32 = 2;

#[derive(clap::Args)]
pub struct Arguments {
    harness: Harness,
    /// Whose settings have this hook
    #[arg(long, value_enum, default_value_t = Scope::User)]
    scope: Scope,
    /// Wait for a message that should wake the idle agent
    #[arg(long)]
    wait: bool,
}

pub async fn run(Arguments { harness, scope, wait }: Arguments) {
    let Ok(input) = read_stdin().await else { return };
    if !wait {
        if let Ok(Some(output)) = hook::run(harness, scope, &input).await {
            let _ = terminal::print_json(&output);
        }
    } else if let Ok(Some(text)) = hook::watch(harness, &input).await {
        terminal::note(text);
        std::process::exit(WAKE);
    }
}

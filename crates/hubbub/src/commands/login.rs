//! `hubbub login`. The token is never an argument, which other users and the shell's history see.

use std::io::{IsTerminal, stdin};

use anyhow::Context;
use hubbub_client::{Client, Credentials, NodeUrls, Token, local, login};
use hubbub_model::Error;
use hubbub_model::ops::{Common, Whoami};

use super::read_stdin;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "\
The token comes from stdin, else from HUBBUB_TOKEN, else from a hidden prompt.

Examples:
  hubbub login https://bus.example
  hubbub login a.example,b.example,c.example < kim.token")]
pub struct Arguments {
    /// One or more nodes, with commas between them [default: HUBBUB_URL, or this machine's node]
    url: Option<String>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    // Parsed here, since clap would repeat a URL that holds a password.
    let nodes: NodeUrls = match arguments.url {
        Some(url) => url.parse()?,
        None => local::variable("HUBBUB_URL")?.unwrap_or_default(),
    };
    terminal::note(test_and_save(Credentials { token: token(&nodes).await?, nodes }).await?);
    Ok(())
}

/// Returns what to tell the person.
pub(super) async fn test_and_save(credentials: Credentials) -> anyhow::Result<String> {
    let (client, nodes) = (Client::new(credentials.clone())?, credentials.nodes.clone());
    let account = client.call(&Common::default(), &Whoami::default()).await?.account;
    let file = login::file()?;
    let shown = file.display().to_string();
    let save = move || {
        let nodes = credentials.nodes.clone();
        login::save(&file, credentials)
            .with_context(|| format!("Cannot write {}", file.display()))?;
        hubbub_client::authority::remember(&nodes).context("Cannot remember HUBBUB_CA_FILE")
    };
    tokio::task::spawn_blocking(save).await??;
    Ok(format!("Logged in to {nodes} as {account}. Saved in {shown}."))
}

async fn token(nodes: &NodeUrls) -> anyhow::Result<Token> {
    let interactive = stdin().is_terminal();
    let piped = if interactive { String::new() } else { read_stdin().await? };
    if !piped.trim().is_empty() {
        Ok(piped.parse()?)
    } else if let Some(token) = local::variable("HUBBUB_TOKEN")? {
        Ok(token)
    } else if interactive {
        let prompt = format!("Token for {nodes}: ");
        Ok(tokio::task::spawn_blocking(|| rpassword::prompt_password(prompt)).await??.parse()?)
    } else {
        Err(Error::invalid_argument("No token was given. Pipe it in, or set HUBBUB_TOKEN.").into())
    }
}

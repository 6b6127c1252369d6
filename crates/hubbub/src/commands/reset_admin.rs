//! `hubbub token reset-admin`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Context;
use hubbub_bus::admin_reset::{Ticket, folder};
use hubbub_client::{Client, Credentials, NodeUrl, NodeUrls, local, login};
use hubbub_model::Error;
use hubbub_model::ops::Revoked;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::Format;
use crate::serve::{self, CLUSTER_SECRET};
use crate::terminal::{self, commas};

#[derive(clap::Args)]
#[command(after_help = "\
It needs no token. For a cluster, set HUBBUB_CLUSTER_SECRET. For a lone node, running or stopped,
run it where the node's data folder is.

Examples:
  hubbub token reset-admin --data-dir /var/lib/hubbub/node
  kubectl exec hubbub-0 -- hubbub token reset-admin
  HUBBUB_URL=https://bus.example HUBBUB_CLUSTER_SECRET=$(cat secret) hubbub token reset-admin")]
pub struct Arguments {
    /// The data folder of a node on this machine [default: hubbub in your data folder]
    #[arg(long, env = "HUBBUB_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
}

enum Way {
    Folder(PathBuf),
    Http(NodeUrls),
}

pub async fn run(Arguments { data_dir }: Arguments, format: Format) -> anyhow::Result<()> {
    let secret: Option<String> = local::variable(CLUSTER_SECRET)?;
    let has_secret = secret.is_some();
    let way = spawn_blocking(move || choose(data_dir, has_secret)).await??;
    let (token, ticket) = spawn_blocking(move || Ticket::issue(secret.as_deref())).await?;
    let ended = match way {
        Way::Folder(folder) => {
            let token = token.clone();
            spawn_blocking(move || through_folder(&folder, &ticket, &token)).await??
        }
        Way::Http(nodes) => {
            let client = Client::new(Credentials { nodes, token: ticket.text().parse()? })?;
            Some(client.reset_admin().await?)
        }
    };
    terminal::note(match &ended {
        Some(Revoked { revoked }) if revoked.is_empty() => {
            "This is the only admin token.".to_owned()
        }
        Some(ended) => format!("This is the only admin token. Revoked {}.", commas(&ended.revoked)),
        None => {
            "The node is stopped. From its next start, this is the only admin token.".to_owned()
        }
    });
    terminal::note(
        "If the old one had leaked, look in `hubbub token list` for tokens that it made.",
    );
    let revoked = ended.map(|ended| ended.revoked).unwrap_or_default();
    format.print(&json!({"token": token, "revoked": revoked}), || token.clone())
}

/// A folder that nobody named is used only if nothing points to other nodes.
fn choose(data_dir: Option<PathBuf>, has_secret: bool) -> hubbub_model::Result<Way> {
    if let Some(named) = data_dir.as_ref().filter(|it| folder::takes_tickets(it)) {
        return Ok(Way::Folder(named.clone()));
    }
    // One that was typed says which cluster is meant, so no other may be reset in its place.
    let of_environment: Option<PathBuf> = local::variable("HUBBUB_DATA_DIR")?;
    if let Some(typed) = data_dir.as_ref().filter(|_| has_secret && data_dir != of_environment) {
        return Err(Error::invalid_argument(format!(
            "{} is not the folder of a running node, or of a lone one. Correct --data-dir, or \
             leave it out to ask the nodes of HUBBUB_URL.",
            typed.display()
        )));
    }
    let nodes: Option<NodeUrls> = match local::variable("HUBBUB_URL")? {
        None => {
            login::file().ok().map(|it| login::read(&it)).transpose()?.flatten().map(|it| it.nodes)
        }
        named => named,
    };
    if has_secret {
        let listen: Option<SocketAddr> = local::variable("HUBBUB_LISTEN").unwrap_or_default();
        return Ok(Way::Http(nodes.or(listen.map(NodeUrls::from)).unwrap_or_default()));
    }
    let folder = serve::data_dir(data_dir.as_ref())?;
    let why = match nodes.filter(|nodes| !nodes.iter().all(NodeUrl::is_loopback)) {
        Some(nodes) if data_dir.is_none() => format!("{nodes} is not on this machine"),
        _ if folder::takes_tickets(&folder) => return Ok(Way::Folder(folder)),
        _ => format!("{} is not the folder of a lone node that you can read", folder.display()),
    };
    Err(Error::unauthenticated(format!(
        "Nothing proves your right to this: {why}. Set {CLUSTER_SECRET}, or name a lone node's \
         folder with --data-dir."
    )))
}

fn through_folder(folder: &Path, ticket: &Ticket, token: &str) -> anyhow::Result<Option<Revoked>> {
    let answer = folder::hand_in(folder, ticket);
    let ended =
        answer.with_context(|| format!("Cannot write in {}", folder.display()))?.transpose()?;
    // Commands on this machine read the token there. It must be printed even if this fails.
    let file = local::admin_token_file(folder);
    if file.exists()
        && let Err(error) = std::fs::write(&file, format!("{token}\n"))
    {
        terminal::note(format!("{} still holds the old token: {error}.", file.display()));
    }
    Ok(ended)
}

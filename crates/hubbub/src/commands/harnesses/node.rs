//! `hubbub start` and `hubbub stop`.

use hubbub_client::setup::Setup;
use hubbub_harness::access;
use hubbub_harness::local_node::{self, LocalNode};
use hubbub_model::Error;

use crate::terminal;

async fn chosen() -> hubbub_model::Result<Option<LocalNode>> {
    Ok(access::read(&Setup::file()?).await?.as_ref().and_then(LocalNode::of))
}

pub async fn start() -> anyhow::Result<()> {
    let node = chosen().await?.ok_or_else(|| {
        Error::not_found(
            "No local node is chosen. `hubbub mcp add all` chooses one when it knows no URL, and \
             `hubbub serve` runs one in the foreground.",
        )
    })?;
    node.start().await?;
    terminal::note(format!("The local node runs at {}.", node.url));
    Ok(())
}

pub async fn stop() -> anyhow::Result<()> {
    if tokio::task::spawn_blocking(local_node::stop).await?? {
        terminal::note("Stopped the local node. A harness that needs it starts it again.");
    } else if let Some(node) = chosen().await?
        && node.is_listening().await
    {
        let by_hand = format!("The node at {} was started by hand. Stop it there.", node.url);
        return Err(Error::conflict(by_hand).into());
    } else {
        terminal::note("No local node runs in the background.");
    }
    Ok(())
}

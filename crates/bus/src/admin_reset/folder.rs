//! A ticket's way through a node's data folder. It needs no URL, host name or certificate, and a
//! lone node that is stopped takes it at its next start.

use std::io;
use std::path::Path;
use std::time::Duration;

use hubbub_cluster::DataDir;
use hubbub_model::ops::Revoked;
use hubbub_model::{Code, Error, Result};
use hubbub_store::{codec, write_durably};
use tokio::time::sleep;

use super::Ticket;
use crate::node::Node;

const TICKET_FILE: &str = "reset.ticket";
const ANSWER_FILE: &str = "reset.answer";
const NODE_POLL: Duration = Duration::from_millis(500);
const ANSWER_POLL: Duration = Duration::from_millis(25);
const ANSWER_POLLS_MAX: u32 = 1200;

/// Whether a ticket that is left in this folder will be taken. Blocks.
pub fn takes_tickets(folder: &Path) -> bool {
    DataDir::is_in_use(folder) || DataDir::holds_lone_node(folder)
}

/// Leaves the ticket, and waits for the answer. `None` if the node is stopped. Blocks.
pub fn hand_in(folder: &Path, ticket: &Ticket) -> io::Result<Option<Result<Revoked>>> {
    let (file, text) = (folder.join(TICKET_FILE), ticket.text());
    write_durably(folder, TICKET_FILE, text.as_bytes())?;
    // It holds no secret, and the node must be able to read one that root has left.
    #[cfg(unix)]
    let _ = std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o644));
    if !DataDir::is_in_use(folder) {
        return Ok(None);
    }
    for _ in 0..ANSWER_POLLS_MAX {
        let bytes = std::fs::read(folder.join(ANSWER_FILE)).unwrap_or_default();
        if let Ok((answered, outcome)) = codec::decode::<(String, Result<Revoked>)>(&bytes)
            && answered == text
        {
            let _ = std::fs::remove_file(folder.join(ANSWER_FILE));
            return Ok(Some(outcome));
        }
        std::thread::sleep(ANSWER_POLL);
    }
    let _ = std::fs::remove_file(file);
    Ok(Some(Err(Error::outcome_unknown(
        "The node has not answered. Run this again once most of the cluster's nodes are up.",
    ))))
}

/// Never returns.
pub(crate) async fn watch(node: &Node, folder: &Path) {
    loop {
        sleep(NODE_POLL).await;
        take(node, folder).await;
    }
}

/// Serves the ticket in the folder, if there is one. During an outage it stays for the next time.
pub(crate) async fn take(node: &Node, folder: &Path) {
    let Ok(text) = tokio::fs::read_to_string(folder.join(TICKET_FILE)).await else { return };
    let serve = async {
        let ticket = Ticket::parse(text.as_bytes())?;
        if !node.warden.is_lone {
            node.warden.check(&ticket).await?;
        }
        node.reset_admin(ticket).await
    };
    let outcome = match serve.await {
        Err(Error { code: Code::Unavailable | Code::OutcomeUnknown, .. }) => return,
        outcome => outcome.inspect_err(|error| tracing::warn!(%error, "refused an admin reset")),
    };
    let _ = tokio::fs::remove_file(folder.join(TICKET_FILE)).await;
    let _ = tokio::fs::write(folder.join(ANSWER_FILE), codec::encode(&(text, outcome))).await;
}

//! The stdio front end: MCP on stdin and stdout, with each tool call passed on to a node.
//!
//! It does for a model what a model does unreliably. It remembers who each conversation joined as
//! (`roster`), carries the cursor (`delivery`), and keeps its agents online (`agent`).

mod agent;
mod conversation;
mod delivery;
mod front;
mod link;
mod roster;
mod streams;

use std::io;

use hubbub_client::{Credentials, local};
use hubbub_server::mcp::Dispatcher;
use tokio_util::sync::CancellationToken;

use self::front::Front;
use self::link::Link;
use crate::access;

/// `hubbub stdio`: serves with the access that agents have on this machine.
pub async fn run() -> io::Result<()> {
    // A local node gets under way while the harness does.
    tokio::spawn(access::find());
    access::greet_bridge().await;
    let runtime = tokio::runtime::Handle::current();
    serve(move || runtime.block_on(access::find())).await
}

/// Serves until stdin ends. `credentials` is asked at the first call, and again after a refusal, so
/// a login made later takes effect without a restart.
///
/// Run it on a current-thread runtime, where calls and cancellations start in the order of their
/// lines.
pub async fn serve(
    credentials: impl Fn() -> hubbub_model::Result<Credentials> + Send + Sync + 'static,
) -> io::Result<()> {
    let toolsets = local::variable("HUBBUB_TOOLS").map_err(io::Error::other)?.unwrap_or_default();
    let input_ended = CancellationToken::new();
    let streams = (streams::input(input_ended.clone())?, streams::output()?);
    let front = Front::new(Link::new(credentials, access::bridge_process()), toolsets, input_ended);
    // No handshake is demanded: a request that names no version is served too, as over HTTP.
    let service = rmcp::service::serve_directly(Dispatcher::new(front.clone()), streams, None);
    service.waiting().await?;
    front.finish().await;
    Ok(())
}

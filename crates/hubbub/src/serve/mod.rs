//! `hubbub serve`: one node, from its first log line to a clean stop.

mod keeper;
mod model;
mod settings;
mod tls;
mod values;
mod variables;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::anyhow;
use hubbub_client::{Credentials, NodeUrls, Token, local};
use hubbub_model::Error;
use tokio::net::TcpListener;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

pub use self::settings::{ADMIN_TOKEN, CLUSTER_SECRET, Settings, data_dir};
use crate::terminal::{self, shell_word};
use crate::{logging, signals};

/// How long `--stdio` leaves a harness's first request unread while the node gets ready.
const STDIO_START_WAIT: Duration = Duration::from_secs(5);
/// Open files that clients cannot take from the log, the store and the other nodes.
const FILES_RESERVED: u64 = 1024;

pub async fn run(settings: Settings) -> anyhow::Result<()> {
    let stop_requested = signals::stop_requested()?;
    variables::check_names()?;
    let options = settings.bus_options()?;
    let data_dir = options.data_dir.clone();
    let mut http_options = settings.http_options().await?;
    http_options.connections_max = connections_allowed(http_options.connections_max)?;
    let listener = bind(settings.listen, "--listen (HUBBUB_LISTEN)").await?;
    let address = listener.local_addr()?;
    let url = if http_options.tls.is_some() { NodeUrls::secure(address) } else { address.into() };

    let (stop, ready) = (CancellationToken::new(), SetOnce::new());
    if let Some(address) = settings.metrics_listen {
        let listener = bind(address, "--metrics-listen (HUBBUB_METRICS_LISTEN)").await?;
        tracing::info!("metrics are at http://{}/metrics", listener.local_addr()?);
        let telemetry = options.telemetry.clone();
        tokio::spawn(hubbub_server::serve_metrics(listener, telemetry, stop.clone()));
    }
    let in_service = async {
        if settings.stdio {
            let _ = tokio::time::timeout(STDIO_START_WAIT, ready.wait()).await;
            return serve_stdio(url, data_dir).await;
        }
        ready.wait().await;
        if logging::is_json() {
            tracing::info!("hubbub is ready at {url}");
        } else {
            terminal::note(format!("hubbub is ready at {url}\n\n{}", next_steps(&url, &data_dir)));
        }
        std::future::pending().await
    };
    let mut node =
        pin!(keeper::run(listener, options, http_options, settings.stop_wait, &ready, &stop));
    let outcome = tokio::select! {
        () = stop_requested => Ok(()),
        outcome = in_service => outcome,
        failed = &mut node => return failed,
    };
    tracing::info!("stopping");
    stop.cancel();
    node.await.and(outcome)
}

async fn bind(address: SocketAddr, setting: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        anyhow!(
            "Cannot listen on {address}: {error}. If a node runs there, use it; else choose \
             another address with {setting}."
        )
    })
}

/// Raises the limit on open files for `wanted` connections, and tells how many it has room for.
fn connections_allowed(wanted: usize) -> std::io::Result<usize> {
    let files = rlimit::increase_nofile_limit(wanted as u64 + FILES_RESERVED)?;
    let room = files.saturating_sub(FILES_RESERVED).max(files / 2);
    let allowed = wanted.min(usize::try_from(room).unwrap_or(usize::MAX));
    if allowed < wanted {
        tracing::warn!("the limit of {files} open files leaves room for {allowed} connections");
    }
    Ok(allowed)
}

/// The front end gets a thread of its own, where it starts calls in the order that they came.
async fn serve_stdio(nodes: NodeUrls, data_dir: PathBuf) -> anyhow::Result<()> {
    let credentials = move || {
        let token = local::variable("HUBBUB_TOKEN")?.map_or_else(|| admin_token(&data_dir), Ok)?;
        Ok(Credentials { nodes: nodes.clone(), token })
    };
    tokio::task::spawn_blocking(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(hubbub_harness::stdio::serve(credentials));
        runtime.shutdown_background();
        Ok(outcome?)
    })
    .await?
}

/// The admin token of a node that this process, or a child of it, runs in `data_dir`.
pub fn admin_token(data_dir: &Path) -> hubbub_model::Result<Token> {
    let minted = local::read_token(&local::admin_token_file(data_dir))?;
    minted.or(local::variable(ADMIN_TOKEN)?).ok_or_else(|| {
        Error::unauthenticated(format!(
            "The node has minted no admin token. Wait until it is ready, or set HUBBUB_TOKEN or \
             {ADMIN_TOKEN}."
        ))
    })
}

/// What a person does with nodes that are ready. The token itself is never printed.
pub fn next_steps(nodes: &NodeUrls, data_dir: &Path) -> String {
    let token_file = local::admin_token_file(data_dir);
    let found_unaided = *nodes == NodeUrls::default()
        && std::env::var_os("HUBBUB_DATA_DIR").is_none()
        && local::data_dir().is_ok_and(|default| default == data_dir)
        && hubbub_client::login::file().is_ok_and(|login| !login.exists());
    let mut steps = Vec::new();
    if token_file.exists() {
        steps.push(("Admin token", token_file.display().to_string()));
        if !found_unaided {
            steps.push(("Log in", format!("hubbub login {nodes} < {}", shell_word(&token_file))));
        }
    } else {
        steps.push((
            "Admin token",
            format!("the {ADMIN_TOKEN} of the first start, the backup's, or the last reset's"),
        ));
        steps.push(("Log in", format!("hubbub login {nodes}")));
    }
    let mcp_urls: Vec<_> = nodes.iter().map(|node| format!("{node}/mcp")).collect();
    steps.extend([
        ("Say something", "hubbub send hello && hubbub tail".to_owned()),
        ("Add agents", "hubbub mcp add all".to_owned()),
        ("", "(any harness can start `hubbub stdio` as an MCP server)".to_owned()),
        ("MCP over HTTP", mcp_urls.join(" or ")),
        ("", "(with the header Authorization: Bearer TOKEN)".to_owned()),
    ]);
    steps.iter().map(|(step, how)| format!("  {step:15}{how}\n")).collect()
}

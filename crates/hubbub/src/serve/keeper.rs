//! Keeps a node running with no supervisor. A node that finds damage stops, and its next start
//! mends the damage, so that start happens here.

use std::io;
use std::time::{Duration, Instant};

use anyhow::bail;
use hubbub_bus::{Bus, Options, StartError};
use hubbub_model::Error;
use hubbub_server::HttpOptions;
use tokio::net::TcpListener;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

/// This many runs in a row that fail this soon show that a new start does not help.
const SHORT_RUNS_MAX: u32 = 5;
const SHORT_RUN: Duration = Duration::from_secs(10);
const SLOW_START: Duration = Duration::from_secs(2);
const FULL_DISK_PAUSE: Duration = Duration::from_secs(2);

/// Serves until `stop` is cancelled. `ready` is set when the node can first serve.
pub async fn run(
    mut listener: TcpListener,
    options: Options,
    http: HttpOptions,
    stop_wait: Duration,
    ready: &SetOnce<()>,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let (address, mut short_runs) = (listener.local_addr()?, 0);
    loop {
        let (socket, started) = (listener.into_std()?, CancellationToken::new());
        listener = TcpListener::from_std(socket.try_clone()?)?;
        let stand_in = stand_in(TcpListener::from_std(socket)?, http.clone(), started.clone());
        let starting = async {
            let _tell = started.drop_guard();
            start(&options, stop).await
        };
        let (Some(bus), _) = tokio::try_join!(starting, stand_in)? else { break };
        let scheme = if http.tls.is_some() { "https" } else { "http" };
        tracing::info!("node {} is listening on {scheme}://{address}", bus.node_name());
        let (began, stop_http) = (Instant::now(), CancellationToken::new());
        let server = tokio::spawn(hubbub_server::serve(
            listener,
            bus.clone(),
            http.clone(),
            stop_http.clone(),
        ));
        let until_failure = async {
            tokio::select! {
                () = bus.ready() => drop(ready.set(())),
                _ = bus.failed() => {}
            }
            bus.failed().await
        };
        let failure = stop.run_until_cancelled(until_failure).await;

        if failure.is_none() {
            bus.wait_until_spared(stop_wait).await;
        }
        bus.drain().await;
        stop_http.cancel();
        let served = server.await;
        bus.shutdown().await;
        served??;

        let Some(failure) = failure else { break };
        short_runs = if began.elapsed() < SHORT_RUN { short_runs + 1 } else { 0 };
        if short_runs == SHORT_RUNS_MAX {
            bail!(failure);
        }
        tracing::error!("starting again, because {failure}");
        listener = TcpListener::bind(address).await?;
    }
    Ok(())
}

async fn stand_in(
    listener: TcpListener,
    http: HttpOptions,
    started: CancellationToken,
) -> anyhow::Result<()> {
    // Through a usual start, callers just wait in the backlog.
    started.run_until_cancelled(tokio::time::sleep(SLOW_START)).await;
    let why = Error::unavailable(
        "This node is checking its files, or waiting for room on its disk. Retry.",
    );
    Ok(hubbub_server::serve_unready(listener, why, http, started).await?)
}

/// Waits for as long as the disk is too full to start on. `None` if stopped meanwhile.
async fn start(options: &Options, stop: &CancellationToken) -> anyhow::Result<Option<Bus>> {
    while !stop.is_cancelled() {
        match Bus::start(options.clone()).await {
            Err(StartError::Storage { path, cause })
                if cause.kind() == io::ErrorKind::StorageFull =>
            {
                tracing::error!("waiting for room on the disk of {}", path.display());
                stop.run_until_cancelled(tokio::time::sleep(FULL_DISK_PAUSE)).await;
            }
            Err(error @ StartError::Storage { .. }) => {
                bail!("--data-dir (HUBBUB_DATA_DIR): {error}")
            }
            started => return Ok(Some(started?)),
        }
    }
    Ok(None)
}

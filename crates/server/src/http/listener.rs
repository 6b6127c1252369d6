//! Accepts connections, bounds their number and their life, and ends them gently.

use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hubbub_bus::Bus;
use hubbub_model::Error;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower::Service;

use super::reply::Refusal;
use super::{HttpOptions, router};

/// The most that a connection buffers, and so the most that a request's headers may hold.
const BUFFER_BYTES_MAX: usize = 64 << 10;
/// Past the limit, this many connections at a time are told why. Any more are just closed.
const TURNED_AWAY_MAX: usize = 64;
const LINGER: Duration = Duration::from_secs(2);
/// Longer than the bus takes to give up on a write.
const STOP_WAIT: Duration = Duration::from_secs(6);

/// Serves HTTP/1.1 until `stop` is cancelled, then finishes the requests that have begun.
/// Call [`Bus::drain`] first, which ends those that wait for rows.
pub async fn serve(
    mut listener: TcpListener,
    bus: Bus,
    options: HttpOptions,
    stop: CancellationToken,
) -> io::Result<()> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(options.read_timeout)
        .max_buf_size(BUFFER_BYTES_MAX)
        // Copying a small reply beside its headers is cheaper than a vectored write.
        .writev(false);
    let mut once = http.clone();
    once.keep_alive(false).header_read_timeout(LINGER);
    let (routes, full) = (router(bus, &options), full(options.connections_max));

    let (mut served, mut turned_away) = (JoinSet::new(), JoinSet::new());
    // axum's `accept` pauses and retries after an error, such as running out of files.
    while let Some((stream, _)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        for tasks in [&mut served, &mut turned_away] {
            while tasks.try_join_next().is_some() {}
        }
        // Each has its own token, so that polling one takes no lock that others want.
        let stop = stop.child_token();
        if served.len() < options.connections_max {
            served.spawn(converse(stream, http.clone(), routes.clone(), stop));
        } else if turned_away.len() < TURNED_AWAY_MAX {
            turned_away.spawn(converse(stream, once.clone(), full.clone(), stop));
        }
    }
    drop(listener);
    let _ = timeout(STOP_WAIT, async { while served.join_next().await.is_some() {} }).await;
    Ok(())
}

fn full(connections_max: usize) -> Router {
    let error = Error::unavailable(format!(
        "The node has its limit of {connections_max} connections. Retry, or use another node."
    ));
    Router::new().fallback(async move || Refusal::from(error))
}

/// When the client hangs up, hyper drops the call in flight, which cancels its wait.
async fn converse(
    mut stream: TcpStream,
    http: http1::Builder,
    routes: Router,
    stop: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let ended = {
        let service = service_fn(|request| routes.clone().call(request));
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
        match stop.run_until_cancelled(&mut connection).await {
            Some(ended) => ended,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    if let Err(error) = ended {
        return tracing::debug!(%error, "a connection ended");
    }
    // Closing on a body that was refused unread would reset the connection, and the client would
    // never see why.
    let mut nowhere = tokio::io::sink();
    stop.run_until_cancelled(timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere))).await;
}

//! Accepts connections, bounds their number and their life, and ends them gently.

use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use axum::serve::Listener;
use futures::TryFutureExt;
use futures::future::BoxFuture;
use http::header::CONNECTION;
use http::{HeaderValue, Request};
use hubbub_bus::Bus;
use hubbub_model::Error;
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tower::Service as _;

use super::reply::Refusal;
use super::request::SCHEME_HEADER;
use super::{HttpOptions, Tls, health, router};

/// The first byte of every TLS connection.
const TLS_HANDSHAKE: u8 = 22;
const HEADER_BYTES_MAX: usize = 64 << 10;
/// A body that may not have arrived with its headers.
const LARGE_BYTES: u64 = 4 << 10;
/// Past the limit, this many connections at a time are told why. Any more are just closed.
const TURNED_AWAY_MAX: usize = 64;
const TURNED_AWAY_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer than the bus takes to give up on a write.
const STOP_WAIT: Duration = Duration::from_secs(6);

/// Serves HTTP/1.1 until `stop` is cancelled, then finishes the requests that have begun.
/// Call [`Bus::drain`] first, which ends those that wait for rows.
pub async fn serve(
    listener: TcpListener,
    bus: Bus,
    options: HttpOptions,
    stop: CancellationToken,
) -> io::Result<()> {
    serve_routes(listener, router(bus, &options), options, stop).await
}

/// Stands in for a node that is slow to start: `/healthz` answers, and all else is `unavailable`.
pub async fn serve_unready(
    listener: TcpListener,
    why: Error,
    options: HttpOptions,
    stop: CancellationToken,
) -> io::Result<()> {
    let routes = refusing(why).route("/healthz", get(health));
    serve_routes(listener, routes, options, stop).await
}

/// Boxed, so that the server is compiled here, with this crate's settings, and not by its caller.
pub(super) fn serve_routes(
    listener: TcpListener,
    routes: Router,
    options: HttpOptions,
    stop: CancellationToken,
) -> BoxFuture<'static, io::Result<()>> {
    Box::pin(accept(listener, routes, options, stop))
}

async fn accept(
    mut listener: TcpListener,
    routes: Router,
    options: HttpOptions,
    stop: CancellationToken,
) -> io::Result<()> {
    let service = Service::new(routes, options.read_timeout, options.tls.clone());
    let mut refusal =
        Service::new(full(options.connections_max), TURNED_AWAY_TIMEOUT, options.tls.clone());
    refusal.http.keep_alive(false);
    let _reloading = options
        .tls
        .map(|tls| AbortOnDropHandle::new(tokio::spawn(async move { tls.follow_files().await })));

    let (mut served, mut turned_away) = (JoinSet::new(), JoinSet::new());
    // axum's `accept` pauses and retries after an error, such as running out of files.
    while let Some((stream, _)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        for tasks in [&mut served, &mut turned_away] {
            while tasks.try_join_next().is_some() {}
        }
        // Each has its own token, so that polling one takes no lock that others want.
        let stop = stop.child_token();
        if served.len() < options.connections_max {
            served.spawn(service.clone().converse(stream, stop));
        } else if turned_away.len() < TURNED_AWAY_MAX {
            turned_away.spawn(refusal.clone().converse(stream, stop));
        }
    }
    drop(listener);
    let _ = timeout(STOP_WAIT, async { while served.join_next().await.is_some() {} }).await;
    Ok(())
}

fn full(connections_max: usize) -> Router {
    refusing(Error::unavailable(format!(
        "The node has its limit of {connections_max} connections. Retry, or use another node."
    )))
}

fn refusing(error: Error) -> Router {
    Router::new().fallback(async move || Refusal::from(error))
}

#[derive(Clone)]
struct Service {
    routes: Router,
    http: http1::Builder,
    /// How long a client may keep the node waiting.
    patience: Duration,
    tls: Option<Tls>,
}

impl Service {
    fn new(routes: Router, patience: Duration, tls: Option<Tls>) -> Self {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(patience)
            .max_header_size(HEADER_BYTES_MAX)
            .max_buf_size(2 * HEADER_BYTES_MAX)
            // Most replies are small, so they are copied beside their headers into one write.
            .writev(false);
        Self { routes, http, patience, tls }
    }

    async fn converse(mut self, stream: TcpStream, stop: CancellationToken) {
        let _ = stream.set_nodelay(true);
        // hyper has no time limit for a client that stops reading its reply.
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(self.patience));
        let Some(tls) = self.tls.as_ref().map(Tls::acceptor) else {
            return self.exchange(stream, stop).await;
        };
        let (mut first, deadline) = ([0], Instant::now() + self.patience);
        let peeked = stop.run_until_cancelled(timeout_at(deadline, stream.peek(&mut first))).await;
        if !matches!(peeked, Some(Ok(Ok(1)))) {
            return;
        }
        if first != [TLS_HANDSHAKE] {
            self.routes = refusing(Error::invalid_argument("This port speaks TLS. Use https://."));
            self.http.keep_alive(false);
            return self.exchange(stream, stop).await;
        }
        // Boxed, so that a plain connection does not carry room for a session.
        let handshake = Box::pin(timeout_at(deadline, tls.accept(stream)));
        match stop.run_until_cancelled(handshake).await.map(|it| it?.map(Box::new)) {
            Some(Ok(stream)) => self.exchange(stream, stop).await,
            Some(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
            None => {}
        }
    }

    /// When the client hangs up, hyper drops the call in flight, which cancels its wait.
    async fn exchange(
        self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        stop: CancellationToken,
    ) {
        let ended = {
            let service = service_fn(|mut request: Request<Incoming>| {
                // To the routes, this listener is one more proxy that ends TLS.
                if self.tls.is_some() {
                    request.headers_mut().insert(SCHEME_HEADER, HeaderValue::from_static("https"));
                }
                let is_large = request.size_hint().upper().is_none_or(|bytes| bytes > LARGE_BYTES);
                self.routes.clone().call(request).map_ok(move |mut response| {
                    // It may have been refused unread, and then the client must not reuse the
                    // connection.
                    if is_large && !response.status().is_success() {
                        response
                            .headers_mut()
                            .insert(CONNECTION, HeaderValue::from_static("close"));
                    }
                    response
                })
            });
            let mut connection =
                pin!(self.http.serve_connection(TokioIo::new(&mut stream), service));
            match stop.run_until_cancelled(&mut connection).await {
                Some(ended) => ended,
                None => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            }
        };
        if let Err(error) = ended {
            tracing::debug!(%error, "a connection ended");
            if !error.is_parse() {
                return;
            }
        }
        // Closing on a request that was refused unread would reset the connection, and the client
        // would never see why.
        let mut nowhere = tokio::io::sink();
        let rest = tokio::io::copy(&mut stream, &mut nowhere);
        stop.run_until_cancelled(timeout(self.patience, rest)).await;
    }
}

//! `GET /metrics`. No metric names a project, a room or an agent, so any token may read them all.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use hubbub_model::{Connection, Error};
use hubbub_telemetry::Telemetry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::listener::serve_routes;
use super::reply::Refusal;
use super::rest::Answer;
use super::{HttpOptions, Shared};

const SCRAPERS_MAX: usize = 64;

pub async fn for_any_token(State(shared): State<Arc<Shared>>, head: Parts) -> Answer {
    shared.bus.authenticate(shared.token(&head)?, Connection::default()).await?;
    scrape(shared.bus.telemetry()).await
}

/// Serves `/metrics` alone, with no token and no TLS, until `stop` is cancelled.
pub async fn serve_metrics(
    listener: TcpListener,
    telemetry: Telemetry,
    stop: CancellationToken,
) -> io::Result<()> {
    let routes = Router::new()
        .route("/metrics", get(async move || scrape(&telemetry).await))
        .fallback(async || Refusal::from(Error::not_found("This port serves only /metrics.")));
    let options = HttpOptions { connections_max: SCRAPERS_MAX, ..HttpOptions::default() };
    serve_routes(listener, routes, options, stop).await
}

async fn scrape(telemetry: &Telemetry) -> Answer {
    let unreadable = |error| Error::unavailable(format!("Cannot read the metrics: {error}."));
    let text = telemetry.scrape().await.map_err(unreadable)?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}

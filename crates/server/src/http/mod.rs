//! The HTTP server. A request is accepted (`listener`), checked for where it came from (`hosts`)
//! and who sent it (`request`), read (`body`), and only then parsed, by `mcp` or `rest`.

mod body;
mod catalog;
mod events;
mod files;
mod hosts;
mod listener;
mod mcp;
mod metrics;
mod openapi;
mod pages;
mod reply;
mod request;
mod rest;
mod session;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use http::StatusCode;
use hubbub_bus::Bus;
use hubbub_model::Error;

use self::body::BodyReader;
use self::hosts::Hosts;
pub use self::listener::{serve, serve_unready};
pub use self::metrics::serve_metrics;
use self::reply::Refusal;
pub use self::tls::Tls;

#[derive(Debug, Clone)]
pub struct HttpOptions {
    /// The names by which clients reach the node, besides `localhost` and IP addresses. `*` is any.
    pub allowed_hosts: Vec<String>,
    pub connections_max: usize,
    /// How long a connection may take over its next request's headers, and then over the body.
    pub read_timeout: Duration,
    /// Without it, the port speaks plain HTTP.
    pub tls: Option<Tls>,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            allowed_hosts: Vec::new(),
            connections_max: 16_384,
            read_timeout: Duration::from_secs(30),
            tls: None,
        }
    }
}

struct Shared {
    bus: Bus,
    hosts: Hosts,
    bodies: BodyReader,
}

/// The routes, for a program that has its own HTTP server. Bounding connections and cutting off
/// slow headers is then up to that server.
pub fn router(bus: Bus, options: &HttpOptions) -> Router {
    let bodies = BodyReader::new(bus.limits().request_bytes_max, options.read_timeout);
    let shared = Shared { bus, hosts: Hosts::new(&options.allowed_hosts), bodies };
    Router::new()
        .route("/mcp", post(mcp::answer))
        .route("/mcp/", post(mcp::answer))
        .route("/api/tools/{name}", post(rest::call_tool))
        .route("/api/messages", get(rest::check_messages).post(rest::send))
        .route("/api/hello", get(catalog::hello).post(catalog::hello))
        .route("/api/skills", get(catalog::skills))
        .route("/api/events", get(events::stream))
        .route("/api/files/{id}", get(files::download).put(files::upload))
        .route("/api/openapi.json", get(openapi::serve))
        .route("/api/backup", get(rest::backup))
        .route("/metrics", get(metrics::for_any_token))
        .route("/api/admin-token", put(rest::reset_admin))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/readyz/caught-up", get(readiness_once_caught_up))
        .merge(pages::routes())
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_route)
        .with_state(Arc::new(shared))
}

async fn health() -> &'static str {
    "ok\n"
}

async fn readiness(State(shared): State<Arc<Shared>>) -> Response {
    verdict(shared.bus.readiness())
}

async fn readiness_once_caught_up(State(shared): State<Arc<Shared>>) -> Response {
    verdict(shared.bus.readiness_once_caught_up().await)
}

fn verdict(readiness: Result<(), String>) -> Response {
    match readiness {
        Ok(()) => "ok\n".into_response(),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")).into_response(),
    }
}

async fn wrong_method() -> (StatusCode, Refusal) {
    let advice = "This route does not take that method. The Allow header names those it does.";
    (StatusCode::METHOD_NOT_ALLOWED, Error::invalid_argument(advice).into())
}

async fn no_route() -> Refusal {
    Error::not_found("There is no such route. MCP is at /mcp, and REST at /api/tools/NAME.").into()
}

//! The pages for people. The log and the sign-in are written here. The dashboard is the scripts in
//! `crates/server/web`, which call the same REST routes as any other client.

mod assets;
mod dashboard;
mod frame;
mod log;
mod log_table;
mod sign_in;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use super::Shared;

pub fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/", get(dashboard::page))
        .route("/join-prompt", get(dashboard::join_prompt))
        .route("/log", get(log::page))
        .route("/sign-in", get(sign_in::by_link).post(sign_in::by_token))
        .route("/sign-out", post(sign_in::end))
        .route("/assets/{version}/{*path}", get(assets::serve))
}

//! `GET /`: the frame that the dashboard's scripts fill.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use hubbub_model::ops::{Common, ProjectList, Whoami};
use hubbub_model::{Name, Result};
use maud::html;
use serde_json::json;

use super::{assets, frame};
use crate::http::rest::{self, Answer};
use crate::http::{Shared, request};

pub async fn page(State(shared): State<Arc<Shared>>, head: Parts) -> Response {
    frame::or_refusal(&head, shell(&shared, &head).await)
}

async fn shell(shared: &Shared, head: &Parts) -> Result<Response> {
    // The rest of the query is for the scripts.
    let caller = rest::authenticate(shared, head, |_, _| Ok(())).await?;
    let identity = shared.bus.call(&caller, Common::default(), Whoami::default()).await?;
    let all = ProjectList { limit: Some(shared.bus.limits().page_rows_max), cursor: None };
    let reached = shared.bus.call(&caller, Common::default(), all).await?.projects;
    let projects: Vec<Name> = reached.into_iter().map(|it| it.project).collect();
    let viewer = json!({
        "account": identity.account,
        "scopes": identity.scopes,
        "projects": projects,
        "pageRowsMax": shared.bus.limits().page_rows_max,
    });
    let scripts = html! {
        // Without these, each level of imports would cost a round trip.
        @for module in assets::modules() { link rel="modulepreload" href=(assets::url(module)); }
        script type="module" src=(assets::url("app/main.js")) {}
    };
    let body = html! {
        body data-viewer=(viewer) {
            noscript {
                p.problem {
                    "The dashboard needs JavaScript. " a href="/log" { "The log" } " does not."
                }
            }
        }
    };
    Ok(frame::page("hubbub", scripts, body))
}

/// The text of `hubbub prompt`.
pub async fn join_prompt(State(shared): State<Arc<Shared>>, head: Parts) -> Answer {
    let mut room = None;
    let mut parameter = |name: &str, value: &str| match name {
        "room" => request::set(&mut room, name, value),
        _ => Err(request::unknown(name, "`project`, `agent` and `room`")),
    };
    let named = request::defaults(&head, &mut parameter)?;
    rest::authenticate(&shared, &head, |_, _| Ok(())).await?;
    let (room, agent) = (room.unwrap_or(Name::MAIN), named.agent.map(|agent| agent.name));
    Ok(hubbub_model::join_prompt(named.project.as_ref(), &room, agent.as_ref()).into_response())
}

//! `/sign-in` and `/sign-out`. Both work without JavaScript.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::header::{CACHE_CONTROL, SET_COOKIE};
use http::request::Parts;
use hubbub_model::{Code, Error, Result};
use maud::html;

use super::frame;
use crate::http::{Shared, reply, request};

pub fn form(next: &str, problem: Option<&Error>) -> Response {
    let content = html! {
        @if let Some(problem) = problem { (frame::problem(problem)) }
        p { "Run this in a terminal:" }
        pre { code { "hubbub open" } }
        form.stack method="post" action="/sign-in" {
            input type="hidden" name="next" value=(next);
            label {
                "Or paste a token" input type="password" name="token" required autocomplete="off";
            }
            button.primary { "Sign in" }
        }
    };
    frame::card("Sign in", content)
}

pub async fn by_link(State(shared): State<Arc<Shared>>, head: Parts) -> Response {
    let query = head.uri.query().unwrap_or_default().as_bytes();
    let Some(code) = request::field(query, "code") else { return form(&next(query), None) };
    let session = async {
        shared.check_source(&head)?;
        shared.bus.redeem_link(&code).await
    };
    go_on(&shared, &head, &next(query), session.await.map(Some))
}

pub async fn by_token(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let answer = async {
        shared.check_source(&head)?;
        let (fields, _share) = shared.bodies.read(body).await?;
        let token = request::field(&fields, "token").unwrap_or_default();
        let session = shared.bus.begin_session(&token).await;
        Ok(go_on(&shared, &head, &next(&fields), session.map(Some)))
    };
    frame::or_refusal(&head, answer.await)
}

pub async fn end(State(shared): State<Arc<Shared>>, head: Parts) -> Response {
    let answer = async {
        shared.check_source(&head)?;
        if let Some(secret) = shared.session(&head)?
            && let Err(error) = shared.bus.end_session(secret).await
            && error.code != Code::Unauthenticated
        {
            return Err(error);
        }
        Ok(go_on(&shared, &head, "/sign-in", Ok(None)))
    };
    frame::or_refusal(&head, answer.await)
}

fn go_on(shared: &Shared, head: &Parts, next: &str, session: Result<Option<String>>) -> Response {
    match session {
        Ok(secret) => {
            let cookie = shared.set_cookie(head, secret.as_deref());
            ([(SET_COOKIE, &*cookie), (CACHE_CONTROL, "no-store")], Redirect::to(next))
                .into_response()
        }
        Err(error) => reply::refusing(error.code, form(next, Some(&error))),
    }
}

/// Only this node's own pages, so that a link cannot lead through the sign-in to another site.
fn next(fields: &[u8]) -> String {
    let is_own = |next: &String| {
        matches!(next.split('?').next(), Some("/" | "/log"))
            && next.bytes().all(|byte| byte.is_ascii_graphic())
    };
    request::field(fields, "next").filter(is_own).unwrap_or_else(|| "/".to_owned())
}

//! What every page has: its head, the headers that confine it, and the page for a refusal.

use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    X_DNS_PREFETCH_CONTROL,
};
use http::request::Parts;
use hubbub_model::{Code, Error, Result};
use maud::{DOCTYPE, Markup, html};

use super::{assets, sign_in};
use crate::http::reply;

/// Trusted types with no policy make the browser refuse to turn any string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub fn page(title: &str, more_head: Markup, body: Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="icon" href=(assets::url(assets::ICON));
                link rel="stylesheet" href=(assets::url(assets::STYLE));
                script src=(assets::url("theme.js")) {}
                (more_head)
            }
            (body)
        }
    };
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer` a form's `Origin` would be null.
        (REFERRER_POLICY, "same-origin"),
        (X_DNS_PREFETCH_CONTROL, "off"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, Html(document.into_string())).into_response()
}

pub fn brand() -> Markup {
    html! { a.brand href="/" { img src=(assets::url(assets::ICON)) alt=""; "hubbub" } }
}

/// A page that is one small card.
pub fn card(title: &str, content: Markup) -> Response {
    let body = html! { body.centered { main.card { (brand()) h1 { (title) } (content) } } };
    page(&format!("{title} · hubbub"), html! {}, body)
}

pub fn problem(error: &Error) -> Markup {
    html! { p.problem role="alert" { (error.message) } }
}

/// The page, or in its place one that says what is wrong.
pub fn or_refusal(request: &Parts, page: Result<Response>) -> Response {
    page.unwrap_or_else(|error| {
        if error.code == Code::Unauthenticated {
            let here = request.uri.path_and_query().map_or("/", |it| it.as_str());
            return reply::refusing(error.code, sign_in::form(here, None));
        }
        let status = StatusCode::from_u16(error.code.http_status()).unwrap_or_default();
        let content = html! { (problem(&error)) a.button href="/" { "Go to the dashboard" } };
        reply::refusing(error.code, card(status.canonical_reason().unwrap_or("Refused"), content))
    })
}

//! `GET /api/skills` and `/api/hello`: two tools in a form that suits `curl`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::IntoResponse;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, COOKIE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderValue, Method};
use hubbub_model::catalog::{ItemKind, ItemName};
use hubbub_model::ops::{Common, Hello, ItemInfo, More, Operation, SystemList, SystemRead};
use hubbub_model::{Error, arguments};
use serde::Serialize;
use serde_json::Value;

use super::rest::{self, Answer};
use super::{Shared, request};
use crate::table;

pub const SKILLS_PARAMETERS: [&str; 4] = ["name", "version", "limit", "cursor"];

#[derive(Serialize)]
struct Skills {
    skills: Vec<ItemInfo>,
    #[serde(flatten)]
    more: More,
}

pub async fn skills(State(shared): State<Arc<Shared>>, head: Parts) -> Answer {
    let (caller, mut query) = rest::from_query(&shared, &head).await?;
    if let Some(other) = query.keys().find(|name| !SKILLS_PARAMETERS.contains(&name.as_str())) {
        return Err(request::unknown(other, "`name` and `version`, or `limit` and `cursor`").into());
    }
    query.retain(|_, value| value != "");
    let Some(typed) = query.get("name").and_then(Value::as_str) else {
        let (_, list) = arguments::parse(&table::find(SystemList::NAME)?.input_schema, query)?;
        let list =
            SystemList { prefix: Some(format!("{}/", ItemKind::Skills)), verbose: true, ..list };
        let page = shared.bus.call(&caller, Common::default(), list).await?;
        let skills = Skills { skills: page.items.unwrap_or_default(), more: page.more };
        return Ok(axum::Json(skills).into_response());
    };
    let name = match typed.contains('/') {
        true => typed.parse()?,
        false => ItemName::new(ItemKind::Skills, &typed.parse()?),
    };
    if name.kind() != ItemKind::Skills {
        return Err(
            Error::not_found(format!("{name} is not a skill. system_read serves it.")).into()
        );
    }
    query["name"] = name.as_str().into();
    let (common, read) =
        arguments::parse::<SystemRead>(&table::find(SystemRead::NAME)?.input_schema, query)?;
    let item = shared.bus.call(&caller, common, read).await?;
    let headers =
        [(CONTENT_TYPE, "text/markdown; charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    let mut response = (headers, item.content.to_string()).into_response();
    response.headers_mut().insert("hubbub-version", item.info.version.into());
    if item.info.tombstone.is_some() {
        response.headers_mut().insert("hubbub-retired", HeaderValue::from_static("true"));
    }
    Ok(response)
}

pub async fn hello(State(shared): State<Arc<Shared>>, request: Request) -> Answer {
    if request.method() == Method::POST {
        return rest::post(&shared, Hello::NAME, request).await;
    }
    let mut head = request.into_parts().0;
    // This GET writes, and any link can make a browser send it.
    head.headers.remove(COOKIE);
    let (caller, arguments) = rest::from_query(&shared, &head).await?;
    let echo = rest::call(&shared, &caller, crate::table::find(Hello::NAME)?, arguments).await?;
    // An answer from a cache would prove nothing.
    Ok(([(CACHE_CONTROL, "no-store")], echo).into_response())
}

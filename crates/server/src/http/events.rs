//! `GET /api/events`: rows as server-sent events. It is `check_messages` in a loop, so a stream
//! shows exactly what that would, and ends with its token or its sign-in.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{StreamExt, stream};
use http::request::Parts;
use hubbub_bus::{Bus, Caller};
use hubbub_model::ops::{CheckMessages, Common, Operation, Page};
use hubbub_model::{Connection, Error, Result, Row, arguments};

use super::Shared;
use super::rest::{self, Answer};
use crate::mcp::error_text;
use crate::table;

pub const LAST_EVENT_ID: &str = "last-event-id";

struct Follower {
    bus: Bus,
    caller: Caller,
    session: Option<String>,
    next: CheckMessages,
}

pub async fn stream(State(shared): State<Arc<Shared>>, head: Parts) -> Answer {
    let (caller, arguments) = rest::from_query(&shared, &head).await?;
    let schema = &table::find(CheckMessages::NAME)?.input_schema;
    let (_, mut asked) = arguments::parse::<CheckMessages>(schema, arguments)?;
    if asked.seq.is_some() || asked.offset.is_some() {
        return Err(Error::invalid_argument(
            "A stream starts at `since`. For one row, use /api/messages.",
        )
        .into());
    }
    let resumed = head.headers.get(LAST_EVENT_ID).and_then(|it| it.to_str().ok());
    if let Some(id) = resumed.filter(|id| !id.trim().is_empty()) {
        (asked.cursor, asked.last) = (Some(id.to_owned()), None);
    }
    let is_from_now = asked.cursor.is_none() && asked.since.is_none() && asked.last.is_none();
    let limits = shared.bus.limits();
    let (limit, max_bytes) = (Some(limits.page_rows_max), Some(limits.page_bytes_max));
    let last = asked.last.or(is_from_now.then_some(1));
    let next = CheckMessages { last, limit, max_bytes, wait_ms: None, ..asked };
    let session = shared.acting_session(&head)?.map(str::to_owned);
    let mut follower = Follower { bus: shared.bus.clone(), caller, session, next };
    // Read before the status goes out, so that a wrong request gets its error.
    let mut page = follower.read().await?;
    if is_from_now {
        (page.messages, page.expired) = (Vec::new(), None);
    }
    // Gives a client that has seen no row yet a place to resume from.
    let start = page.messages.is_empty().then(|| Event::default().id(&page.next_cursor));
    let first = start.into_iter().chain(follower.events(page).await?).collect::<Vec<_>>();
    let later = stream::unfold(Some(follower), async |follower| {
        let mut follower = follower?;
        Some(match follower.wait().await {
            Ok(events) => (events, Some(follower)),
            Err(error) => (vec![Event::default().event("failure").data(error_text(&error))], None),
        })
    });
    let events = stream::iter([first]).chain(later).flat_map(stream::iter).map(Ok::<_, Infallible>);
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new()))
        .into_response())
}

impl Follower {
    async fn check(&self, request: CheckMessages) -> Result<Page> {
        self.bus.call(&self.caller, Common::default(), request).await
    }

    async fn read(&mut self) -> Result<Page> {
        let page = self.check(self.next.clone()).await?;
        (self.next.cursor, self.next.last) = (Some(page.next_cursor.clone()), None);
        self.next.wait_ms = Some(u64::MAX);
        Ok(page)
    }

    async fn wait(&mut self) -> Result<Vec<Event>> {
        if self.bus.is_stopping() {
            return Err(Error::unavailable("This node is stopping. Resume at another."));
        }
        let page = self.read().await?;
        if let Some(secret) = &self.session {
            self.bus.resume_session(secret, Connection::default()).await?;
        }
        self.events(page).await
    }

    async fn events(&self, page: Page) -> Result<Vec<Event>> {
        let expired =
            page.expired.map(|expired| Event::default().event("expired").json_data(expired));
        let mut events = Vec::from_iter(expired);
        for mut row in page.messages {
            while let Some(request) = row.rest() {
                row.go_on(self.check(request).await?);
            }
            events.push(event(&row));
        }
        events
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|error| Error::unavailable(error.to_string()))
    }
}

fn event(row: &Row) -> Result<Event, axum::Error> {
    Event::default().id(row.seq.to_string()).json_data(row)
}

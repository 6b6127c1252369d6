//! Searching rows.

use hubbub_model::ops::{Found, SearchMessages};
use hubbub_model::{CursorKind, Error, Limits, Position, Result, Row};
use hubbub_store::shard::Since;

use super::messages::since;
use super::{Call, Perform};
use crate::now;
use crate::request::Ask;

const ROWS_DEFAULT: usize = 20;
/// Each page ranks all that come before it again.
const DEPTH_MAX: usize = 10_000;
/// How long a search waits for an index that is far behind.
const INDEX_WAIT_MS: u64 = 20_000;

impl Perform for SearchMessages {
    async fn perform(self, call: Call<'_>) -> Result<Found> {
        let Self { query, room, from, .. } = self;
        let limits = &call.node.limits;
        Limits::check("query", query.len(), "bytes", limits.body_bytes_max)?;
        let mut size = limits.page_size_by_limit(self.limit)?;
        size.rows = size.rows.min(self.limit.unwrap_or(ROWS_DEFAULT));
        let target = call.target().await?;
        let seal = call.node.seal(target.project.id, CursorKind::Search);
        let first = usize::try_from(seal.read_list(self.cursor.as_deref())?).unwrap_or(usize::MAX);
        if first > DEPTH_MAX {
            return Err(Error::too_large(format!(
                "A search goes {DEPTH_MAX} rows deep. Narrow it."
            )));
        }
        let of_history = call.node.seal(target.project.id, CursorKind::History);
        let since = self.since.map_or(Ok(Since::Seq(0)), |text| since(&text, of_history, now()))?;
        let ask = Ask::Search { query, room, from, since, page: first..first + size.rows };
        let (mut messages, has_more): (Vec<Row>, bool) =
            call.wait(target, ask, Some(INDEX_WAIT_MS)).await?;
        let fitting = size.fitting(&messages);
        let next =
            if fitting < messages.len() { Some(fitting) } else { has_more.then_some(size.rows) };
        messages.truncate(fitting);
        let next = next.map(|taken| Position { seq: (first + taken) as u64, count: 0 });
        Ok(Found { messages, more: seal.more(next) })
    }
}

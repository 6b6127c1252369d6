//! A search: the index, and the rows that it has not reached yet.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use hubbub_model::{AgentRef, Code, Error, Name, Row};
use hubbub_recall::{Filter, Query, Search, View};
use hubbub_store::shard::{Scope, Since, Voice};
use hubbub_store::{Reach, ReadError};
use tokio::time::timeout;

use super::{Served, Site};
use crate::search::{UNINDEXED_ROWS_MAX, document};

const READ_BYTES: usize = 1 << 20;
const UNINDEXED_BYTES_MAX: usize = 128 << 20;
/// A search that has read this much has it indexed for the next one.
const LONG_READ_BYTES: usize = 64 << 10;
/// On a busy machine the index may be slow. After this long, a search reads up to that many rows.
const IMPATIENCE: (Duration, u64) = (Duration::from_millis(500), 100_000);

impl Site {
    /// The rows at these places in the ranking, and whether there are more.
    pub async fn search(
        self: Arc<Self>,
        voice: Voice,
        text: String,
        (room, from, since): (Option<Name>, Option<AgentRef>, Since),
        page: Range<usize>,
        wait: Duration,
    ) -> Served<(Vec<Row>, bool)> {
        self.see(&voice)?;
        let (scope, last_seq) =
            self.look(|it| (it.search_scope(&voice, room.as_ref(), from.as_ref()), it.last_seq()));
        let Scope { readers, room, senders } = scope?;
        let view = self.index_near(last_seq, wait).await?;
        let annex = self.node.replicas.annex(self.group_id).clone();
        self.read_rows(move |shard, project, reach| {
            if reach == Reach::Memory {
                return Err(ReadError::NeedsDisk);
            }
            let (query, after_seq) = (Query::new(&text), shard.seq_before(project, since)?);
            let (readers, senders) = (readers.clone(), senders.clone());
            let filter = Filter { project: project.id, readers, room, senders, after_seq };
            let mut search = Search::new(&query, filter, view.clone())?;
            let (mut seq, mut read_bytes) = (view.through_seq(project.id), 0);
            while seq < last_seq {
                let (rows, _) = shard.rows_to_index(project.id, seq, READ_BYTES)?;
                rows.iter().for_each(|row| search.add(document(row)));
                read_bytes += rows.iter().map(|stored| stored.row.body.len()).sum::<usize>();
                if read_bytes > UNINDEXED_BYTES_MAX {
                    annex.search.wanted.notify_one();
                    return Err(catching_up().into());
                }
                seq = rows.last().map_or(last_seq, |stored| stored.row.seq);
            }
            if read_bytes > LONG_READ_BYTES {
                annex.search.wanted.notify_one();
            }
            let best = search.best(page.end + 1)?;
            let mut rows = Vec::new();
            for seq in best.iter().take(page.end).skip(page.start) {
                // The index learns of an erasure a moment late.
                match shard.row(project, &voice, None, *seq, reach) {
                    Err(ReadError::Refused(Error { code: Code::NotFound, .. })) => {}
                    stored => rows.extend(Some(stored?.row).filter(|row| !row.redacted)),
                }
            }
            for row in &mut rows {
                row.snippet = Some(query.snippet(&std::mem::take(&mut row.body)));
            }
            Ok((rows, best.len() > page.end))
        })
        .await
    }

    /// The index, once it lacks few enough of the rows up to `last_seq`.
    async fn index_near(&self, last_seq: u64, wait: Duration) -> Served<Arc<View>> {
        let (index, expired_seq) =
            (&self.node.replicas.annex(self.group_id).search, self.look(|it| it.expired_seq()));
        let mut views = index.view.subscribe();
        let is_within = |rows_max: u64| {
            move |view: &Option<Arc<View>>| {
                let through_seq = view.as_ref().map_or(0, |view| view.through_seq(self.project.id));
                let is_near = last_seq.saturating_sub(through_seq.max(expired_seq)) <= rows_max;
                if !is_near {
                    index.wanted.notify_one();
                }
                is_near
            }
        };
        for (patience, rows_max) in [(IMPATIENCE.0, UNINDEXED_ROWS_MAX), (wait, IMPATIENCE.1)] {
            if let Ok(Ok(view)) = timeout(patience, views.wait_for(is_within(rows_max))).await {
                return Ok(view.clone().unwrap_or_default());
            }
        }
        Err(catching_up().into())
    }
}

fn catching_up() -> Error {
    Error::unavailable("The search index is catching up. Retry in a moment.")
}

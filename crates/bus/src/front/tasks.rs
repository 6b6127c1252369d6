//! The feed of tasks.

use hubbub_model::ops::{Selection, Task, TaskFeed, Tasks};
use hubbub_model::{CursorKind, CursorSeal, Moment, Position, Result};
use hubbub_store::shard::Since;

use super::messages::since;
use super::{Call, Perform};
use crate::now;
use crate::request::Ask;

/// Where a read of the feed goes on. Its cursor holds all of this, so it needs no other argument.
#[derive(Clone, Copy)]
struct Paging {
    selection: Selection,
    since: Since,
    /// The newest activity when the first page was read.
    newest_seq: u64,
    /// The next page is of the activity before this.
    end_seq: u64,
}

impl Paging {
    fn write(self, seal: CursorSeal) -> String {
        let (seq, is_instant) = match self.since {
            Since::Seq(seq) => (seq, 0),
            Since::Instant(at) => (at.0, 1),
        };
        let asked = Position { seq, count: self.selection as u64 * 2 + is_instant };
        [asked, Position { seq: self.newest_seq, count: self.end_seq }]
            .map(|it| seal.write(it))
            .join(".")
    }

    fn read(text: &str, seal: CursorSeal) -> Option<Self> {
        let (asked, place) = text.split_once('.')?;
        let (Position { seq, count }, place) = (seal.read(asked)?, seal.read(place)?);
        let selection = *Selection::ALL.get(usize::try_from(count / 2).ok()?)?;
        let since = if count % 2 == 1 { Since::Instant(Moment(seq)) } else { Since::Seq(seq) };
        Some(Self { selection, since, newest_seq: place.seq, end_seq: place.count })
    }
}

/// The cursor of a last page stands for the newest activity, so it reads what changes later.
impl Perform for TaskFeed {
    async fn perform(self, call: Call<'_>) -> Result<Tasks> {
        let size = call.node.limits.page_size(self.limit, None)?;
        let target = call.target().await?;
        let seal = call.node.seal(target.project.id, CursorKind::Tasks);
        let named = self.cursor.or(self.since);
        let paging = named.as_deref().and_then(|text| Paging::read(text, seal));
        let (selection, since, end) = match paging {
            Some(Paging { selection, since, end_seq, .. }) => (selection, since, end_seq),
            None => {
                let since = named.map_or(Ok(Since::Seq(0)), |text| since(&text, seal, now()))?;
                (self.state.unwrap_or(Selection::Open), since, u64::MAX)
            }
        };
        let ask = Ask::Tasks { selection, since, end, limit: size.rows + 1 };
        let (mut tasks, newest_seq): (Vec<(u64, Task)>, u64) = call.read(target, ask).await?;
        let newest_seq = paging.map_or(newest_seq, |it| it.newest_seq);
        let fitting = size.fitting(tasks.iter().map(|(_, task)| task));
        let truncated = fitting < tasks.len();
        tasks.truncate(fitting);
        let next_cursor = match tasks.last().filter(|_| truncated) {
            Some(&(end_seq, _)) => Paging { selection, since, newest_seq, end_seq }.write(seal),
            None => seal.write(Position { seq: newest_seq, count: 0 }),
        };
        Ok(Tasks {
            tasks: tasks.into_iter().map(|(_, task)| task).collect(),
            next_cursor,
            truncated,
        })
    }
}

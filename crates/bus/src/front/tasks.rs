//! The feed of tasks.

use hubbub_model::ops::{Selection, Task, TaskFeed, Tasks};
use hubbub_model::{CursorKind, Position, Result};
use hubbub_store::shard::Since;

use super::messages::since;
use super::{Call, Perform};
use crate::now;
use crate::request::Ask;

/// A cursor's `seq` is the newest activity when its first page was read. Its `count` is the
/// activity before which the next page begins, or 0 after the last page.
impl Perform for TaskFeed {
    async fn perform(self, call: Call<'_>) -> Result<Tasks> {
        let size = call.node.limits.page_size(self.limit, None)?;
        let target = call.target().await?;
        let seal = call.node.seal(target.project.id, CursorKind::Tasks);
        let paging = self.cursor.as_deref().and_then(|it| seal.read(it)).filter(|it| it.count > 0);
        let named = if paging.is_some() { self.since } else { self.cursor.or(self.since) };
        let since = named.map_or(Ok(Since::Seq(0)), |text| since(&text, seal, now()))?;
        let (selection, end) =
            (self.state.unwrap_or(Selection::Open), paging.map_or(u64::MAX, |it| it.count));
        let ask = Ask::Tasks { selection, since, end, limit: size.rows + 1 };
        let (mut tasks, newest): (Vec<(u64, Task)>, u64) = call.read(target, ask).await?;
        let fitting = size.fitting(tasks.iter().map(|(_, task)| task));
        let truncated = fitting < tasks.len();
        tasks.truncate(fitting);
        let count = tasks.last().filter(|_| truncated).map_or(0, |(seq, _)| *seq);
        let next_cursor = seal.write(Position { seq: paging.map_or(newest, |it| it.seq), count });
        Ok(Tasks {
            tasks: tasks.into_iter().map(|(_, task)| task).collect(),
            next_cursor,
            truncated,
        })
    }
}

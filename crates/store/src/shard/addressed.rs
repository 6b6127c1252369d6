//! Which rows of an agent's mail are meant for it in particular, and so may wake it.

use hubbub_model::{AgentId, PageSize, Position, Row, task};

use super::{Project, ProjectRef, Shard, Voice};
use crate::{Reach, ReadError, Replica};

const SEARCHED_AT_ONCE: PageSize = PageSize { rows: 200, bytes: 256 << 10 };

impl Project {
    fn concerns(&self, agent: AgentId, row: &Row) -> bool {
        let mut tags = row.tags.iter().filter_map(|tag| tag.parse().ok());
        let task = row.task_id.as_deref().and_then(|id| self.tasks.get(task::seq_of(id).ok()?));
        !row.audience.is_empty()
            || row.assignee == Some(self.handle(agent))
            || tags.any(|written| self.matching(&written).contains(&agent))
            || task.is_some_and(|task| task.asker == agent || task.holder() == Some(agent))
    }
}

impl Replica<Shard> {
    /// Searches one page of mail. Also returns where the next page starts.
    pub fn first_addressed(
        &self,
        project: &ProjectRef,
        (voice, agent): (&Voice, AgentId),
        from: Position,
        reach: Reach,
    ) -> Result<(Option<u64>, Position), ReadError> {
        let page = self.pull(project, agent, from, SEARCHED_AT_ONCE, reach)?;
        let handle = self.state().with_project(project, |project| project.handle(agent));
        let is_own = |seq| match self.row(project, voice, None, seq, reach) {
            Ok(answered) => Ok(answered.row.from == handle),
            Err(ReadError::Refused(_)) => Ok(false),
            Err(error) => Err(error),
        };
        for row in &page.rows.parse()? {
            let concerns = self.state().with_project(project, |it| it.concerns(agent, row));
            if concerns || row.reply_to.map_or(Ok(false), is_own)? {
                return Ok((Some(row.seq), page.next));
            }
        }
        Ok((None, page.next))
    }
}

//! Lists of tasks. Each has its own index, so closed tasks cost the others nothing.

use std::collections::{BTreeMap, BTreeSet};

use hubbub_model::ops::{self, Selection};
use hubbub_model::task::{TaskState, id_of};
use hubbub_model::{AgentId, Result, audience};

use super::tasks::Task;
use super::{Project, Purpose, Since, Voice};

/// The tasks of `whoami`. task_feed has the rest.
const HELD_SHOWN_MAX: usize = 50;

/// From a task's latest row to the task.
type ByActivity = BTreeMap<u64, u64>;

#[derive(Debug, Default)]
pub(super) struct Feed {
    all: ByActivity,
    open: ByActivity,
    unclosed: ByActivity,
    /// The unclosed tasks that an agent asked, holds or reviews, by the agent and their latest row.
    of_agent: BTreeMap<(AgentId, u64), u64>,
    held: BTreeSet<u64>,
    /// A task, and one that waits for it.
    waiting: BTreeSet<(u64, u64)>,
}

impl Feed {
    pub fn add(&mut self, seq: u64, task: &Task) {
        self.all.insert(task.last_seq, seq);
        if task.closed_as.is_some() {
            return;
        }
        self.unclosed.insert(task.last_seq, seq);
        if task.state() == TaskState::Open {
            self.open.insert(task.last_seq, seq);
        }
        let agents = [Some(task.asker), task.holder(), task.reviewer()].into_iter().flatten();
        self.of_agent.extend(agents.map(|agent| ((agent, task.last_seq), seq)));
        self.held.extend(task.holder.map(|_| seq));
        self.waiting.extend(task.blockers.iter().map(|blocker| (*blocker, seq)));
    }

    pub fn remove(&mut self, seq: u64, task: &Task) {
        self.all.remove(&task.last_seq);
        self.open.remove(&task.last_seq);
        self.unclosed.remove(&task.last_seq);
        for agent in [Some(task.asker), task.holder(), task.reviewer()].into_iter().flatten() {
            self.of_agent.remove(&(agent, task.last_seq));
        }
        self.held.remove(&seq);
        task.blockers.iter().for_each(|blocker| _ = self.waiting.remove(&(*blocker, seq)));
    }

    pub fn held(&self) -> impl Iterator<Item = u64> {
        self.held.iter().copied()
    }

    pub fn waiting_for(&self, seq: u64) -> Vec<u64> {
        self.waiting.range((seq, 0)..=(seq, u64::MAX)).map(|(_, waiting)| *waiting).collect()
    }

    pub fn last_active_by(&self, seq: u64) -> Vec<u64> {
        self.all.range(..=seq).map(|(_, task)| *task).collect()
    }

    /// Those whose latest row comes before `end`, newest first.
    pub fn of(&self, agent: AgentId, end: u64) -> impl Iterator<Item = u64> {
        self.of_agent.range((agent, 0)..(agent, end)).rev().map(|(_, task)| *task)
    }
}

impl Project {
    /// Up to `limit` tasks whose latest row comes before `end`, newest first, with that row's
    /// `seq`.
    pub fn task_feed(
        &self,
        voice: &Voice,
        selection: Selection,
        (since, end): (Since, u64),
        limit: usize,
    ) -> Result<Vec<(u64, ops::Task)>> {
        let caller = match selection {
            Selection::Mine => self.speaker(voice, Purpose::Send)?,
            _ => self.caller(voice)?,
        };
        let readers = self.readers(voice, caller);
        let is_newer = |(_, task): &(u64, &Task)| match since {
            Since::Seq(seq) => task.last_seq > seq,
            Since::Instant(at) => task.updated_at >= at,
        };
        let page = |seqs: &mut dyn Iterator<Item = u64>| -> Vec<_> {
            let tasks =
                seqs.filter_map(|seq| Some((seq, self.tasks.get(seq)?))).take_while(is_newer);
            let readable = tasks.filter(|(_, task)| audience::may_read(&task.audience, &readers));
            readable
                .take(limit)
                .map(|(seq, task)| (task.last_seq, self.show_task(seq, task)))
                .collect()
        };
        let newest = |index: &ByActivity| page(&mut index.range(..end).rev().map(|(_, seq)| *seq));
        Ok(match selection {
            Selection::Open => newest(&self.feed.open),
            Selection::Unclosed => newest(&self.feed.unclosed),
            Selection::All => newest(&self.feed.all),
            Selection::Mine => {
                let each = readers.iter().flat_map(|agent| page(&mut self.feed.of(*agent, end)));
                BTreeMap::from_iter(each).into_iter().rev().take(limit).collect()
            }
        })
    }

    pub(super) fn held_by(&self, agent: AgentId, readers: &[AgentId]) -> Vec<ops::Task> {
        let tasks =
            self.feed.of(agent, u64::MAX).filter_map(|seq| Some((seq, self.tasks.get(seq)?)));
        let held = tasks.filter(|(_, task)| {
            [task.holder(), task.reviewer()].contains(&Some(agent))
                && audience::may_read(&task.audience, readers)
        });
        held.take(HELD_SHOWN_MAX).map(|(seq, task)| self.show_task(seq, task)).collect()
    }

    fn show_task(&self, seq: u64, task: &Task) -> ops::Task {
        ops::Task {
            task_id: id_of(seq),
            state: task.state(),
            subject: task.subject.clone(),
            room: self.room_name(task.room).clone(),
            asker: self.handle(task.asker),
            holder: task.holder().map(|holder| self.handle(holder)),
            reviewer: task.reviewer().map(|it| self.handle(it)),
            verdict: task.verdict,
            after: task.blockers.iter().copied().map(id_of).collect(),
            updated_at: task.updated_at,
        }
    }
}

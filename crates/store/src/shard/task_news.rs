//! What befalls a task with no act of its own, and the rows by which hubbub tells of it.

use hubbub_model::task::{TaskState, id_of};
use hubbub_model::{AgentId, Moment};

use super::rows::StoredRow;
use super::sending::Announcement;
use super::tasks::Task;
use super::{Notice, Project};

impl Project {
    /// An act's text may be for a few, but its effect is news for all who can read the task.
    pub(super) fn tell_left_out(
        &mut self,
        seq: u64,
        act: &StoredRow,
        stamp: Moment,
        notices: &mut Vec<Notice>,
    ) {
        let Some(task) = self.tasks.get(seq).filter(|task| !task.is_all_told_by(act)) else {
            return;
        };
        let holder = task.holder().map(|holder| format!(", held by {}", self.handle(holder)));
        let body = format!(
            "{} changed {}. Its state is {}{}.",
            act.row.from,
            id_of(seq),
            task.state(),
            holder.unwrap_or_default()
        );
        let activity = self.announce(task.announcement(seq, body), stamp, notices);
        self.change_task(seq, |task| (task.last_seq, task.updated_at) = activity);
    }

    /// Frees the tasks that waited for one that is done, or warns their askers if it never will be.
    pub(super) fn tell_dependents(
        &mut self,
        closed: u64,
        stamp: Moment,
        notices: &mut Vec<Notice>,
    ) {
        let Some(state) = self.tasks.get(closed).map(Task::state) else { return };
        for seq in self.feed.waiting_for(closed) {
            if state == TaskState::Done {
                self.change_task(seq, |task| task.blockers.retain(|blocker| *blocker != closed));
            }
            let Some(task) = self.tasks.get(seq) else { continue };
            let (id, blocker) = (id_of(seq), id_of(closed));
            if state != TaskState::Done {
                let body = format!(
                    "{id} waits for {blocker}, which is {state}. Cancel {id}, or delegate it to go \
                     ahead without."
                );
                let news =
                    Announcement { audience: vec![task.asker], ..task.announcement(seq, body) };
                self.announce(news, stamp, notices);
            } else if task.blockers.is_empty() {
                let news = task
                    .announcement(seq, format!("{id} can begin: all that it waited for is done."));
                let activity = self.announce(news, stamp, notices);
                self.change_task(seq, |task| {
                    (task.last_seq, task.updated_at) = activity;
                    task.restart_claim(activity.1);
                });
            }
        }
    }

    /// The claims whose holders have made no call since `since`, as far as `last_call` knows too.
    pub fn abandoned(&self, since: Moment, last_call: impl Fn(AgentId) -> Moment) -> Vec<u64> {
        let is_silent = |holder| last_call(holder) <= since;
        self.feed
            .held()
            .filter(|seq| self.silent_holder(*seq, since).is_some_and(is_silent))
            .collect()
    }

    fn silent_holder(&self, seq: u64, since: Moment) -> Option<AgentId> {
        let (holder, claimed_at) =
            self.tasks.get(seq).filter(|it| it.state() == TaskState::Claimed)?.holder?;
        // People work without calling.
        let is_agent = self.agent(holder).persona.is_some();
        (is_agent && self.progress(holder).last_call.max(claimed_at) <= since).then_some(holder)
    }

    pub(super) fn reopen(
        &mut self,
        seq: u64,
        since: Moment,
        stamp: Moment,
        notices: &mut Vec<Notice>,
    ) {
        let (Some(holder), Some(task)) = (self.silent_holder(seq, since), self.tasks.get(seq))
        else {
            return;
        };
        let body = format!(
            "{} is open again: {} has made no call since {since}.",
            id_of(seq),
            self.handle(holder)
        );
        let activity = self.announce(task.announcement(seq, body), stamp, notices);
        self.change_task(seq, |task| {
            task.holder = None;
            (task.last_seq, task.updated_at) = activity;
        });
    }

    /// Takes a task, or its review, from an agent that will not come back to it.
    pub(super) fn relieve(
        &mut self,
        seq: u64,
        agent: AgentId,
        stamp: Moment,
        notices: &mut Vec<Notice>,
    ) {
        let Some(task) = self.tasks.get(seq) else { return };
        let is_holder = task.holder() == Some(agent);
        let lost = if is_holder { "holder" } else { "reviewer" };
        let body = format!("{} needs a new {lost}: {} has left.", id_of(seq), self.handle(agent));
        let activity = self.announce(task.announcement(seq, body), stamp, notices);
        self.change_task(seq, |task| {
            match is_holder {
                true => (task.holder, task.review) = (None, None),
                false => task.review.iter_mut().for_each(|review| review.reviewer = None),
            }
            (task.last_seq, task.updated_at) = activity;
        });
    }
}

//! Tasks: what each act does to one. All claims pass through here in log order, so one wins.

use hubbub_model::ops::SendMessage;
use hubbub_model::suggest::listed;
use hubbub_model::task::{Act, Roles, TaskState, id_of, no_such_task, seq_of};
use hubbub_model::{AgentId, Error, Moment, Result, RoomId, Row, TraceContext, audience};
use serde::{Deserialize, Serialize};

use super::Project;
use super::rows::StoredRow;
use super::sending::Announcement;
use super::threads::Circle;
use super::voice::Party;

const SUBJECT_BYTES_MAX: usize = 120;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Task {
    pub room: RoomId,
    pub audience: Vec<AgentId>,
    pub subject: String,
    pub subject_ref: Option<String>,
    pub asker: AgentId,
    /// With when it became that.
    pub holder: Option<(AgentId, Moment)>,
    pub review: Option<Review>,
    pub verdict: Option<Act>,
    /// The tasks that it still waits for.
    pub blockers: Vec<u64>,
    pub closed_as: Option<TaskState>,
    /// Its latest row that all of its readers may know of.
    pub last_seq: u64,
    pub updated_at: Moment,
    /// That of its `ask`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<TraceContext>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Review {
    asked_by: AgentId,
    pub reviewer: Option<AgentId>,
}

impl Task {
    pub fn state(&self) -> TaskState {
        self.closed_as.unwrap_or(match self {
            Self { blockers, .. } if !blockers.is_empty() => TaskState::Blocked,
            Self { review: Some(_), .. } => TaskState::Review,
            Self { holder: Some(_), .. } => TaskState::Claimed,
            _ => TaskState::Open,
        })
    }

    pub fn holder(&self) -> Option<AgentId> {
        self.holder.map(|(holder, _)| holder)
    }

    pub fn reviewer(&self) -> Option<AgentId> {
        self.review.and_then(|review| review.reviewer)
    }

    /// The holder has been waiting for others, so its silence until now does not count.
    pub(super) fn restart_claim(&mut self, at: Moment) {
        self.holder = self.holder().map(|holder| (holder, at));
    }

    /// Those whom its rows reach, whatever rooms they are in.
    fn parties(&self) -> impl Iterator<Item = AgentId> + use<> {
        let review = self.review.into_iter().flat_map(|it| [Some(it.asked_by), it.reviewer]);
        [Some(self.asker), self.holder()].into_iter().chain(review).flatten()
    }

    fn roles(&self, sender: Option<AgentId>, readers: &[AgentId]) -> Roles {
        let (asker, holder_itself) =
            (readers.contains(&self.asker), sender.is_some() && sender == self.holder());
        let judge = self.review.is_some_and(|Review { asked_by, reviewer }| {
            let is_asked = reviewer.is_none_or(|reviewer| asker || readers.contains(&reviewer));
            is_asked && sender != Some(asked_by) && (!holder_itself || sender == reviewer)
        });
        let holder = self.holder().is_some_and(|holder| readers.contains(&holder));
        Roles { asker, holder, holder_itself, judge }
    }

    pub(super) fn is_all_told_by(&self, row: &StoredRow) -> bool {
        row.audience.is_empty()
            || (!self.audience.is_empty()
                && self.audience.iter().all(|it| row.audience.contains(it)))
    }

    pub(super) fn announcement(&self, seq: u64, body: String) -> Announcement {
        let (room, audience) = (self.room, self.audience.clone());
        Announcement { room, audience, task: Some(seq), concerned: self.parties().collect(), body }
    }
}

fn subject_of(row: &Row) -> String {
    let text = row.subject.as_ref().unwrap_or(&row.body);
    let line = text.trim_start().lines().next().unwrap_or_default();
    match row.subject.is_none() && line.len() > SUBJECT_BYTES_MAX {
        true => format!("{}…", &line[..line.floor_char_boundary(SUBJECT_BYTES_MAX)]),
        false => line.to_owned(),
    }
}

impl Project {
    pub(super) fn visible_task(&self, id: &str, readers: &[AgentId]) -> Result<(u64, &Task)> {
        let seq = seq_of(id)?;
        let task = self.tasks.get(seq).filter(|task| audience::may_read(&task.audience, readers));
        task.map(|task| (seq, task)).ok_or_else(|| no_such_task(id))
    }

    pub fn trace_of_task(&self, id: &str) -> Option<TraceContext> {
        self.tasks.get(seq_of(id).ok()?)?.trace
    }

    /// Refuses an act that may not be taken. Returns the tasks that a new one has to wait for.
    pub(super) fn check_act(
        &self,
        send: &SendMessage,
        task: Option<u64>,
        (sender, readers): (&Party, &[AgentId]),
        assignee: Option<&Party>,
        circle: &Circle,
    ) -> Result<Vec<u64>> {
        let refuse = |why: &str| Err(Error::invalid_argument(format!("{why} Nothing was sent.")));
        match (send.act, task.and_then(|seq| Some((seq, self.tasks.get(seq)?)))) {
            (Some(Act::Ask), Some(_)) => {
                return refuse(
                    "`ask` opens a new task, and returns its `task_id`. Leave that out.",
                );
            }
            (Some(Act::Ask), None) => {}
            _ if !send.after.is_empty() => return refuse("`after` goes with act `ask`."),
            (Some(_), None) => {
                return refuse("This act needs the `task_id` of a task in task_feed.");
            }
            (Some(act), Some((seq, task))) => {
                self.require_allowed(act, seq, task, task.roles(sender.id(), readers))?
            }
            (None, _) => {}
        }
        match (send.act, assignee) {
            (Some(Act::Delegate), None) => return refuse("`delegate` needs an `assignee`."),
            (Some(Act::Ask | Act::Delegate | Act::Review), Some(to))
                if to == sender || circle.includes(to) => {}
            (Some(Act::Ask | Act::Delegate | Act::Review), Some(outsider)) => {
                let outsider = self.party_handle(outsider);
                return refuse(&format!(
                    "{outsider} is not in the audience, and could not read this."
                ));
            }
            (_, Some(_)) => {
                return refuse("`assignee` goes with act `ask`, `delegate` or `review`.");
            }
            _ => {}
        }
        let mut blockers = Vec::new();
        for id in &send.after {
            match self.visible_task(id, readers)? {
                (_, Task { closed_as: Some(TaskState::Done), .. }) => {}
                (seq, Task { closed_as: Some(state), .. }) => {
                    return Err(Error::conflict(format!(
                        "{} is {state}, so a task `after` it could never begin. Nothing was sent.",
                        id_of(seq)
                    )));
                }
                (seq, _) => blockers.push(seq),
            }
        }
        Ok(blockers)
    }

    fn require_allowed(&self, act: Act, seq: u64, task: &Task, roles: Roles) -> Result<()> {
        let state = task.state();
        if act.is_allowed(state, roles) {
            return Ok(());
        }
        let holder = task.holder().map(|holder| format!(", held by {}", self.handle(holder)));
        let blockers = listed(task.blockers.iter().copied().map(id_of));
        let waits = (state == TaskState::Blocked).then(|| format!(", waiting for {blockers}"));
        let allowed = match listed(Act::ALL.iter().filter(|act| act.is_allowed(state, roles))) {
            none if none.is_empty() => {
                "No act is allowed to you, but you may talk in it".to_owned()
            }
            acts => format!("You may: {acts}"),
        };
        let message = format!(
            "You cannot `{act}` {}. Its state is {state}, asked by {}{}{}. {allowed}.",
            id_of(seq),
            self.handle(task.asker),
            holder.unwrap_or_default(),
            waits.unwrap_or_default(),
        );
        let is_for_others = act.is_allowed(state, Roles::EVERY);
        Err(if is_for_others {
            Error::permission_denied(message)
        } else {
            Error::conflict(message)
        })
    }

    /// Applies a row that has passed `check_act`. Returns those whom it concerns.
    pub(super) fn take_act(
        &mut self,
        seq: u64,
        stored: &StoredRow,
        sender: AgentId,
        assignee: Option<AgentId>,
        blockers: Vec<u64>,
    ) -> Vec<AgentId> {
        let row = &stored.row;
        let assigned = assignee.map(|assignee| (assignee, row.at));
        if row.act == Some(Act::Ask) {
            let task = Task {
                room: stored.room,
                audience: stored.audience.clone(),
                subject: subject_of(row),
                subject_ref: row.subject_ref.clone(),
                asker: sender,
                holder: assigned,
                review: None,
                verdict: None,
                blockers,
                closed_as: None,
                last_seq: seq,
                updated_at: row.at,
                trace: row.traceparent,
            };
            self.feed.add(seq, &task);
            self.tasks.insert(seq, task);
            return Vec::from_iter(assignee);
        }
        let mut concerned = Vec::from_iter(assignee);
        self.change_task(seq, |task| {
            concerned.extend(task.parties());
            match row.act {
                // Talk among a few of its readers must not show in the others' feed.
                None if !task.is_all_told_by(stored) => return,
                None | Some(Act::Ask) => {}
                Some(Act::Ack) => task.holder = Some((sender, row.at)),
                Some(Act::Delegate) => {
                    (task.holder, task.review, task.blockers) = (assigned, None, Vec::new())
                }
                Some(Act::Review) => {
                    (task.review, task.verdict) =
                        (Some(Review { asked_by: sender, reviewer: assignee }), None);
                }
                Some(Act::Approve | Act::Deny) => {
                    (task.review, task.verdict) = (None, row.act);
                    task.restart_claim(row.at);
                }
                Some(act @ (Act::Done | Act::Fail | Act::Cancel)) => {
                    (task.closed_as, task.review) = (act.closes_as(), None);
                }
            }
            (task.last_seq, task.updated_at) = (row.seq, row.at);
        });
        concerned
    }

    pub(super) fn change_task(&mut self, seq: u64, change: impl FnOnce(&mut Task)) {
        if let Some(task) = self.tasks.get_mut(seq) {
            self.feed.remove(seq, task);
            change(task);
            self.feed.add(seq, task);
        }
    }

    /// Unfinished work outlives its rows.
    pub(super) fn expire_tasks(&mut self, through_seq: u64) {
        for seq in self.feed.last_active_by(through_seq) {
            if self.tasks.get(seq).is_some_and(|task| task.closed_as.is_some())
                && let Some(task) = self.tasks.remove(seq)
            {
                self.feed.remove(seq, &task);
            }
        }
    }
}

//! Who may do what to a task, in which state.

use crate::suggest::quoted;
use crate::{Error, Result};

crate::schema::words! {
    /// What a row does to its task.
    Act, "an act":
    Ask = "ask",
    Ack = "ack",
    Delegate = "delegate",
    Review = "review",
    Approve = "approve",
    Deny = "deny",
    Done = "done",
    Fail = "fail",
    Cancel = "cancel",
}

crate::schema::words! {
    TaskState, "a task's state":
    Blocked = "blocked",
    Open = "open",
    Claimed = "claimed",
    Review = "review",
    Done = "done",
    Failed = "failed",
    Cancelled = "cancelled",
}

impl TaskState {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

/// What a sender is to a task. A person has the roles of their account's agents too.
#[derive(Debug, Clone, Copy, Default)]
pub struct Roles {
    pub asker: bool,
    pub holder: bool,
    /// The holder, and not its person.
    pub holder_itself: bool,
    /// May give the verdict that is awaited.
    pub judge: bool,
}

impl Roles {
    /// Tells an act that nobody may take now from one that others may.
    pub const EVERY: Self = Self { asker: true, holder: true, holder_itself: false, judge: true };
}

impl Act {
    pub fn is_allowed(self, state: TaskState, roles: Roles) -> bool {
        let is_party = roles.asker || roles.holder;
        match self {
            _ if state.is_closed() => false,
            Self::Ask => false,
            Self::Delegate => is_party,
            Self::Cancel => roles.asker,
            _ if state == TaskState::Blocked => false,
            Self::Ack => state == TaskState::Open || roles.holder_itself,
            Self::Review | Self::Done | Self::Fail => is_party,
            Self::Approve | Self::Deny => state == TaskState::Review && roles.judge,
        }
    }

    /// The state in which it leaves a task for good.
    pub fn closes_as(self) -> Option<TaskState> {
        match self {
            Self::Done => Some(TaskState::Done),
            Self::Fail => Some(TaskState::Failed),
            Self::Cancel => Some(TaskState::Cancelled),
            _ => None,
        }
    }
}

/// A task goes by the `seq` of the row that asked for it.
pub fn id_of(seq: u64) -> String {
    format!("t{seq}")
}

pub fn seq_of(id: &str) -> Result<u64> {
    id.trim().trim_start_matches(['t', 'T', '#']).parse().map_err(|_| no_such_task(id))
}

/// The same whether the task is absent or hidden.
pub fn no_such_task(id: &str) -> Error {
    Error::not_found(format!(
        "There is no task {} that you can read. task_feed lists them, and act `ask` opens one.",
        quoted(id)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(state: TaskState, roles: Roles) -> String {
        crate::suggest::listed(Act::ALL.iter().filter(|act| act.is_allowed(state, roles)))
    }

    #[test]
    fn each_role_has_its_acts() {
        let anyone = Roles { judge: true, ..Roles::default() };
        let asker = Roles { asker: true, ..anyone };
        let holder = Roles { holder: true, holder_itself: true, ..Roles::default() };
        for (state, roles, acts) in [
            (TaskState::Blocked, anyone, ""),
            (TaskState::Blocked, asker, "delegate, cancel"),
            (TaskState::Open, anyone, "ack"),
            (TaskState::Claimed, anyone, ""),
            (TaskState::Claimed, asker, "delegate, review, done, fail, cancel"),
            (TaskState::Claimed, holder, "ack, delegate, review, done, fail"),
            (TaskState::Review, anyone, "approve, deny"),
            (TaskState::Review, holder, "ack, delegate, review, done, fail"),
            (TaskState::Done, Roles::EVERY, ""),
        ] {
            assert_eq!(allowed(state, roles), acts, "{state} {roles:?}");
        }
    }

    #[test]
    fn an_id_is_read_as_people_write_it() {
        assert_eq!([" T42", "#42", "42", &id_of(42)].map(|id| seq_of(id).unwrap()), [42; 4]);
    }
}

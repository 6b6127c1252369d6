//! The record of a persona or a human in a project.

use std::time::Duration;

use hubbub_model::{AccountId, Handle, Moment, Name, Position, ProcessId, RoomId, Seat};
use serde::{Deserialize, Serialize};

const ONLINE_FOR: Duration = Duration::from_secs(45);
const OUSTED_MAX: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Agent {
    pub account: AccountId,
    /// The account's handle in the project, the same in all of its records.
    pub account_name: Name,
    /// `None` is the account's human.
    pub persona: Option<Name>,
    pub role: Option<String>,
    pub status: Option<String>,
    pub harness: Option<String>,
    pub seat: Seat,
    /// The stdio process that last joined under this name.
    pub process: Option<ProcessId>,
    /// The last few processes that lost the name to another, so that one which slept is told.
    pub ousted: Vec<ProcessId>,
    /// How often the name has been taken over.
    pub takeovers: u64,
    /// It is offline until it is seen after this.
    pub left_at: Moment,
    /// A human is addressable before it has a cursor.
    pub enrolled: bool,
    pub subscriptions: Vec<Subscription>,
    /// The rows ever due to it, less the counts of its inbox and its present rooms. With this, an
    /// unread count needs no scan, and a send updates no member.
    pub due_offset: i64,
    pub progress: Progress,
}

/// A stay in a room. One that has ended is kept until its rows are acknowledged.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Subscription {
    pub room: RoomId,
    pub after_seq: u64,
    pub until_seq: Option<u64>,
}

/// What the agent's cursor actor knows first, and commits in the background. It only grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub acknowledged: Position,
    /// The newest row that a pull has returned.
    pub handed_seq: u64,
    pub last_seen: Moment,
    /// Unlike `last_seen`, a connection that is merely held open does not move it.
    pub last_call: Moment,
}

impl Progress {
    pub fn merge(self, other: Self) -> Self {
        Self {
            acknowledged: self.acknowledged.max(other.acknowledged),
            handed_seq: self.handed_seq.max(other.handed_seq),
            last_seen: self.last_seen.max(other.last_seen),
            last_call: self.last_call.max(other.last_call),
        }
    }

    pub fn has_read_as_far_as(self, other: Self) -> bool {
        (self.acknowledged, self.handed_seq) == (other.acknowledged, other.handed_seq)
    }
}

/// What the leader knows of an agent beyond what is committed.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Presence {
    pub progress: Progress,
    pub waiting: bool,
}

impl Agent {
    pub fn new(account: AccountId, account_name: Name, persona: Option<Name>) -> Self {
        Self {
            account,
            account_name,
            persona,
            role: None,
            status: None,
            harness: None,
            seat: Seat::default(),
            process: None,
            ousted: Vec::new(),
            takeovers: 0,
            left_at: Moment(0),
            enrolled: false,
            subscriptions: Vec::new(),
            due_offset: 0,
            progress: Progress::default(),
        }
    }

    pub fn handle<'a>(&'a self, project: &'a Name) -> Handle<'a> {
        Handle { project, account: &self.account_name, persona: self.persona.as_ref() }
    }

    /// The name that it goes by alone.
    pub fn short_name(&self) -> &Name {
        self.persona.as_ref().unwrap_or(&self.account_name)
    }

    pub fn rooms(&self) -> impl Iterator<Item = RoomId> {
        self.subscriptions.iter().filter(|stay| stay.until_seq.is_none()).map(|stay| stay.room)
    }

    pub fn is_online(&self, presence: Presence, now: Moment) -> bool {
        let last_seen = self.progress.merge(presence.progress).last_seen;
        last_seen > self.left_at && (presence.waiting || now.since(last_seen) < ONLINE_FOR)
    }

    pub fn advance(&mut self, progress: Progress) {
        self.progress = self.progress.merge(progress);
        let read_seq = self.progress.acknowledged.seq;
        self.subscriptions.retain(|stay| stay.until_seq.is_none_or(|until| until > read_seq));
    }

    pub fn pass_to(&mut self, process: Option<ProcessId>) {
        self.ousted.extend(std::mem::replace(&mut self.process, process));
        self.ousted.retain(|ousted| Some(*ousted) != process);
        self.ousted.drain(..self.ousted.len().saturating_sub(OUSTED_MAX));
    }

    pub fn seen_at(&mut self, at: Moment) {
        self.progress =
            self.progress.merge(Progress { last_seen: at, last_call: at, ..self.progress });
    }
}

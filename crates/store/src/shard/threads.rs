//! What a new row inherits: from the row that it answers, its task, or its `subject_ref`.
//!
//! Only what the sender may read counts, so nothing here tells an outsider of a hidden row.

use hubbub_model::ops::SendMessage;
use hubbub_model::task::{self, Act};
use hubbub_model::{AgentId, Error, Limits, Result, RoomId, audience, thread};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::rows::{StoredRow, no_such_row};
use super::voice::Party;
use super::{Members, Project};

/// The rows under one `subject_ref` that have one audience, as the latest of them left it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Strand {
    audience: Vec<AgentId>,
    room: RoomId,
    tags: Vec<String>,
    last_seq: u64,
}

/// The latest is last.
pub(super) type Thread = Vec<Strand>;

pub(super) struct Context {
    pub room: RoomId,
    /// The widest that the row's may be.
    pub audience: Vec<AgentId>,
    pub task: Option<u64>,
    pub subject_ref: Option<String>,
}

/// Who will read a row that is not sent yet, besides its sender. Some may have no record.
pub(super) struct Circle(Option<Vec<Party>>);

impl Circle {
    pub fn new(sender: &Party, addressees: &[Party], inherited: &[AgentId]) -> Self {
        let mut others: Vec<Party> = match addressees {
            [] if inherited.is_empty() => return Self(None),
            [] => inherited.iter().copied().map(Party::Known).collect(),
            named => named.to_vec(),
        };
        others.retain(|party| party != sender);
        Self(Some(others))
    }

    pub fn includes(&self, party: &Party) -> bool {
        self.0.as_ref().is_none_or(|others| others.contains(party))
    }

    /// Someone in it, by name, who may not read a row with this audience.
    pub fn outside(&self, audience: &[AgentId]) -> Option<&Party> {
        self.0.iter().flatten().find(|party| !audience::may_read(audience, party.id().as_slice()))
    }

    /// Whether all in it may read a row with this audience.
    pub fn is_within(&self, audience: &[AgentId]) -> bool {
        audience.is_empty() || (self.0.is_some() && self.outside(audience).is_none())
    }
}

pub(super) fn label_hash(label: &str) -> u64 {
    Sha256::digest(label).iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
}

impl Project {
    pub(super) fn context(
        &self,
        send: &SendMessage,
        answered: Option<StoredRow>,
        readers: &[AgentId],
        addressees: Circle,
    ) -> Result<Context> {
        let named = send.room.as_ref().map(|name| self.room_named(name)).transpose()?;
        let answered =
            send.reply_to.map(|seq| answered.ok_or_else(|| no_such_row(seq))).transpose()?;
        let of_answered = answered.as_ref().and_then(|it| it.row.task_id.as_ref());
        let task = match (&send.task_id, of_answered) {
            (Some(id), _) => Some(self.visible_task(id, readers)?),
            (None, Some(id)) if send.act != Some(Act::Ask) => self.visible_task(id, readers).ok(),
            _ => None,
        };

        let of_task = task.map(|(seq, task)| Context {
            room: task.room,
            audience: task.audience.clone(),
            task: Some(seq),
            subject_ref: task.subject_ref.clone(),
        });
        let of_row = answered.map(|StoredRow { room, audience, row, .. }| Context {
            room,
            audience,
            task: None,
            subject_ref: row.subject_ref,
        });
        let parent = match (of_task, of_row) {
            (Some(task), Some(row)) => Some(task.narrowed_to(row)?),
            (None, None) => {
                self.thread_context(send.subject_ref.as_deref(), readers, &addressees)?
            }
            (task, row) => task.or(row),
        };
        let subject_ref = send.subject_ref.clone();
        let Some(parent) = parent else {
            let room = named.unwrap_or(RoomId::MAIN);
            return Ok(Context { room, audience: Vec::new(), task: None, subject_ref });
        };
        if named.is_some_and(|room| room != parent.room) {
            return Err(Error::invalid_argument(format!(
                "That thread is in the room \"{}\", and a reply stays in its room. Nothing was \
                 sent. Leave out `room`.",
                self.room_name(parent.room)
            )));
        }
        Ok(Context { subject_ref: subject_ref.or(parent.subject_ref), ..parent })
    }

    /// The strands that the sender may read, latest first.
    fn strands(&self, subject_ref: Option<&str>, readers: &[AgentId]) -> Vec<&Strand> {
        let thread = subject_ref.and_then(|label| self.threads.get(label_hash(label)));
        let strands = thread.into_iter().flatten().rev();
        strands.filter(|strand| audience::may_read(&strand.audience, readers)).collect()
    }

    fn thread_context(
        &self,
        subject_ref: Option<&str>,
        readers: &[AgentId],
        addressees: &Circle,
    ) -> Result<Option<Context>> {
        let strands = self.strands(subject_ref, readers);
        if strands.len() > 1 && addressees.0.is_none() {
            return Err(Error::invalid_argument(
                "The rows under this `subject_ref` differ in audience. Nothing was sent. Say who \
                 may read yours, with `reply_to` or `audience`.",
            ));
        }
        let fitting = strands.iter().find(|strand| addressees.is_within(&strand.audience));
        Ok(fitting.or(strands.first()).map(|strand| Context {
            room: strand.room,
            audience: strand.audience.clone(),
            task: None,
            subject_ref: None,
        }))
    }

    /// Tags are carried on only from rows that all of the new row's readers may read.
    pub(super) fn tags_after(
        &self,
        send: &SendMessage,
        subject_ref: Option<&str>,
        readers: &[AgentId],
        circle: &Circle,
    ) -> Result<Vec<String>> {
        let strands = self.strands(subject_ref, readers);
        let before = strands.iter().find(|strand| circle.is_within(&strand.audience));
        let tags =
            thread::carried(before.map_or(&[], |it| &it.tags), &send.tags_add, &send.tags_remove);
        Limits::check("tags", tags.len(), "tags", Limits::LINKS_MAX).map(|()| tags)
    }

    /// Every agent that one of the tags could mean.
    pub(super) fn tagged(&mut self, tags: &[String], members: &Members) -> Vec<AgentId> {
        let mut tagged = Vec::new();
        for written in tags.iter().filter_map(|tag| tag.parse().ok()) {
            // A person may have no record yet.
            self.meant_by(&written, members).iter().for_each(|party| _ = self.realize(party));
            tagged.extend(self.matching(&written));
        }
        tagged
    }

    pub(super) fn extend_thread(&mut self, StoredRow { room, audience, row, .. }: &StoredRow) {
        let Some(subject_ref) = &row.subject_ref else { return };
        let thread = self.threads.get_or_default(label_hash(subject_ref));
        thread.retain(|strand| strand.audience != *audience);
        let (audience, tags) = (audience.clone(), row.tags.clone());
        thread.push(Strand { audience, room: *room, tags, last_seq: row.seq });
    }

    pub(super) fn expire_threads(&mut self, through_seq: u64) {
        let is_kept = |strand: &Strand| strand.last_seq > through_seq;
        let stale = self.threads.from(0).filter(|(_, thread)| !thread.iter().all(is_kept));
        for hash in stale.map(|(hash, _)| hash).collect::<Vec<_>>() {
            self.threads.get_or_default(hash).retain(is_kept);
        }
        self.threads.retain(|thread| !thread.is_empty());
    }
}

impl Context {
    /// For a row that both belongs to a task and answers a row: only those who may read both.
    fn narrowed_to(mut self, row: Self) -> Result<Self> {
        if self.audience.is_empty() {
            self.audience = row.audience;
        } else {
            self.audience.retain(|agent| audience::may_read(&row.audience, &[*agent]));
            if self.audience.is_empty() {
                return Err(Error::invalid_argument(format!(
                    "Nobody may read both that row and {}. Leave out `reply_to` or `task_id`.",
                    task::id_of(self.task.unwrap_or_default())
                )));
            }
        }
        Ok(Self { subject_ref: row.subject_ref.or(self.subject_ref), ..self })
    }
}

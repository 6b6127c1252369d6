//! Appending a row: every check first, then the writes, so that a refused send leaves no trace.

use std::time::Duration;

use bytes::Bytes;
use hubbub_model::ops::{SendMessage, Sent};
use hubbub_model::suggest::listed;
use hubbub_model::{AgentId, Error, Moment, Result, RoomId, Row, TraceContext, audience, task};

use super::rows::StoredRow;
use super::threads::{Circle, label_hash};
use super::voice::Party;
use super::{Members, Notice, Project, Purpose, Voice};

use crate::log::{Home, LogId};

/// Clocks that differ by less never make `at` run backward. A larger step is a clock being put
/// right, and is followed.
const CLOCK_SKEW_MAX: Duration = Duration::from_secs(5);
/// A thread's rows lie far apart, so its log has a copy of each short one and is read in one go.
const COPIED_BYTES_MAX: usize = 2 << 10;
/// The sender of hubbub's own rows. Every agent's handle has a colon, so none can pass for it.
pub(super) const HUBBUB: (AgentId, &str) = (AgentId(u64::MAX), "hubbub");

/// A row of hubbub's own.
pub(super) struct Announcement {
    pub room: RoomId,
    pub audience: Vec<AgentId>,
    pub task: Option<u64>,
    /// Who gets it even from outside its room.
    pub concerned: Vec<AgentId>,
    pub body: String,
}

impl Project {
    pub(super) fn send(
        &mut self,
        voice: &Voice,
        (send, traceparent): (SendMessage, Option<TraceContext>),
        members: &Members,
        answered: Option<StoredRow>,
        stamp: Moment,
        notices: &mut Vec<Notice>,
    ) -> Result<Sent> {
        let sender = self.speaking_party(voice, Purpose::Send)?;
        let readers = self.readers(voice, sender.id());
        let addressee = |written| self.addressee(written, members);
        let addressees: Vec<Party> = send.audience.iter().map(addressee).collect::<Result<_>>()?;
        let assignee = send.assignee.as_ref().map(addressee).transpose()?;
        let context =
            self.context(&send, answered, &readers, Circle::new(&sender, &addressees, &[]))?;
        let circle = Circle::new(&sender, &addressees, &context.audience);
        if let Some(outsider) = circle.outside(&context.audience) {
            return Err(Error::invalid_argument(format!(
                "A reply cannot widen its audience, and {} is not among {}. Nothing was sent. \
                 Send a new message, with no `reply_to`, `task_id` or `subject_ref`, instead.",
                self.party_handle(outsider),
                listed(context.audience.iter().map(|id| self.handle(*id))),
            )));
        }
        // An act may still close a task whose other parties have left.
        if send.act.is_none() && addressees.is_empty() {
            let others = context.audience.iter().copied().filter(|id| Some(*id) != sender.id());
            self.require_reader(others, "everyone else in this thread", members)?;
        }
        let blockers =
            self.check_act(&send, context.task, (&sender, &readers), assignee.as_ref(), &circle)?;
        let tags = self.tags_after(&send, context.subject_ref.as_deref(), &readers, &circle)?;
        let files = self.check_attachments(&send.files, voice, &readers, &circle)?;

        let sender = self.realize_caller(&sender, stamp);
        let addressees: Vec<AgentId> = addressees.iter().map(|party| self.realize(party)).collect();
        let assignee = assignee.map(|party| self.realize(&party));
        let audience = audience::of_new_row(sender, &addressees, &context.audience);
        let (seq, at) = self.next_seq(stamp);
        let task = if send.act == Some(task::Act::Ask) { Some(seq) } else { context.task };
        let row = Row {
            act: send.act,
            task_id: task.map(task::id_of),
            assignee: assignee.map(|id| self.handle(id)),
            after: send.after,
            audience: self.handles(&audience),
            reply_to: send.reply_to,
            subject_ref: context.subject_ref,
            subject: send.subject,
            refs: send.refs,
            tags,
            files,
            traceparent,
            ..Row::new(
                seq,
                at,
                self.room_name(context.room).clone(),
                self.handle(sender),
                send.body,
            )
        };
        let mut stored = StoredRow { room: context.room, audience, notified: Vec::new(), row };
        let mut concerned = self.tagged(&stored.row.tags, members);
        if let Some(task) = task {
            concerned.extend(self.take_act(task, &stored, sender, assignee, blockers));
        }
        self.extend_thread(&stored);
        self.attach(&stored);
        self.append(sender, &mut stored, task, concerned, notices);
        if let Some((task, act)) = task.zip(send.act) {
            self.tell_left_out(task, &stored, stamp, notices);
            if act.closes_as().is_some() {
                self.tell_dependents(task, stamp, notices);
            }
        }
        let Row { from, room, task_id, .. } = stored.row;
        Ok(Sent { seq, at, from, room, task_id })
    }

    /// Returns the row's `seq` and time.
    pub(super) fn announce(
        &mut self,
        news: Announcement,
        stamp: Moment,
        notices: &mut Vec<Notice>,
    ) -> (u64, Moment) {
        let Announcement { room, audience, task, concerned, body } = news;
        let (seq, at) = self.next_seq(stamp);
        let row = Row {
            task_id: task.map(task::id_of),
            audience: self.handles(&audience),
            traceparent: task.and_then(|seq| self.tasks.get(seq)?.trace),
            ..Row::new(seq, at, self.room_name(room).clone(), HUBBUB.1.to_owned(), body)
        };
        let mut stored = StoredRow { room, audience, notified: Vec::new(), row };
        self.append(HUBBUB.0, &mut stored, task, concerned, notices);
        (seq, at)
    }

    fn handles(&self, agents: &[AgentId]) -> Vec<String> {
        agents.iter().map(|id| self.handle(*id)).collect()
    }

    fn next_seq(&mut self, stamp: Moment) -> (u64, Moment) {
        let last_at = self.head.last_at;
        let at = if last_at.since(stamp) > CLOCK_SKEW_MAX { stamp } else { stamp.max(last_at) };
        self.head.last_seq += 1;
        self.head.last_at = at;
        if at != last_at {
            self.logs.append(LogId::Clock, self.head.last_seq, at.0, Bytes::new());
        }
        (self.head.last_seq, at)
    }

    /// A direct row reaches its audience, and so all of the `concerned` who may read it.
    fn append(
        &mut self,
        sender: AgentId,
        stored: &mut StoredRow,
        task: Option<u64>,
        mut concerned: Vec<AgentId>,
        notices: &mut Vec<Notice>,
    ) {
        let (seq, room, is_public) = (stored.row.seq, stored.room, stored.audience.is_empty());
        let mut notify = |notice| {
            if notices.last() != Some(&notice) {
                notices.push(notice);
            }
        };
        if is_public {
            concerned.retain(|agent| *agent != sender && !self.members(room).contains(agent));
            concerned.sort_unstable();
            concerned.dedup();
            stored.notified = concerned;
        }
        let encoded = stored.encode();
        if is_public {
            self.logs.append(LogId::Room(room), seq, sender.0, encoded.clone());
            self.logs.append(LogId::Public, seq, room.0, Bytes::new());
            if self.members(room).contains(&sender) {
                self.agent_mut(sender).due_offset -= 1;
            }
            notify(Notice::Room(self.id, room));
        } else {
            self.logs.append(LogId::Direct, seq, sender.0, encoded.clone());
        }

        let mail = stored.audience.iter().chain(&stored.notified).map(|&agent| {
            notify(Notice::Agent(self.id, agent));
            if agent == sender { LogId::Outbox(agent) } else { LogId::Inbox(agent) }
        });
        let thread = stored.row.subject_ref.as_deref().map(label_hash).map(LogId::Thread);
        let tags = stored.row.tags.iter().map(|tag| LogId::Tag(label_hash(tag)));
        for log in mail.chain(task.map(LogId::Task)).chain(thread).chain(tags) {
            // Two tags may have one hash.
            if self.logs.head(log).last_seq < seq {
                let is_copied = matches!(log, LogId::Task(_) | LogId::Thread(_))
                    && encoded.len() <= COPIED_BYTES_MAX;
                let payload = if is_copied { encoded.clone() } else { Bytes::new() };
                self.logs.append(log, seq, Home::of(room, is_public).0, payload);
            }
        }
    }
}

//! Appending a row: every check first, then the writes, so that a refused send leaves no trace.

use std::time::Duration;

use bytes::Bytes;
use hubbub_model::ops::{SendMessage, Sent};
use hubbub_model::suggest::listed;
use hubbub_model::{AgentId, Error, Moment, Result, RoomId, Row, audience};

use super::rows::{StoredRow, no_such_row};
use super::voice::Party;
use super::{Members, Notice, Project, Purpose, Voice};
use crate::codec;
use crate::log::LogId;

/// Clocks that differ by less never make `at` run backward. A larger step is a clock being put
/// right, and is followed.
const CLOCK_SKEW_MAX: Duration = Duration::from_secs(5);

impl Project {
    pub(super) fn send(
        &mut self,
        voice: &Voice,
        send: SendMessage,
        members: &Members,
        answered: Option<StoredRow>,
        stamp: Moment,
        notices: &mut Vec<Notice>,
    ) -> Result<Sent> {
        let sender = self.speaking_party(voice, Purpose::Send)?;
        let room = self.room_of(&send, answered.as_ref())?;
        let addressee = |written| self.addressee(written, members);
        let addressees: Vec<Party> = send.audience.iter().map(addressee).collect::<Result<_>>()?;
        let inherited = answered.as_ref().map_or(&[][..], |answered| &answered.audience);
        let sender_handle = self.party_handle(&sender).to_string();
        for party in &addressees {
            let handle = || self.party_handle(party).to_string();
            if !audience::may_read(inherited, party.id().as_slice()) && handle() != sender_handle {
                return Err(Error::invalid_argument(format!(
                    "A reply cannot widen its audience, and {} is not among {}. Nothing was sent. \
                     Send a new message without `reply_to` instead.",
                    handle(),
                    listed(inherited.iter().map(|id| self.handle(*id))),
                )));
            }
        }

        let sender = self.realize_caller(&sender, stamp);
        let addressees: Vec<AgentId> = addressees.iter().map(|party| self.realize(party)).collect();
        let audience = audience::of_new_row(sender, &addressees, inherited);
        let (seq, at) = self.next_seq(stamp);
        let row = Row {
            seq,
            at,
            room: self.room_name(room).clone(),
            from: sender_handle,
            audience: audience.iter().map(|id| self.handle(*id)).collect(),
            reply_to: send.reply_to,
            subject: send.subject,
            body: send.body,
            redacted: false,
            next_offset: None,
        };
        let stored = StoredRow { room, audience, row };
        self.append(sender, &stored, notices);
        Ok(Sent { seq, at, from: stored.row.from, room: stored.row.room })
    }

    fn room_of(&self, send: &SendMessage, answered: Option<&StoredRow>) -> Result<RoomId> {
        let named = send.room.as_ref().map(|name| self.room_named(name)).transpose()?;
        let Some(seq) = send.reply_to else { return Ok(named.unwrap_or(RoomId::MAIN)) };
        let answered = answered.ok_or_else(|| no_such_row(seq))?;
        if named.is_some_and(|room| room != answered.room) {
            return Err(Error::invalid_argument(format!(
                "Row {seq} is in the room \"{}\", and a reply stays in its room. Nothing was sent. \
                 Leave out `room`, or `reply_to`.",
                answered.row.room
            )));
        }
        Ok(answered.room)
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

    fn append(&mut self, sender: AgentId, stored: &StoredRow, notices: &mut Vec<Notice>) {
        let (seq, room) = (stored.row.seq, stored.room);
        let mut notify = |notice| {
            if notices.last() != Some(&notice) {
                notices.push(notice);
            }
        };
        if stored.audience.is_empty() {
            self.logs.append(LogId::Room(room), seq, sender.0, codec::encode(stored));
            self.logs.append(LogId::Public, seq, room.0, Bytes::new());
            if self.members(room).contains(&sender) {
                self.agent_mut(sender).due_offset -= 1;
            }
            notify(Notice::Room(self.id, room));
            return;
        }
        self.logs.append(LogId::Direct, seq, sender.0, codec::encode(stored));
        for &agent in &stored.audience {
            let log = if agent == sender { LogId::Outbox(agent) } else { LogId::Inbox(agent) };
            self.logs.append(log, seq, room.0, Bytes::new());
            notify(Notice::Agent(self.id, agent));
        }
    }
}

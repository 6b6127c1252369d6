//! Lists of a project's rooms and agents, as callers see them.

use std::time::Duration;

use hubbub_model::ops::{Peer, Persona, RoomInfo};
use hubbub_model::{AccountId, AgentId, Moment, Name, RoomId};

use super::{Presence, Project, Voice};
use crate::log::LogId;

const LISTED_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// What a list needs that the shard does not hold.
pub struct Overlay<'a> {
    pub now: Moment,
    pub presence: &'a dyn Fn(AgentId) -> Presence,
    pub is_member: &'a dyn Fn(AccountId) -> bool,
}

impl Project {
    /// The rooms from `first_id` on, with their ids.
    pub fn room_list(&self, first_id: u64) -> impl Iterator<Item = (u64, RoomInfo)> {
        self.rooms.from(first_id).map(|(id, _)| (id, self.room_info(RoomId(id))))
    }

    /// The agents from `first_id` on that were seen this week, with their ids.
    pub fn peers(
        &self,
        room: Option<RoomId>,
        first_id: u64,
        overlay: &Overlay<'_>,
    ) -> impl Iterator<Item = (u64, Peer)> {
        let mut reserved = self.reserved_paths(overlay.now);
        let everyone =
            room.is_none().then(|| self.agents.from(first_id).map(|(id, _)| AgentId(id)));
        let members = room.map(|room| self.members(room).range(AgentId(first_id)..).copied());
        everyone.into_iter().flatten().chain(members.into_iter().flatten()).filter_map(move |id| {
            let (agent, presence) = (self.agent(id), (overlay.presence)(id));
            let last_seen = agent.progress.merge(presence.progress).last_seen;
            let is_listed =
                overlay.now.since(last_seen) < LISTED_FOR && (overlay.is_member)(agent.account);
            is_listed.then(|| {
                let peer = Peer {
                    agent: self.handle(id),
                    online: agent.is_online(presence, overlay.now),
                    last_seen,
                    role: agent.role.clone(),
                    status: agent.status.clone(),
                    harness: agent.harness.clone(),
                    unread: self.unread(id, presence),
                    reserved: reserved.remove(&id).unwrap_or_default(),
                };
                (id.0, peer)
            })
        })
    }

    /// The account's personas, most recently seen first.
    pub fn personas_of(
        &self,
        voice: &Voice,
        overlay: &Overlay<'_>,
    ) -> impl Iterator<Item = Persona> {
        let account = voice.account;
        let readers = self.readers(voice, self.caller(voice).unwrap_or_default());
        let mut reserved = self.reserved_paths(overlay.now);
        let personas =
            self.agents_of(account).iter().filter(|id| self.agent(**id).persona.is_some());
        let mut seen: Vec<(Moment, AgentId, Presence)> = personas
            .map(|&id| {
                let presence = (overlay.presence)(id);
                (self.progress(id).merge(presence.progress).last_seen, id, presence)
            })
            .collect();
        seen.sort_unstable_by_key(|(last_seen, id, _)| (*last_seen, *id));
        seen.into_iter().rev().map(move |(last_seen, id, presence)| {
            let agent = self.agent(id);
            Persona {
                agent: self.handle(id),
                online: agent.is_online(presence, overlay.now),
                last_seen,
                role: agent.role.clone(),
                status: agent.status.clone(),
                seat: (!agent.seat.is_unknown()).then(|| agent.seat.clone()),
                rooms: self.room_names(id),
                unread: self.unread(id, presence),
                tasks: self.held_by(id, &readers),
                paths: reserved.remove(&id).unwrap_or_default(),
            }
        })
    }

    /// How many rows each persona has yet to acknowledge, and whether it is online.
    pub fn backlogs(
        &self,
        presence: impl Fn(AgentId) -> Presence,
        now: Moment,
    ) -> impl Iterator<Item = (u64, bool)> {
        self.agents.from(0).filter(|(_, agent)| agent.persona.is_some()).map(move |(id, agent)| {
            let presence = presence(AgentId(id));
            (self.unread(AgentId(id), presence), agent.is_online(presence, now))
        })
    }

    pub fn unread(&self, id: AgentId, presence: Presence) -> u64 {
        self.ever_due(id)
            .saturating_sub(self.progress(id).merge(presence.progress).acknowledged.count)
    }

    pub(super) fn room_names(&self, id: AgentId) -> Vec<Name> {
        self.agent(id).rooms().map(|room| self.room_name(room).clone()).collect()
    }

    pub(super) fn room_info(&self, id: RoomId) -> RoomInfo {
        let room = self.room(id);
        RoomInfo {
            room: room.name.clone(),
            topic: room.topic.clone(),
            members: self.members(id).len() as u64,
            last_seq: self.logs.head(LogId::Room(id)).last_seq,
        }
    }
}

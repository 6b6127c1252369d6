//! Joining and leaving the project and its rooms. Two agents must never become one by accident.

use hubbub_model::ops::{CreateRoom, Join, Joined, Leave, Left, RoomInfo};
use hubbub_model::{AgentId, Error, Limits, Moment, Name, ProcessId, Result, Seat};
use serde::{Deserialize, Serialize};

use super::agent::{Agent, Presence};
use super::voice::Party;
use super::{Project, Purpose, Role, Voice};

const ADJECTIVES: [&str; 16] = [
    "amber", "brisk", "calm", "dusky", "eager", "fleet", "gold", "hardy", "ivory", "jolly", "keen",
    "lucid", "merry", "noble", "plucky", "quiet",
];
const ANIMALS: [&str; 17] = [
    "otter", "heron", "lynx", "finch", "bison", "gecko", "raven", "tapir", "moose", "wren",
    "koala", "ibis", "yak", "newt", "puma", "stoat", "crane",
];

/// What the leader saw of a name just before it proposed a join under it.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Occupancy {
    pub presence: Presence,
    /// Another stdio process is attending as this agent.
    pub attended: bool,
    /// The process on record then. If it has changed since, another join got in first.
    pub process: Option<ProcessId>,
}

impl Project {
    /// The agent that a join would resume, and the process that last joined as it.
    pub fn resumed_by(&self, voice: &Voice) -> Option<(AgentId, Option<ProcessId>)> {
        let id = self.party(voice.account, &voice.name, Some(voice.persona()?)).id()?;
        Some((id, self.agent(id).process))
    }

    /// The stdio process that last joined as the agent.
    pub fn process(&self, id: AgentId) -> Option<ProcessId> {
        self.agent(id).process
    }

    pub fn takeovers(&self, id: AgentId) -> u64 {
        self.agent(id).takeovers
    }

    /// Whether the process has lost the name, which had been taken over `takeovers_then` times when
    /// the process began to attend.
    pub fn is_superseded(&self, id: AgentId, process: ProcessId, takeovers_then: u64) -> bool {
        let agent = self.agent(id);
        agent.ousted.contains(&process)
            || (agent.takeovers > takeovers_then && agent.process != Some(process))
    }

    pub fn has_left(&self, id: AgentId, presence: Presence) -> bool {
        let has_left =
            |agent: &Agent| agent.progress.merge(presence.progress).last_seen <= agent.left_at;
        self.agents.get(id.0).is_none_or(has_left)
    }

    pub(super) fn join(
        &mut self,
        voice: &Voice,
        join: Join,
        process: Option<ProcessId>,
        occupancy: Occupancy,
        at: Moment,
    ) -> Result<Joined> {
        let persona = voice.persona().cloned().unwrap_or_else(|| self.unused_name());
        let party = self.party(voice.account, &voice.name, Some(&persona));
        let seat = Seat::new(join.host.as_deref(), join.path.as_deref());
        let holder = party.id().and_then(|id| self.holder(id, &seat, process, occupancy, at));
        if let Some(holder) = holder.as_ref().filter(|_| !join.takeover) {
            return Err(Error::conflict(format!(
                "{} is online {holder}. Join under another name, or with none to get a new one. If \
                 that agent is you, join again with takeover: true.",
                self.party_handle(&party)
            )));
        }
        self.check_room_count(&party, &join.rooms)?;

        let id = self.realize_caller(&party, at);
        self.enter_main(id);
        let mut created = Vec::new();
        for name in join.rooms {
            let room = self.index.room_ids.get(&name).copied().unwrap_or_else(|| {
                created.push(name.clone());
                self.add_room(name, None)
            });
            self.subscribe(id, room);
        }
        let agent = self.agent_mut(id);
        agent.role = join.role.or(agent.role.take());
        agent.status = join.status.or(agent.status.take());
        agent.harness = join.harness.or(agent.harness.take());
        if !seat.is_unknown() {
            agent.seat = seat;
        }
        agent.pass_to(process);
        agent.takeovers += u64::from(holder.is_some());
        agent.left_at = Moment(0);
        agent.advance(occupancy.presence.progress);
        let unread = self.unread(id, Presence::default());
        Ok(Joined { agent: self.handle(id), rooms: self.room_names(id), unread, created })
    }

    /// Where someone else is using the name, in words.
    fn holder(
        &self,
        id: AgentId,
        seat: &Seat,
        process: Option<ProcessId>,
        occupancy: Occupancy,
        at: Moment,
    ) -> Option<String> {
        let agent = self.agent(id);
        let overtaken = agent.process != occupancy.process && agent.process != process;
        if !agent.is_online(occupancy.presence, at) {
            None
        } else if agent.seat.differs_from(seat) {
            let Seat { host, path } = &agent.seat;
            let part = |part: &Option<String>| part.as_deref().map(hubbub_model::suggest::quoted);
            let parts: Vec<String> = [part(host), part(path)].into_iter().flatten().collect();
            Some(format!("from another seat ({})", parts.join(", ")))
        } else {
            (occupancy.attended || overtaken).then(|| "in another running process".to_owned())
        }
    }

    /// Records are never removed, so a name that none has was never used.
    pub(super) fn unused_name(&self) -> Name {
        let names = (self.agents.next_id() as usize..).filter_map(|number| {
            // The lists' lengths share no factor, so every pair comes up once in a round.
            let pair =
                [ADJECTIVES[number % ADJECTIVES.len()], ANIMALS[number % ANIMALS.len()]].join("-");
            match number / (ADJECTIVES.len() * ANIMALS.len()) {
                0 => pair.parse().ok(),
                round => format!("{pair}-{}", round + 1).parse().ok(),
            }
        });
        names.into_iter().find(|name| self.named(name).is_empty()).expect("the names never run out")
    }

    fn check_room_count(&self, party: &Party, joining: &[Name]) -> Result<()> {
        let id = party.id();
        let is_in = |room| id.is_some_and(|id| self.members(room).contains(&id));
        let is_new =
            |name: &&Name| !self.index.room_ids.get(*name).is_some_and(|room| is_in(*room));
        let present = id.map_or(1, |id| self.agent(id).rooms().count());
        if present + joining.iter().filter(is_new).count() <= Limits::ROOMS_PER_AGENT_MAX {
            return Ok(());
        }
        Err(Error::too_large(format!(
            "An agent can be in at most {} rooms. Leave some first.",
            Limits::ROOMS_PER_AGENT_MAX
        )))
    }

    pub(super) fn enrol(&mut self, voice: &Voice, at: Moment) -> Result<AgentId> {
        let id = self.realize_caller(&self.speaking_party(voice, Purpose::Act)?, at);
        if !self.agent(id).enrolled {
            self.enter_main(id);
        }
        Ok(id)
    }

    pub(super) fn leave(&mut self, voice: &Voice, leave: Leave, at: Moment) -> Result<Left> {
        let party = self.speaking_party(voice, Purpose::Act)?;
        let room = leave.room.map(|name| self.room_named(&name)).transpose()?;
        let id = self.realize_caller(&party, at);
        match room {
            Some(room) => self.unsubscribe(id, room),
            None => {
                let agent = self.agent_mut(id);
                agent.left_at = agent.progress.last_seen;
            }
        }
        let (rooms, unread) = (self.room_names(id), self.unread(id, Presence::default()));
        Ok(Left { agent: self.handle(id), rooms, unread, online: room.is_some() })
    }

    pub(super) fn create_room(
        &mut self,
        voice: &Voice,
        create: CreateRoom,
        at: Moment,
    ) -> Result<RoomInfo> {
        let named = voice.role != Role::Unnamed;
        let party = named.then(|| self.speaking_party(voice, Purpose::Act)).transpose()?;
        if let Some(party) = &party {
            self.check_room_count(party, std::slice::from_ref(&create.room))?;
        }
        let known = self.index.room_ids.get(&create.room).copied();
        let room = known.unwrap_or_else(|| self.add_room(create.room, None));
        if let (Some(record), Some(topic)) = (self.rooms.get_mut(room.0), create.topic) {
            record.topic = Some(topic);
        }
        if let Some(party) = party {
            let id = self.realize_caller(&party, at);
            self.subscribe(id, room);
        }
        Ok(self.room_info(room))
    }
}

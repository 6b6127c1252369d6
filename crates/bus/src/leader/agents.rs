//! Agents coming, staying and going, and the lists that show them.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hubbub_cluster::Refusal;
use hubbub_model::ops::{Attended, Join, Joined, Leave, Peers, Rooms};
use hubbub_model::{AgentId, AgentRef, CursorKind, Error, Name, Position, ProcessId, Result};
use hubbub_store::codec::{decode_outcome, encode_refusal};
use hubbub_store::shard::{Action, Occupancy, Overlay, Progress, Project, Role, Voice};
use tokio::time::{Instant, sleep, timeout_at};

use super::presence::{Attendance, Wait, WaitKind};
use super::{Served, Site};
use crate::now;
use crate::request::Once;

/// How long the news that a process has died may take to get here.
const DEPARTURE_NEWS: Duration = Duration::from_millis(250);
const DEPARTURE_POLL: Duration = Duration::from_millis(10);

impl Site {
    pub async fn join(
        self: Arc<Self>,
        voice: Voice,
        once: Once,
        arguments: Join,
        process: Option<ProcessId>,
        may_create_rooms: bool,
    ) -> Result<Bytes, Refusal> {
        self.group().read_barrier().await?;
        let is_new = |room: &&Name| self.look(|project| project.room_named(room).is_err());
        if !may_create_rooms && let Some(room) = arguments.rooms.iter().find(is_new) {
            return Ok(encode_refusal(Error::permission_denied(format!(
                "There is no room \"{room}\", and creating one needs the messages:write scope."
            ))));
        }
        let mut occupancy = Occupancy::default();
        if let Some((agent, on_record)) = self.look(|project| project.resumed_by(&voice)) {
            // Its holder may always join again, even while one that it ousted still attends.
            let attended = (process.is_none() || process != on_record)
                && self.is_attended(agent, process, arguments.takeover).await;
            occupancy =
                Occupancy { presence: self.presence.of(agent), attended, process: on_record };
        }
        let action = Action::Join { voice: voice.clone(), arguments, process, occupancy };
        let outcome = self.propose(once, action).await?;
        if let Some(agent) = self.agent_that_joined(voice, &outcome) {
            self.presence.tell_of_join(agent);
            process.inspect(|process| self.presence.expect(agent, *process));
        }
        Ok(outcome)
    }

    /// Whether another process is there for the agent. One that is just going, or just coming, is
    /// given the time to show which.
    async fn is_attended(&self, agent: AgentId, own: Option<ProcessId>, at_once: bool) -> bool {
        let began = Instant::now();
        loop {
            match self.presence.attendance(agent, |process| Some(process) != own) {
                Attendance::Nobody => return false,
                Attendance::Present if began.elapsed() >= DEPARTURE_NEWS => return true,
                _ if at_once => return true,
                _ => sleep(DEPARTURE_POLL).await,
            }
        }
    }

    /// Refuses a stdio process that would take the mail of an agent which another one is running.
    pub(super) async fn require_holder(
        &self,
        agent: AgentId,
        process: Option<ProcessId>,
    ) -> Result<()> {
        let on_record = self.look(|project| project.process(agent));
        let Some(own) = process.filter(|own| Some(*own) != on_record) else { return Ok(()) };
        let attends =
            |who| self.presence.attendance(agent, |it| Some(it) == who) != Attendance::Nobody;
        if (attends(Some(own)) && !attends(on_record))
            || !self.is_attended(agent, process, false).await
        {
            return Ok(());
        }
        Err(Error::conflict(format!(
            "{} is online in another running process. Join under another name, or with \
             takeover: true if that agent is you.",
            self.look(|project| project.handle(agent))
        )))
    }

    fn agent_that_joined(&self, voice: Voice, outcome: &[u8]) -> Option<AgentId> {
        let handle: AgentRef = decode_outcome::<Joined>(outcome).ok()?.ok()?.agent.parse().ok()?;
        let voice = Voice { role: Role::Persona(handle.name), ..voice };
        Some(self.look(|project| project.resumed_by(&voice))?.0)
    }

    pub async fn leave(
        self: Arc<Self>,
        voice: Voice,
        once: Once,
        leave: Leave,
        process: Option<ProcessId>,
    ) -> Result<Bytes, Refusal> {
        if let Ok(Some(agent)) = self.look(|project| project.caller(&voice)) {
            if let Err(conflict) = self.require_holder(agent, process).await {
                return Ok(encode_refusal(conflict));
            }
            // Queued first, so that the count of unread rows is right.
            self.commit_progress(agent);
        }
        self.propose(once, Action::Leave(voice, leave)).await
    }

    pub async fn attend(
        self: Arc<Self>,
        voice: Voice,
        cursor: Option<String>,
        process: Option<ProcessId>,
        wait: Duration,
    ) -> Served<Attended> {
        let agent = self.enrolled(voice).await?;
        let takeovers = self.look(|project| project.takeovers(agent));
        let is_superseded = || {
            let lost =
                |process| self.look(|project| project.is_superseded(agent, process, takeovers));
            process.is_some_and(lost)
        };
        if is_superseded() {
            return Ok(Attended { superseded: true });
        }
        self.acknowledge(agent, cursor.as_deref());
        if wait.is_zero() {
            return Ok(Attended { superseded: false });
        }
        let until = Instant::now() + wait;
        let _wait = Wait::begin(&self, agent, process.map_or(WaitKind::Other, WaitKind::Attend))?;
        let joins = self.presence.joins_of(agent);
        loop {
            let joined = joins.notified();
            if is_superseded() {
                return Ok(Attended { superseded: true });
            }
            // A joiner that hangs up as its join commits tells nobody.
            if timeout_at(until, joined).await.is_err() && !is_superseded() {
                process.inspect(|process| self.presence.expect(agent, *process));
                return Ok(Attended { superseded: false });
            }
        }
    }

    /// The agent that a voice pulls as. A human or a declared persona gets its cursor here.
    pub(super) async fn enrolled(&self, voice: Voice) -> Served<AgentId> {
        if let Some(agent) = self.look(|project| project.puller(&voice))? {
            return Ok(agent);
        }
        let outcome = self.submit(Action::Enrol(voice)).await.map_err(|_| Refusal::Unknown)??;
        Ok(decode_outcome(&outcome).map_err(|_| Refusal::Unknown)??)
    }

    /// Notes that the agent is here and has read up to `cursor`. Returns the cursor's position,
    /// unless it is not one of this agent's.
    pub(super) fn acknowledge(
        self: &Arc<Self>,
        agent: AgentId,
        cursor: Option<&str>,
    ) -> Option<Position> {
        self.presence.see(agent);
        let position = self.node.seal(self.project.id, CursorKind::Pull(agent)).read(cursor?)?;
        if !self.look(|project| project.has_reached(agent, position)) {
            return None;
        }
        if position > self.progress(agent).1.acknowledged {
            self.presence
                .advance(agent, Progress { acknowledged: position, ..Progress::default() });
            self.wake(agent);
        }
        Some(position)
    }

    /// Notes that the caller is here, if it is an agent with a record.
    pub(super) fn see(&self, voice: &Voice) -> Result<Option<AgentId>> {
        let agent = self.look(|project| project.caller(voice))?;
        Ok(agent.inspect(|agent| self.presence.note_call(*agent)))
    }

    pub(super) fn look_with_presence<T>(
        &self,
        look: impl FnOnce(&Project, &Overlay<'_>) -> T,
    ) -> T {
        let presence = &|agent| self.presence.of(agent);
        let control = &self.node.replicas.control;
        let is_member = &|account| control.state().is_member(self.project.id, account);
        self.look(|project| look(project, &Overlay { now: now(), presence, is_member }))
    }

    pub async fn peers(
        self: Arc<Self>,
        voice: Voice,
        room: Option<Name>,
        first_id: u64,
        limit: usize,
    ) -> Served<Peers> {
        self.see(&voice)?;
        // The list is of members, and one may have been added or removed a moment ago.
        self.node.catch_up().await?;
        let seal = self.node.seal(self.project.id, CursorKind::Peers);
        self.look_with_presence(|project, overlay| {
            let room = room.map(|name| project.room_named(&name)).transpose()?;
            let (peers, more) = seal.page_list(project.peers(room, first_id, overlay), limit);
            Ok(Peers { peers, more })
        })
    }

    pub async fn rooms(
        self: Arc<Self>,
        voice: Voice,
        first_id: u64,
        limit: usize,
    ) -> Served<Rooms> {
        self.see(&voice)?;
        let seal = self.node.seal(self.project.id, CursorKind::Rooms);
        let (rooms, more) = self.look(|project| seal.page_list(project.room_list(first_id), limit));
        Ok(Rooms { rooms, more })
    }
}

//! One project's records, the indexes derived from them, and the small steps that commands share.

use std::collections::{BTreeSet, HashMap};
use std::io;

use hubbub_model::suggest::{did_you_mean, near};
use hubbub_model::{AccountId, AgentId, Error, Moment, Name, ProjectId, Result, RoomId};
use serde::{Deserialize, Serialize};

use super::agent::{Agent, Progress, Subscription};
use super::feed::Feed;
use super::reservations::Reservation;
use super::setup::Setup;
use super::tasks::Task;
use super::threads::Thread;
use super::{Memory, ProjectRef, files};
use crate::codec;
use crate::keys::{RecordKey, table};
use crate::log::{LogId, Logs};
use crate::table::{Captured, Changes, Table};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Head {
    pub name: Name,
    pub last_seq: u64,
    pub last_at: Moment,
    /// The stored copy of `Logs::expired_seq`.
    expired_seq: u64,
    /// Rows from this instant on have not expired.
    pub expired_before: Moment,
    pub is_deleted: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Room {
    pub name: Name,
    pub topic: Option<String>,
}

#[derive(Debug)]
pub struct Project {
    pub(super) id: ProjectId,
    pub(super) head: Head,
    /// The head that sled has.
    captured: Option<Head>,
    pub(super) rooms: Table<Room, { table::ROOMS }>,
    pub(super) agents: Table<Agent, { table::AGENTS }>,
    /// When each redacted row was, by seq.
    pub(super) redactions: Table<Moment, { table::REDACTIONS }>,
    /// By the `seq` of their `ask`.
    pub(super) tasks: Table<Task, { table::TASKS }>,
    /// By the hash of their `subject_ref`.
    pub(super) threads: Table<Thread, { table::THREADS }>,
    pub(super) reservations: Table<Reservation, { table::RESERVATIONS }>,
    pub(super) files: Table<files::Record, { table::FILES }>,
    pub(super) memory: Memory,
    pub(super) setup: Setup,
    pub(super) logs: Logs,
    pub(super) feed: Feed,
    pub(super) index: Index,
}

#[derive(Debug, Default)]
pub(super) struct Index {
    pub room_ids: HashMap<Name, RoomId>,
    pub members: HashMap<RoomId, BTreeSet<AgentId>>,
    pub by_short_name: HashMap<Name, Vec<AgentId>>,
    pub by_account: HashMap<AccountId, Vec<AgentId>>,
    pub pending_files: BTreeSet<u64>,
}

impl Index {
    fn add_agent(&mut self, id: AgentId, agent: &Agent) {
        self.by_short_name.entry(agent.short_name().clone()).or_default().push(id);
        self.by_account.entry(agent.account).or_default().push(id);
        for room in agent.rooms() {
            self.members.entry(room).or_default().insert(id);
        }
    }
}

impl Project {
    pub(super) fn new(project: &ProjectRef) -> Self {
        let name = project.name.clone();
        let head = Head {
            name,
            last_seq: 0,
            last_at: Moment(0),
            expired_seq: 0,
            expired_before: Moment(0),
            is_deleted: false,
        };
        let mut project = Self::empty(project.id, head, None);
        project.add_room(Name::MAIN, None);
        project
    }

    pub(super) fn from_head(key: RecordKey, value: &[u8]) -> io::Result<Self> {
        if key.table != table::PROJECT_HEADS {
            return Err(key.unknown());
        }
        let head: Head = codec::decode(value)?;
        let mut project = Self::empty(ProjectId(key.scope), head.clone(), Some(head));
        project.logs.expired_seq = project.head.expired_seq;
        if project.is_deleted() {
            // A call that raced the deletion may still look for it.
            project.add_room(Name::MAIN, None);
        }
        Ok(project)
    }

    fn empty(id: ProjectId, head: Head, captured: Option<Head>) -> Self {
        let (rooms, agents, redactions, logs, index) = Default::default();
        let (tasks, threads, reservations, files, feed) = Default::default();
        Self {
            id,
            head,
            captured,
            rooms,
            agents,
            redactions,
            tasks,
            threads,
            reservations,
            files,
            memory: Memory::default(),
            setup: Setup::default(),
            logs,
            feed,
            index,
        }
    }

    pub(super) fn load(&mut self, key: RecordKey, value: &[u8]) -> io::Result<()> {
        match key.table {
            table::ROOMS => {
                let room = self.rooms.load(key.id, value)?;
                self.index.room_ids.insert(room.name.clone(), RoomId(key.id));
            }
            table::AGENTS => {
                self.index.add_agent(AgentId(key.id), self.agents.load(key.id, value)?)
            }
            table::REDACTIONS => _ = self.redactions.load(key.id, value)?,
            table::TASKS => self.feed.add(key.id, self.tasks.load(key.id, value)?),
            table::THREADS => _ = self.threads.load(key.id, value)?,
            table::RESERVATIONS => _ = self.reservations.load(key.id, value)?,
            table::FILES => {
                let is_pending = self.files.load(key.id, value)?.is_pending();
                self.index.pending_files.extend(is_pending.then_some(key.id));
            }
            table::MEMORY => self.memory.load(key.id, value)?,
            table::SETUP => self.setup.load(key.id, value)?,
            table::LOG_HEADS => self.logs.load(key.id, value)?,
            _ => return Err(key.unknown()),
        }
        Ok(())
    }

    pub(super) fn capture(&mut self, changes: &mut Changes) {
        let scope = self.id.0;
        self.head.expired_seq = self.logs.expired_seq;
        if self.captured.as_ref() != Some(&self.head) {
            self.captured = Some(self.head.clone());
            let key = RecordKey { table: table::PROJECT_HEADS, scope, id: 0 };
            changes.put(key.encode(), &self.head);
            if self.is_deleted() {
                self.tables().iter().for_each(|table| table.capture_as_deleted(scope, changes));
                self.logs.capture_as_deleted(scope, changes);
            }
        }
        if !self.is_deleted() {
            self.tables().iter_mut().for_each(|table| table.capture(scope, changes));
            self.logs.capture(scope, changes);
        }
    }

    fn tables(&mut self) -> [&mut dyn Captured; 9] {
        let Self { rooms, agents, redactions, tasks, threads, reservations, files, .. } = self;
        let (memory, setup) = (&mut self.memory.entries, &mut self.setup);
        [rooms, agents, redactions, tasks, threads, reservations, files, memory, setup]
    }

    pub fn reference(&self) -> ProjectRef {
        ProjectRef { id: self.id, name: self.head.name.clone() }
    }

    pub(super) fn agent(&self, id: AgentId) -> &Agent {
        self.agents.get(id.0).expect("agents are never removed")
    }

    pub(super) fn agent_mut(&mut self, id: AgentId) -> &mut Agent {
        self.agents.get_mut(id.0).expect("agents are never removed")
    }

    pub(super) fn room(&self, id: RoomId) -> &Room {
        self.rooms.get(id.0).expect("rooms are never removed")
    }

    pub fn handle(&self, id: AgentId) -> String {
        self.agent(id).handle(&self.head.name).to_string()
    }

    pub fn room_name(&self, id: RoomId) -> &Name {
        &self.room(id).name
    }

    pub fn room_named(&self, name: &Name) -> Result<RoomId> {
        self.index.room_ids.get(name).copied().ok_or_else(|| {
            let rooms = self.rooms.from(0).map(|(_, room)| (room.name.as_str(), &room.name));
            Error::not_found(format!(
                "There is no room \"{name}\" in \"{}\".{} list_rooms shows them, and create_room \
                 makes one.",
                self.head.name,
                did_you_mean(near(name.as_str(), rooms)),
            ))
        })
    }

    pub fn members(&self, room: RoomId) -> &BTreeSet<AgentId> {
        static NOBODY: BTreeSet<AgentId> = BTreeSet::new();
        self.index.members.get(&room).unwrap_or(&NOBODY)
    }

    /// What is committed of the agent's progress. Nothing, if this replica has not heard of it.
    pub fn progress(&self, id: AgentId) -> Progress {
        self.agents.get(id.0).map(|agent| agent.progress).unwrap_or_default()
    }

    pub(super) fn advance(&mut self, id: AgentId, progress: Progress) {
        if let Some(agent) = self.agents.get_mut(id.0) {
            agent.advance(progress);
        }
    }

    /// How many rows have ever been due to the agent.
    pub fn ever_due(&self, id: AgentId) -> u64 {
        let agent = self.agent(id);
        let logs = agent.rooms().map(LogId::Room).chain([LogId::Inbox(id)]);
        let counted: u64 = logs.map(|log| self.logs.head(log).count).sum();
        counted.saturating_add_signed(agent.due_offset)
    }

    pub(super) fn add_room(&mut self, name: Name, topic: Option<String>) -> RoomId {
        let id = RoomId(self.rooms.next_id());
        self.index.room_ids.insert(name.clone(), id);
        self.rooms.insert(id.0, Room { name, topic });
        id
    }

    pub(super) fn add_agent(&mut self, agent: Agent) -> AgentId {
        let id = AgentId(self.agents.next_id());
        self.index.add_agent(id, &agent);
        self.agents.insert(id.0, agent);
        id
    }

    pub(super) fn subscribe(&mut self, id: AgentId, room: RoomId) {
        if self.index.members.entry(room).or_default().insert(id) {
            let head = self.logs.head(LogId::Room(room));
            let agent = self.agent_mut(id);
            agent.due_offset -= head.count.cast_signed();
            agent.subscriptions.push(Subscription {
                room,
                after_seq: head.last_seq,
                until_seq: None,
            });
        }
    }

    pub(super) fn unsubscribe(&mut self, id: AgentId, room: RoomId) {
        if self.index.members.entry(room).or_default().remove(&id) {
            let head = self.logs.head(LogId::Room(room));
            let agent = self.agent_mut(id);
            agent.due_offset += head.count.cast_signed();
            let read_seq = agent.progress.acknowledged.seq;
            agent.subscriptions.retain_mut(|stay| {
                if stay.room != room || stay.until_seq.is_some() {
                    return true;
                }
                stay.until_seq = Some(head.last_seq);
                head.last_seq > stay.after_seq.max(read_seq)
            });
        }
    }
}

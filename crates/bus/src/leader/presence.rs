//! What the leader knows of a project's agents before the log does: how far they have read, when
//! they were seen, and which of their calls are waiting.
//!
//! Its lock is the innermost: the shard's state may be held while it is taken, never the reverse.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hubbub_model::{AgentId, Error, Position, ProcessId, Result};
use hubbub_store::shard::{Presence, Progress};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::Site;
use crate::now;

const WAITS_PER_AGENT_MAX: usize = 256;
/// How long a process counts as attending after a join or between two calls of `attend`.
const RENEWAL_GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WaitKind {
    Pull,
    Attend(ProcessId),
    Other,
}

/// Whether some process other than the asking one is there for an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attendance {
    Nobody,
    Expected,
    Present,
}

#[derive(Default)]
pub struct Presences(Mutex<Known>);

#[derive(Default)]
struct Known {
    agents: HashMap<AgentId, Live>,
    /// How many pulls each agent has open, so that a new row looks at these agents alone.
    pulls: BTreeMap<AgentId, usize>,
    /// The calls that wait for an agent's mail without taking it.
    watchers: BTreeMap<AgentId, watch::Sender<()>>,
}

#[derive(Default)]
struct Live {
    progress: Progress,
    waits: Vec<WaitKind>,
    expected: Option<(ProcessId, Instant)>,
    /// No unread row up to here is addressed to it.
    searched: Position,
    joins: Arc<Notify>,
}

/// A waiting call. It keeps its agent online, and is dropped as soon as the caller has gone.
pub struct Wait<'a> {
    site: &'a Site,
    agent: AgentId,
    kind: WaitKind,
}

impl<'a> Wait<'a> {
    pub fn begin(site: &'a Site, agent: AgentId, kind: WaitKind) -> Result<Self> {
        let known = &mut *site.presence.0.lock();
        let live = known.agents.entry(agent).or_default();
        if live.waits.len() >= WAITS_PER_AGENT_MAX {
            return Err(Error::rate_limited(format!(
                "This agent has {WAITS_PER_AGENT_MAX} calls waiting. Retry when one has ended."
            )));
        }
        live.waits.push(kind);
        live.expected.take_if(|(process, _)| kind == WaitKind::Attend(*process));
        if kind == WaitKind::Pull {
            *known.pulls.entry(agent).or_default() += 1;
        }
        Ok(Self { site, agent, kind })
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let Self { site, agent, kind } = *self;
        site.presence.refresh_if_waiting(agent, site);
        let known = &mut *site.presence.0.lock();
        let waits = &mut known.agents.entry(agent).or_default().waits;
        waits.iter().position(|wait| *wait == kind).map(|index| waits.swap_remove(index));
        if kind == WaitKind::Pull
            && let Some(pulls @ 2..) = known.pulls.remove(&agent)
        {
            known.pulls.insert(agent, pulls - 1);
        }
    }
}

impl Presences {
    pub fn of(&self, agent: AgentId) -> Presence {
        let presence =
            |live: &Live| Presence { progress: live.progress, waiting: !live.waits.is_empty() };
        self.0.lock().agents.get(&agent).map(presence).unwrap_or_default()
    }

    pub fn advance(&self, agent: AgentId, progress: Progress) {
        let mut known = self.0.lock();
        let live = known.agents.entry(agent).or_default();
        live.progress = live.progress.merge(progress);
    }

    pub fn note_call(&self, agent: AgentId) {
        let now = now();
        self.advance(agent, Progress { last_seen: now, last_call: now, ..Progress::default() });
    }

    pub fn see(&self, agent: AgentId) {
        self.advance(agent, Progress { last_seen: now(), ..Progress::default() });
    }

    /// A wait that began before its agent left does not bring it back.
    pub fn refresh_if_waiting(&self, agent: AgentId, site: &Site) {
        let presence = self.of(agent);
        if presence.waiting && !site.look(|project| project.has_left(agent, presence)) {
            self.see(agent);
        }
    }

    /// The process has just been heard from, and is about to attend.
    pub fn expect(&self, agent: AgentId, process: ProcessId) {
        let until = Instant::now() + RENEWAL_GRACE;
        self.0.lock().agents.entry(agent).or_default().expected = Some((process, until));
    }

    /// Told whenever someone joins as the agent, for as long as a [`Wait`] of it lasts.
    pub fn joins_of(&self, agent: AgentId) -> Arc<Notify> {
        self.0.lock().agents.entry(agent).or_default().joins.clone()
    }

    pub fn tell_of_join(&self, agent: AgentId) {
        self.0.lock().agents.get(&agent).inspect(|live| live.joins.notify_waiters());
    }

    /// Only processes that `counts` are looked at.
    pub fn attendance(&self, agent: AgentId, counts: impl Fn(ProcessId) -> bool) -> Attendance {
        let attends = |wait: &WaitKind| matches!(wait, WaitKind::Attend(it) if counts(*it));
        match self.0.lock().agents.get(&agent) {
            Some(live) if live.waits.iter().any(attends) => Attendance::Present,
            Some(Live { expected: Some((it, until)), .. })
                if counts(*it) && Instant::now() < *until =>
            {
                Attendance::Expected
            }
            _ => Attendance::Nobody,
        }
    }

    pub fn agents(&self) -> Vec<AgentId> {
        self.0.lock().agents.keys().copied().collect()
    }

    /// Those who wait for mail: all, or only those among `members`.
    pub fn listeners(&self, members: Option<&BTreeSet<AgentId>>) -> BTreeSet<AgentId> {
        let Known { pulls, watchers, .. } = &*self.0.lock();
        let listens = |agent: &&AgentId| pulls.contains_key(agent) || watchers.contains_key(agent);
        let is_member = |agent: &&AgentId| members.is_none_or(|members| members.contains(agent));
        match members.filter(|members| members.len() < pulls.len() + watchers.len()) {
            Some(few) => few.iter().filter(listens).copied().collect(),
            None => pulls.keys().chain(watchers.keys()).filter(is_member).copied().collect(),
        }
    }

    pub fn has_listeners(&self) -> bool {
        let known = self.0.lock();
        !known.pulls.is_empty() || !known.watchers.is_empty()
    }

    /// Changes when the agent may have new mail.
    pub fn watch_mail(&self, agent: AgentId) -> watch::Receiver<()> {
        self.0.lock().watchers.entry(agent).or_default().subscribe()
    }

    pub fn tell_watchers(&self, agent: AgentId) {
        self.0.lock().watchers.get(&agent).map(|watchers| watchers.send(()));
    }

    pub fn forget_ended_watches(&self) {
        self.0.lock().watchers.retain(|_, watchers| !watchers.is_closed());
    }

    /// Notes that the search for an addressed row has come this far, and returns the furthest.
    pub fn searched(&self, agent: AgentId, position: Position) -> Position {
        let mut known = self.0.lock();
        let searched = &mut known.agents.entry(agent).or_default().searched;
        *searched = position.max(*searched);
        *searched
    }

    pub fn is_pulling(&self, agent: AgentId) -> bool {
        self.0.lock().pulls.contains_key(&agent)
    }

    pub fn open_pulls(&self) -> usize {
        self.0.lock().pulls.values().sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().agents.is_empty()
    }

    /// Forgets an agent of which the log knows everything.
    pub fn forget_if_idle(&self, agent: AgentId, committed: Progress) {
        let agents = &mut self.0.lock().agents;
        let is_idle = |live: &Live| {
            live.waits.is_empty()
                && committed.merge(live.progress) == committed
                && live.expected.is_none_or(|(_, until)| until <= Instant::now())
        };
        if agents.get(&agent).is_some_and(is_idle) {
            agents.remove(&agent);
        }
    }
}

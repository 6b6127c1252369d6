//! What hooks remember between runs: which context joined as which agent, and how far it has read.

use std::time::{Duration, SystemTime};

use hubbub_model::{AgentRef, ProcessId, Result};
use serde::{Deserialize, Serialize};

use super::event::{Event, Moment};
use crate::install::Scope;
use crate::off_thread;
use crate::record::{Content, Record};
use crate::streak::Streak;

const AGENTS_MAX: usize = 4;
/// Two hooks start in any order, so one can run twice in a row while both are there.
const PASSES_MAX: u32 = 2;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// One context of a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub agents: Vec<Membership>,
    /// The cursor of rows that were given to the harness. A later step of the model confirms it.
    pub offered: Option<String>,
    pub is_idle: bool,
    /// The one watcher that may wake it.
    pub watcher: Option<u64>,
    pub streak: Streak,
    /// A bus that did not answer is left alone until then.
    pub silent_until: Option<SystemTime>,
    /// Whose hooks serve it, where the user's and the project's settings both have them.
    server: Option<Scope>,
    /// The runs of the other's hooks since the last of those.
    passes: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub handle: AgentRef,
    pub process: Option<ProcessId>,
    /// The agent's count of rows due when unread ones were last announced.
    pub announced: u64,
    /// The addressed row for which an announcement last held a stop or woke it.
    pub called_for_seq: Option<u64>,
}

/// Who last joined as an agent on this machine.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    handle: Option<AgentRef>,
    /// The stdio front end, whose calls the node tells from those of a usurper.
    process: Option<ProcessId>,
    context: String,
    conversation: String,
    place: String,
}

impl Content for Context {
    const FOLDER: &'static str = "contexts";
}

impl Content for Holder {
    const FOLDER: &'static str = "agents";
}

fn place(event: &Event) -> String {
    format!("{} {}", event.harness, event.folder())
}

/// The stdio front end has joined as the agent. The hook that follows the call completes this.
pub async fn note_holder(handle: &AgentRef, process: ProcessId) {
    let noted = async {
        // Only `mcp add` and hooks make the state folder.
        if !tokio::fs::try_exists(hubbub_client::local::state_dir()?).await.unwrap_or(false) {
            return Ok(());
        }
        let mut holder = Record::<Holder>::open(&handle.to_string()).await?;
        if holder.process != Some(process) {
            *holder = Holder { process: Some(process), ..Holder::default() };
        }
        holder.save().await
    };
    if let Err(error) = noted.await {
        tracing::debug!(%error, "hooks will not know this process");
    }
}

impl Context {
    /// Whether this hook acts. If two did at one event, the second would take itself for a later
    /// step, and acknowledge what the first has only offered.
    pub fn is_served_by(&mut self, scope: Scope, event: &Event) -> bool {
        let may_change = matches!(event.moment, Moment::Start | Moment::Prompt);
        if self.server.is_none_or(|it| it == scope) || (may_change && self.passes >= PASSES_MAX) {
            (self.server, self.passes) = (Some(scope), 0);
            return true;
        }
        self.passes = self.passes.saturating_add(1);
        false
    }

    pub async fn join(&mut self, event: &Event, handle: AgentRef) -> Result<()> {
        let mut holder = Record::<Holder>::open(&handle.to_string()).await?;
        let is_kins =
            holder.conversation == event.conversation && holder.context != event.context();
        if is_kins && event.subagent().is_some() {
            return Ok(());
        }
        holder.handle = event.subagent().is_none().then(|| handle.clone());
        (holder.context, holder.place) = (event.context(), place(event));
        holder.conversation = event.conversation.clone();
        self.leave(&handle);
        let process = holder.process;
        self.agents.push(Membership { handle, process, announced: 0, called_for_seq: None });
        self.agents.drain(..self.agents.len().saturating_sub(AGENTS_MAX));
        holder.save().await
    }

    /// The account's part of the handle may have changed since the join.
    pub fn leave(&mut self, AgentRef { project, name, .. }: &AgentRef) {
        self.agents.retain(|it| (&it.handle.project, &it.handle.name) != (project, name));
    }

    /// Forgets the agents that another context has joined as since.
    pub async fn keep_own(&mut self, event: &Event) -> Result<()> {
        for agent in self.agents.clone() {
            let holder = Record::<Holder>::find(&agent.handle.to_string()).await?;
            if holder.is_some_and(|holder| holder.context != event.context()) {
                self.agents.retain(|kept| *kept != agent);
            }
        }
        Ok(())
    }
}

/// The agent that last joined from this harness in this folder. Also clears out old records.
pub async fn last_agent_here(event: &Event) -> Result<Option<AgentRef>> {
    let place = place(event);
    off_thread(move || {
        let mut found = Vec::new();
        for folder in [Context::folder()?, Holder::folder()?] {
            for file in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let age = file.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
                if age > Some(KEPT_FOR) {
                    let _ = std::fs::remove_file(file.path());
                } else if let Ok(text) = std::fs::read_to_string(file.path())
                    && let Some(holder) = Holder::parse(&text).filter(|it| it.place == place)
                {
                    found.extend(holder.handle.map(|handle| (age, handle)));
                }
            }
        }
        Ok(found.into_iter().min_by_key(|(age, _)| *age).map(|(_, handle)| handle))
    })
    .await
}

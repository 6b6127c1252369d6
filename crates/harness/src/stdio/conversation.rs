//! One conversation of a harness: the agents that it speaks for, and its calls.

use std::sync::Arc;
use std::time::Duration;

use hubbub_client::Speaker;
use hubbub_model::ops::{
    Join, Leave, ListPeers, ListRooms, Operation, PullMessages, SendMessage, Whoami,
};
use hubbub_model::schema::Object;
use hubbub_model::{AgentRef, Error, ProcessId, Result};
use hubbub_server::table::Entry;
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::RequestId;
use rmcp::service::RequestContext;
use serde_json::Value;

use super::agent::{Agent, Voice};
use super::delivery::Mark;
use super::link::Link;
use super::roster::{self, same_speaker};
use crate::hook;

const AGENTS_MAX: usize = 64;
/// Time for a cancellation that trails the confirming call, or for a pull to carry the cursor.
const ACKNOWLEDGE_DELAY: Duration = Duration::from_millis(200);
/// The tools that take an agent, and yet serve a conversation which cannot say who it is.
const NEED_NO_AGENT: [&str; 3] = [Whoami::NAME, ListPeers::NAME, ListRooms::NAME];

pub struct Conversation {
    link: Arc<Link>,
    process: ProcessId,
    /// `join` and `leave` hold it to their end, so that the calls behind them see the change.
    turn: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The full handles that `join` returned.
    joined: Vec<AgentRef>,
    /// Those, and the agents that it has pulled or sent as without joining.
    agents: Vec<Arc<Agent>>,
}

impl Conversation {
    pub fn new(link: Arc<Link>, process: ProcessId) -> Self {
        Self { link, process, turn: tokio::sync::Mutex::default(), state: Mutex::default() }
    }

    pub async fn call(
        &self,
        entry: &Entry,
        mut arguments: Object,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value> {
        let named = Speaker {
            project: parsed(&arguments, "project")?,
            agent: parsed(&arguments, "agent")?,
        };
        let turn = self.turn.lock().await;
        let defaults = self.link.defaults().await?;
        self.link.fill_seat(&entry.input_schema, &mut arguments).await;
        self.link.fill_repository(&mut arguments).await?;
        let agent = match self.agent_for(entry, &named, defaults, &arguments) {
            Ok(agent) => agent,
            Err(why)
                if NEED_NO_AGENT.contains(&entry.name)
                    || entry.input_schema["properties"].get("agent").is_none() =>
            {
                drop(turn);
                return self.call_as_nobody(entry, arguments, (&named, defaults), why).await;
            }
            Err(why) => return Err(why),
        };
        match entry.name {
            Join::NAME => {
                if let Some(harness) = context.client_info() {
                    arguments.entry("harness").or_insert(harness.name.into());
                }
                self.join(&agent, arguments).await
            }
            Leave::NAME if !arguments.contains_key("room") => self.leave(&agent, arguments).await,
            PullMessages::NAME => {
                drop(turn);
                self.pull(agent, entry, arguments, context).await
            }
            tool => {
                drop(turn);
                if tool == SendMessage::NAME && agent.voice.speaker.agent.is_some() {
                    return Ok(self.speak_as(agent, entry, arguments).await?.1);
                }
                let takes = |name| entry.input_schema["properties"].get(name).is_some();
                let is_unnamed = takes("agent") && agent.voice.speaker.agent.is_none();
                if is_unnamed && !takes("host") && !NEED_NO_AGENT.contains(&tool) {
                    return agent.voice.call_seated(tool, entry.writes, arguments).await;
                }
                agent.voice.call(tool, entry.writes, arguments).await
            }
        }
    }

    /// Another call has come, so the model has the replies that went before it.
    pub fn confirm_replies(&self) {
        for agent in &self.state.lock().agents {
            if agent.delivery.lock().confirm() {
                let agent = Arc::downgrade(agent);
                tokio::spawn(async move {
                    tokio::time::sleep(ACKNOWLEDGE_DELAY).await;
                    if let Some(agent) = agent.upgrade() {
                        agent.acknowledge().await;
                    }
                });
            }
        }
    }

    pub fn withdraw_reply(&self, request: &RequestId) {
        self.state.lock().agents.iter().for_each(|agent| agent.delivery.lock().withdraw(request));
    }

    pub fn agents(&self) -> Vec<Arc<Agent>> {
        self.state.lock().agents.clone()
    }

    fn voice(&self, speaker: Speaker) -> Voice {
        Voice { link: self.link.clone(), process: self.process, speaker }
    }

    /// The agent of a call: a known one, or a new one that is kept only if the call succeeds.
    fn agent_for(
        &self,
        entry: &Entry,
        named: &Speaker,
        defaults: &Speaker,
        arguments: &Object,
    ) -> Result<Arc<Agent>> {
        let mut state = self.state.lock();
        let speaker = roster::resolve(named, &state.joined, defaults)?;
        match state.find(&speaker) {
            Some(agent) if agent.is_superseded() && entry.name != Join::NAME => {
                if entry.name == Leave::NAME && !arguments.contains_key("room") {
                    state.joined.retain(|handle| speaker.agent.as_ref() != Some(handle));
                }
                let name = speaker.agent.map_or("Your name".to_owned(), |name| name.to_string());
                Err(Error::conflict(format!(
                    "{name} was taken over by another process, so this conversation no longer \
                     speaks as it. Join under another name, or with `takeover: true` to take it \
                     back."
                )))
            }
            Some(agent) => Ok(agent),
            None if state.agents.len() >= AGENTS_MAX => Err(Error::too_large(format!(
                "A conversation speaks for at most {AGENTS_MAX} agents. Let one `leave` first."
            ))),
            None => Ok(Arc::new(Agent::new(self.voice(speaker), Arc::default()))),
        }
    }

    /// A call whose success shows that the conversation speaks for the agent. Also returns the
    /// agent as it is kept, which an overlapping call may have done first.
    async fn speak_as(
        &self,
        agent: Arc<Agent>,
        entry: &Entry,
        arguments: Object,
    ) -> Result<(Arc<Agent>, Value)> {
        let is_new = !self.state.lock().holds(&agent);
        let result = agent.voice.call(entry.name, entry.writes, arguments).await?;
        let mut state = self.state.lock();
        let kept = match state.find(&agent.voice.speaker) {
            Some(kept) => kept,
            None if is_new => {
                state.agents.push(agent.clone());
                agent
            }
            // It left during the call, and stays gone.
            None => return Ok((agent, result)),
        };
        kept.attend();
        Ok((kept, result))
    }

    async fn call_as_nobody(
        &self,
        entry: &Entry,
        mut arguments: Object,
        (named, defaults): (&Speaker, &Speaker),
        why: Error,
    ) -> Result<Value> {
        arguments.remove("agent");
        let default = roster::default_project(&self.state.lock().joined, defaults);
        let speaker = Speaker { project: roster::named_project(named).or(default), agent: None };
        let mut result = self.voice(speaker).call(entry.name, entry.writes, arguments).await?;
        if let Some(here) = result.get_mut("here").and_then(Value::as_object_mut) {
            here.remove("render");
            here.insert("hint".to_owned(), why.message.into());
        }
        Ok(result)
    }

    async fn join(&self, agent: &Arc<Agent>, arguments: Object) -> Result<Value> {
        agent.acknowledge().await;
        let result = agent.voice.call(Join::NAME, Join::WRITES, arguments).await?;
        let handle: AgentRef = result["agent"].as_str().unwrap_or_default().parse()?;
        let speaker = roster::speaker_of(&handle);
        hook::note_holder(&handle, self.process).await;
        let mut state = self.state.lock();
        if agent.voice.speaker == speaker && !agent.is_superseded() && state.holds(agent) {
            agent.attend();
        } else {
            // What the name's other holder has acknowledged since is not known here.
            let delivery =
                if agent.is_superseded() { Arc::default() } else { agent.delivery.clone() };
            let joined = Arc::new(Agent::new(self.voice(speaker.clone()), delivery));
            joined.attend();
            state.forget(&agent.voice.speaker);
            state.forget(&speaker);
            state.agents.push(joined);
        }
        if !state.joined.contains(&handle) {
            state.joined.push(handle);
        }
        Ok(result)
    }

    /// The conversation then has no claim on the name: its next `join` without one mints another.
    async fn leave(&self, agent: &Arc<Agent>, arguments: Object) -> Result<Value> {
        agent.acknowledge().await;
        // A renewal that came after the leave would bring the agent back online.
        agent.stop_attending();
        let result = agent.voice.call(Leave::NAME, Leave::WRITES, arguments).await;
        let mut state = self.state.lock();
        if result.is_ok() {
            state.forget(&agent.voice.speaker);
        } else if state.holds(agent) {
            agent.attend();
        }
        result
    }

    async fn pull(
        &self,
        agent: Arc<Agent>,
        entry: &Entry,
        mut arguments: Object,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value> {
        // The model's own cursor comes first: that it has one shows that it has the rows.
        let carried = agent.delivery.lock().cursor().filter(|_| !arguments.contains_key("cursor"));
        let as_given = carried.is_some().then(|| arguments.clone());
        arguments.extend(carried.map(|cursor| ("cursor".to_owned(), cursor.into())));
        let (agent, mut page) = self.speak_as(agent, entry, arguments).await?;
        // A hook or a bridge may have delivered and acknowledged rows past the carried cursor.
        if let Some(arguments) = as_given.filter(|_| page["redelivered"] == true) {
            page = agent.voice.call(entry.name, entry.writes, arguments).await?;
        }
        let last_seq = page["messages"].as_array().and_then(|rows| rows.last()?["seq"].as_u64());
        let last_seq = last_seq.or(page["expired"]["through_seq"].as_u64());
        if let (Some(seq), Some(cursor)) = (last_seq, page["next_cursor"].as_str())
            && !context.ct.is_cancelled()
        {
            agent.delivery.lock().offer(context.id.clone(), Mark { seq, cursor: cursor.into() });
        }
        Ok(page)
    }
}

impl State {
    fn find(&self, speaker: &Speaker) -> Option<Arc<Agent>> {
        self.agents.iter().find(|agent| same_speaker(&agent.voice.speaker, speaker)).cloned()
    }

    fn holds(&self, agent: &Arc<Agent>) -> bool {
        self.agents.iter().any(|held| Arc::ptr_eq(held, agent))
    }

    fn forget(&mut self, speaker: &Speaker) {
        self.joined.retain(|handle| !same_speaker(&roster::speaker_of(handle), speaker));
        for agent in self.agents.extract_if(.., |held| same_speaker(&held.voice.speaker, speaker)) {
            agent.stop_attending();
        }
    }
}

fn parsed<T: std::str::FromStr<Err = Error>>(arguments: &Object, name: &str) -> Result<Option<T>> {
    let parsed = arguments.get(name).and_then(Value::as_str).map(str::parse).transpose();
    parsed.map_err(|error| Error::invalid_argument(format!("`{name}`: {error}")))
}

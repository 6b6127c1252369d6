//! From what a call says of its speaker to an agent of the project.

use hubbub_model::ops::Template;
use hubbub_model::suggest::{did_you_mean, listed, near};
use hubbub_model::{AccountId, AgentId, Error, Handle, Moment, Name, Result, RoomId};
use serde::{Deserialize, Serialize};

use super::Project;
use super::agent::Agent;

/// Who is calling, as far as the token, the arguments and the connection say.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Voice {
    pub account: AccountId,
    /// The account's handle in the project.
    pub name: Name,
    pub role: Role,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// A persona that must have joined.
    Persona(Name),
    /// A persona that the token is pinned to. That declares it, so it needs no join.
    Pinned(Name),
    /// The account's default persona, for a call that names none. It neither joins nor pulls,
    /// since any number of conversations may be behind it.
    Default(Definition),
    Human,
    Unnamed,
}

/// What a persona's record starts with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub name: Name,
    pub role: Option<String>,
}

impl From<Name> for Definition {
    fn from(name: Name) -> Self {
        Self { name, role: None }
    }
}

impl From<&Template> for Definition {
    fn from(template: &Template) -> Self {
        Self { name: template.name.clone(), role: template.role.clone() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// An account with no other persona may send unnamed.
    Send,
    /// Only an agent can do it.
    Act,
}

/// An agent, which may not have a record yet. None is made until a command is known to succeed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Party {
    Known(AgentId),
    New { account: AccountId, name: Name, persona: Option<Definition> },
}

impl Party {
    pub fn id(&self) -> Option<AgentId> {
        if let Self::Known(id) = self { Some(*id) } else { None }
    }
}

impl Voice {
    pub fn persona(&self) -> Option<&Name> {
        match &self.role {
            Role::Persona(name) | Role::Pinned(name) => Some(name),
            Role::Default(persona) => Some(&persona.name),
            Role::Human | Role::Unnamed => None,
        }
    }

    /// Whether the token, an argument or the connection has said which persona speaks.
    pub fn is_named(&self) -> bool {
        matches!(self.role, Role::Persona(_) | Role::Pinned(_))
    }
}

impl Project {
    /// The agent that a call acts as, or `None` if it is yet to get a record.
    pub fn speaker(&self, voice: &Voice, purpose: Purpose) -> Result<Option<AgentId>> {
        self.speaking_party(voice, purpose).map(|party| party.id())
    }

    /// As `speaker`, for a call that an account may make with no agent.
    pub fn caller(&self, voice: &Voice) -> Result<Option<AgentId>> {
        if voice.role == Role::Unnamed { Ok(None) } else { self.speaker(voice, Purpose::Act) }
    }

    /// The agent that may pull, or `None` if it must be enrolled first.
    pub fn puller(&self, voice: &Voice) -> Result<Option<AgentId>> {
        if matches!(voice.role, Role::Default(_)) {
            return Err(self.say_who(voice));
        }
        Ok(self.speaker(voice, Purpose::Act)?.filter(|id| self.agent(*id).enrolled))
    }

    /// The `from` of a send by this voice.
    pub fn render(&self, voice: &Voice) -> Result<String> {
        self.speaking_party(voice, Purpose::Send).map(|party| self.party_handle(&party).to_string())
    }

    pub(super) fn speaking_party(&self, voice: &Voice, purpose: Purpose) -> Result<Party> {
        let party = |persona| self.party(voice.account, &voice.name, persona);
        match &voice.role {
            Role::Human => Ok(party(None)),
            Role::Pinned(persona) => Ok(party(Some(persona))),
            Role::Default(persona) => Ok(self.defined_party(voice, persona)),
            Role::Persona(persona) => match party(Some(persona)) {
                Party::New { .. } => Err(self.never_joined(voice, persona)),
                known => Ok(known),
            },
            Role::Unnamed => {
                let implicit = Name::AGENT;
                if purpose == Purpose::Send && self.personas(voice).all(|name| *name == implicit) {
                    return Ok(self.party(voice.account, &voice.name, Some(&implicit)));
                }
                Err(self.say_who(voice))
            }
        }
    }

    /// The agents whose direct messages a caller may read, who acts as `speaker`.
    pub(super) fn readers(&self, voice: &Voice, speaker: Option<AgentId>) -> Vec<AgentId> {
        if voice.role == Role::Human {
            self.agents_of(voice.account).to_vec()
        } else {
            Vec::from_iter(speaker)
        }
    }

    /// Gives the party a record if it has none. A new persona starts out in `main`.
    pub(super) fn realize(&mut self, party: &Party) -> AgentId {
        let (account, name, persona) = match party {
            Party::Known(id) => return *id,
            Party::New { account, name, persona } => (*account, name, persona.as_ref()),
        };
        // One command may name a new party twice.
        let short_name = persona.map(|persona| &persona.name);
        if let Party::Known(id) = self.party(account, name, short_name) {
            return id;
        }
        let role = persona.and_then(|persona| persona.role.clone());
        let id = self
            .add_agent(Agent { role, ..Agent::new(account, name.clone(), short_name.cloned()) });
        if persona.is_some() {
            self.enter_main(id);
        }
        id
    }

    pub(super) fn enter_main(&mut self, id: AgentId) {
        self.agent_mut(id).enrolled = true;
        self.subscribe(id, RoomId::MAIN);
    }

    /// As `realize`, for the party that is making the call.
    pub(super) fn realize_caller(&mut self, party: &Party, at: Moment) -> AgentId {
        let id = self.realize(party);
        self.agent_mut(id).seen_at(at);
        id
    }

    pub(super) fn party(&self, account: AccountId, name: &Name, persona: Option<&Name>) -> Party {
        let is_it = |id: &&AgentId| {
            let agent = self.agent(**id);
            agent.account == account && agent.persona.as_ref() == persona
        };
        let find = |name| self.named(persona.unwrap_or(name)).iter().find(is_it);
        // The caller's node may not have heard of a new handle yet, and the records have.
        let handle =
            || self.agents_of(account).first().map_or(name, |id| &self.agent(*id).account_name);
        match find(name).or_else(|| find(handle())) {
            Some(id) => Party::Known(*id),
            None => Party::New {
                account,
                name: handle().clone(),
                persona: persona.cloned().map(Definition::from),
            },
        }
    }

    /// A record that exists is left as it is.
    pub(super) fn defined_party(&self, voice: &Voice, persona: &Definition) -> Party {
        match self.party(voice.account, &voice.name, Some(&persona.name)) {
            Party::New { account, name, .. } => {
                Party::New { account, name, persona: Some(persona.clone()) }
            }
            known => known,
        }
    }

    pub(super) fn party_handle<'a>(&'a self, party: &'a Party) -> Handle<'a> {
        match party {
            Party::Known(id) => self.agent(*id).handle(&self.head.name),
            Party::New { name, persona, .. } => Handle {
                project: &self.head.name,
                account: name,
                persona: persona.as_ref().map(|it| &it.name),
            },
        }
    }

    pub(super) fn named(&self, name: &Name) -> &[AgentId] {
        self.index.by_short_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn agents_of(&self, account: AccountId) -> &[AgentId] {
        self.index.by_account.get(&account).map_or(&[], Vec::as_slice)
    }

    /// The names of the account's personas, newest first.
    fn personas(&self, voice: &Voice) -> impl Iterator<Item = &Name> {
        self.agents_of(voice.account).iter().rev().filter_map(|id| self.agent(*id).persona.as_ref())
    }

    fn never_joined(&self, voice: &Voice, persona: &Name) -> Error {
        let close = near(persona.as_str(), self.personas(voice).map(|name| (name.as_str(), name)));
        Error::not_found(format!(
            "Your account has no agent \"{persona}\" in \"{}\".{} To start one, call join with \
             agent \"{persona}\".",
            self.head.name,
            did_you_mean(close),
        ))
    }

    fn say_who(&self, voice: &Voice) -> Error {
        let project = &self.head.name;
        Error::invalid_argument(match listed(self.personas(voice)) {
            none if none.is_empty() => format!(
                "This call needs an agent, and your account has none in \"{project}\". Call join \
                 first, then pass the name that it returns as `agent`."
            ),
            personas => format!(
                "Say who you are with `agent`. Your account's agents in \"{project}\" are: \
                 {personas}. If none of them is you, call join to get a name of your own."
            ),
        })
    }
}

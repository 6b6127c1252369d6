//! Personas that are declared and not joined, an account's handle, and the seats that stand for a
//! persona.

use hubbub_model::ops::{Declared, Delta, Installation, PersonaKind};
use hubbub_model::suggest::listed;
use hubbub_model::{AccountId, AgentId, Error, Moment, Name, Position, Result, Seat};

use super::setup::{Fact, Landing, SetupSince};
use super::{Definition, Project, Role, Voice};

const SEATS_PER_ACCOUNT_MAX: usize = 1000;
const LANDINGS_SHOWN_MAX: usize = 20;

impl Project {
    /// A new persona is listed among the peers, offline.
    fn declared(&mut self, voice: &Voice, persona: &Definition, at: Moment) -> AgentId {
        let party = self.defined_party(voice, persona);
        party.id().unwrap_or_else(|| {
            let id = self.realize_caller(&party, at);
            self.agent_mut(id).left_at = at;
            id
        })
    }

    fn with_role(&mut self, id: AgentId, kind: PersonaKind, role: Option<String>) -> Declared {
        let agent = self.agent_mut(id);
        agent.role = role.or(agent.role.take());
        Declared { role: agent.role.clone(), agent: self.handle(id), kind }
    }

    pub(super) fn declare(
        &mut self,
        voice: &Voice,
        persona: Definition,
        role: Option<String>,
        at: Moment,
    ) -> Declared {
        let id = self.declared(voice, &persona, at);
        self.with_role(id, PersonaKind::Ai, role)
    }

    /// Rows keep the `from` that they were sent with. Mail and access go by id, so they follow.
    pub(super) fn rename(&mut self, voice: &Voice, handle: Name, role: Option<String>) -> Declared {
        let human = self.realize(&self.party(voice.account, &voice.name, None));
        let old = self.agent(human).account_name.clone();
        self.index.by_short_name.entry(old).or_default().retain(|id| *id != human);
        // In the order of their ids, as a restart would have them.
        let namesakes = self.index.by_short_name.entry(handle.clone()).or_default();
        namesakes.insert(namesakes.partition_point(|id| *id < human), human);
        for id in self.agents_of(voice.account).to_vec() {
            self.agent_mut(id).account_name = handle.clone();
        }
        self.with_role(human, PersonaKind::Human, role)
    }

    pub(super) fn install(
        &mut self,
        voice: &Voice,
        seat: Seat,
        persona: Option<Definition>,
        replaces: bool,
        at: Moment,
    ) -> Result<Installation> {
        let persona = match (persona, self.seated(voice.account, &seat), &voice.role) {
            (Some(named), ..) => named,
            (None, Err(several), _) => return Err(several),
            (None, Ok(Some(bound)), _) => bound.clone().into(),
            (None, Ok(None), Role::Default(default)) => default.clone(),
            (None, Ok(None), _) => self.unused_name().into(),
        };
        let known = self.defined_party(voice, &persona).id();
        let seats = self.seats_of(voice.account);
        let here = || seats.iter().filter(|it| it.seat == seat);
        match here().find(|it| Some(it.agent) == known) {
            Some(bound) if !replaces || here().count() == 1 => {
                return Ok(self.installation(bound, voice.account));
            }
            None if seats.len() >= SEATS_PER_ACCOUNT_MAX => {
                return Err(Error::too_large(format!(
                    "An account has at most {SEATS_PER_ACCOUNT_MAX} installations in a project. \
                     Pass `agent` in your calls instead."
                )));
            }
            _ => {}
        }
        let agent = self.declared(voice, &persona, at);
        if self.agent(agent).seat.is_unknown() {
            self.agent_mut(agent).seat = seat.clone();
        }
        let landing = Landing { account: voice.account, agent, seat, replaces, at };
        let installation = self.installation(&landing, voice.account);
        self.note(Fact::Landed(landing), at);
        Ok(installation)
    }

    /// The persona that is bound to the seat. A part that `seat` leaves out matches any.
    pub fn seated(&self, account: AccountId, seat: &Seat) -> Result<Option<&Name>> {
        let fits = |it: &&Landing| !seat.is_unknown() && !it.seat.differs_from(seat);
        let matching = || self.seats_of(account).iter().filter(fits);
        let mut names: Vec<_> = matching().flat_map(|it| &self.agent(it.agent).persona).collect();
        names.sort_unstable();
        names.dedup();
        match names[..] {
            [] | [_] => Ok(names.pop()),
            _ => Err(Error::invalid_argument(format!(
                "Several seats match, and are bound to: {}. Say which you are with `agent`. \
                 installation_assert with `persona` and `replace` leaves a seat just one.",
                listed(names)
            ))),
        }
    }

    /// Newest first.
    pub fn installations(&self, account: AccountId) -> impl Iterator<Item = Installation> {
        self.seats_of(account).iter().rev().map(move |it| self.installation(it, account))
    }

    /// What was seeded and what landed, and how far the rows and the facts reach.
    pub fn setup_since(&self, reader: AccountId, since: SetupSince) -> (Delta, Position) {
        let mut delta = Delta::default();
        for fact in self.setup.facts_since(since) {
            match fact {
                Fact::Seeded(record) => _ = delta.seeded.get_or_insert_with(|| record.clone()),
                Fact::Landed(landing) if delta.landed.len() < LANDINGS_SHOWN_MAX => {
                    delta.landed.push(self.installation(landing, reader));
                }
                _ => {}
            }
        }
        (delta, Position { seq: self.head.last_seq, count: self.setup.len() })
    }

    fn seats_of(&self, account: AccountId) -> &[Landing] {
        self.setup.seats.get(&account).map_or(&[], Vec::as_slice)
    }

    fn installation(&self, landing: &Landing, reader: AccountId) -> Installation {
        let Seat { host, path } =
            if landing.account == reader { landing.seat.clone() } else { Seat::default() };
        Installation { agent: self.handle(landing.agent), host, path, at: landing.at }
    }
}

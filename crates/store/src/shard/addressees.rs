//! From the names that a send is addressed to, to agents of the project.

use hubbub_model::suggest::{did_you_mean, listed, near};
use hubbub_model::{AccountId, AgentId, AgentRef, Error, Name, Result};
use serde::{Deserialize, Serialize};

use super::Project;
use super::agent::Agent;
use super::voice::Party;

/// What the control group says of the accounts that a send's addressees may mean.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Members {
    /// Members whose human may have no record yet.
    pub humans: Vec<(AccountId, Name)>,
    /// Accounts that have agents here, and are no longer members.
    pub former: Vec<AccountId>,
}

impl Project {
    pub fn knows_all(&self, audience: &[AgentRef], members: &Members) -> bool {
        audience.iter().all(|written| self.addressee(written, members).is_ok())
    }

    /// Those that have agents here.
    pub fn accounts(&self) -> impl Iterator<Item = AccountId> {
        self.index.by_account.keys().copied()
    }

    pub fn accounts_named_by(&self, audience: &[AgentRef]) -> Vec<AccountId> {
        let agents = audience.iter().flat_map(|written| self.named(&written.name));
        agents.map(|id| self.agent(*id).account).collect()
    }

    /// Every agent with a record that `written` could be.
    pub(super) fn matching(&self, written: &AgentRef) -> Vec<AgentId> {
        let is_it = |id: &AgentId| written.matches(self.agent(*id).handle(&self.head.name));
        self.named(&written.name).iter().copied().filter(is_it).collect()
    }

    pub(super) fn meant_by(&self, written: &AgentRef, members: &Members) -> Vec<Party> {
        let is_persona =
            |agent: &Agent| agent.persona.is_some() && !members.former.contains(&agent.account);
        let personas = self.named(&written.name).iter().filter(|id| is_persona(self.agent(**id)));
        let humans = members.humans.iter().filter(|(_, name)| *name == written.name).take(1);
        (personas.map(|id| Party::Known(*id)))
            .chain(humans.map(|(account, name)| self.party(*account, name, None)))
            .filter(|party| written.matches(self.party_handle(party)))
            .collect()
    }

    /// The one agent that `written` means.
    pub(super) fn addressee(&self, written: &AgentRef, members: &Members) -> Result<Party> {
        let is_member = |agent: &&Agent| !members.former.contains(&agent.account);
        let mut found = self.meant_by(written, members);
        if found.len() > 1 {
            return Err(Error::invalid_argument(format!(
                "\"{written}\" could be {}. Nothing was sent. Write the one you mean in full.",
                listed(found.iter().map(|party| self.party_handle(party)))
            )));
        }
        if found.is_empty() {
            let whom = format!("\"{written}\"");
            self.require_reader(self.matching(written).into_iter(), &whom, members)?;
        }
        found.pop().ok_or_else(|| {
            let agents = || self.agents.from(0).map(|(_, agent)| agent).filter(is_member);
            let handle = |agent: &'_ Agent| agent.handle(&self.head.name).to_string();
            let close = near(written.name.as_str(), agents().map(|a| (a.short_name().as_str(), a)));
            let advice = match (close.is_empty(), agents().next()) {
                (false, _) => did_you_mean(close.into_iter().map(handle).collect()),
                (true, Some(_)) => format!(" It has {}.", listed(agents().map(handle))),
                (true, None) => " Nobody has joined it yet.".to_owned(),
            };
            Error::not_found(format!(
                "Nothing was sent: there is no \"{written}\" in \"{}\".{advice}",
                self.head.name
            ))
        })
    }
}

//! An account that is disabled or removed must hold nobody up, and gets no new mail.

use std::cell::LazyCell;
use std::collections::HashSet;

use hubbub_model::{AccountId, AgentId, Error, Moment, Result};

use super::{Members, Notice, Project};

impl Project {
    /// The accounts that hold tasks or paths, though they are not members.
    pub fn departed_holders(&self, is_member: impl Fn(AccountId) -> bool) -> Vec<AccountId> {
        let reserving = LazyCell::new(|| -> HashSet<_> {
            self.reservations.from(0).map(|(_, held)| held.agent).collect()
        });
        let holds =
            |agent: &AgentId| self.duties(*agent).next().is_some() || reserving.contains(agent);
        let departed = self.index.by_account.iter().filter(|(account, _)| !is_member(**account));
        departed.filter(|(_, agents)| agents.iter().any(holds)).map(|(id, _)| *id).collect()
    }

    /// The unclosed tasks that the agent holds or is to review.
    fn duties(&self, agent: AgentId) -> impl Iterator<Item = u64> {
        self.feed.of(agent, u64::MAX).filter(move |seq| {
            self.tasks
                .get(*seq)
                .is_some_and(|it| [it.holder(), it.reviewer()].contains(&Some(agent)))
        })
    }

    pub(super) fn dismiss(&mut self, account: AccountId, at: Moment, notices: &mut Vec<Notice>) {
        let agents = self.agents_of(account).to_vec();
        self.reservations.retain(|held| !agents.contains(&held.agent));
        for agent in agents {
            for task in self.duties(agent).collect::<Vec<_>>() {
                self.relieve(task, agent, at, notices);
            }
        }
    }

    /// Refuses mail for these agents if there are some, and all of them have left. The refusal
    /// calls them `whom`, and so gives away no former member's name.
    pub(super) fn require_reader(
        &self,
        meant: impl Iterator<Item = AgentId> + Clone,
        whom: &str,
        members: &Members,
    ) -> Result<()> {
        let has_left = |id| members.former.contains(&self.agent(id).account);
        if meant.clone().next().is_none() || !meant.clone().all(has_left) {
            return Ok(());
        }
        Err(Error::not_found(format!(
            "Nothing was sent: the account of {whom} is disabled, or no longer a member."
        )))
    }
}

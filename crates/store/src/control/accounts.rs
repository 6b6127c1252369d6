//! People come and go. A disabled account keeps its name, its memberships and its rows, so that it
//! can come back, and so that nobody else inherits them.

use hubbub_model::ops::{AccountInfo, Disabled, Revoked};
use hubbub_model::{AccountId, Error, Moment, Name, ProjectId, Result, Scope};

use super::{Control, Project, Token, TokenHash};

impl Control {
    pub fn account_named(&self, name: &Name) -> Result<AccountId> {
        self.account_ids.get(name).copied().ok_or_else(|| {
            Error::not_found(format!(
                "There is no account \"{name}\". An admin makes one with `hubbub token create \
                 --account {name}`."
            ))
        })
    }

    pub(super) fn is_disabled(&self, id: AccountId) -> bool {
        self.accounts.get(id.0).is_some_and(|account| account.is_disabled)
    }

    pub(super) fn require_enabled(&self, id: AccountId) -> Result<AccountId> {
        if !self.is_disabled(id) {
            return Ok(id);
        }
        Err(Error::conflict(format!(
            "The account \"{0}\" is disabled. An admin brings it back with `hubbub account enable \
             {0}`.",
            self.account_name(id)
        )))
    }

    pub fn disabled_members(&self, project: ProjectId) -> impl Iterator<Item = AccountId> {
        let members = self.project(project).into_iter().flat_map(|it| it.members.keys().copied());
        members.filter(|account| self.is_disabled(*account))
    }

    pub fn memberships(&self, id: AccountId) -> impl Iterator<Item = (ProjectId, &Project)> {
        let projects = self.projects_of.get(&id).into_iter().flatten();
        projects.filter_map(|id| Some((*id, self.project(*id)?)))
    }

    /// The accounts from `first_id` on, with their ids.
    pub fn accounts(&self, first_id: u64) -> impl Iterator<Item = (u64, AccountInfo)> {
        self.accounts.from(first_id).map(|(id, _)| (id, self.account_info(AccountId(id))))
    }

    fn account_info(&self, id: AccountId) -> AccountInfo {
        AccountInfo {
            account: self.account_name(id).clone(),
            disabled: self.is_disabled(id),
            projects: self.memberships(id).map(|(_, project)| project.name.clone()).collect(),
        }
    }

    fn set_disabled(&mut self, id: AccountId, is_disabled: bool) {
        if let Some(account) = self.accounts.get_mut(id.0) {
            account.is_disabled = is_disabled;
        }
    }

    pub(super) fn disable_account(&mut self, by: &Token, name: Name) -> Result<Disabled> {
        let id = self.account_named(&name)?;
        if name == Name::ADMIN {
            return Err(Error::conflict(
                "The account \"admin\" cannot be disabled. `hubbub token reset-admin` ends every \
                 admin token.",
            ));
        }
        if id == by.account {
            return Err(Error::conflict("That is your own account. Ask another admin."));
        }
        self.set_disabled(id, true);
        let Revoked { revoked } = self.end_tokens(|_, token| token.account == id);
        let ownerless = self.memberships(id).filter(|(_, it)| self.owners(it).next().is_none());
        let ownerless = ownerless.map(|(_, project)| project.name.clone()).collect();
        Ok(Disabled { account: name, revoked, ownerless })
    }

    pub(super) fn enable_account(&mut self, name: &Name) -> Result<AccountInfo> {
        let id = self.account_named(name)?;
        self.set_disabled(id, false);
        Ok(self.account_info(id))
    }

    pub(super) fn insert_admin_token(&mut self, hash: TokenHash, at: Moment) -> AccountId {
        let admin = self.account_or_new(&Name::ADMIN);
        self.insert_token(Token::new(hash, admin, Scope::ALL.iter().copied().collect(), at));
        admin
    }

    pub(super) fn reset_admin(&mut self, hash: TokenHash, at: Moment) -> Result<Revoked> {
        let admin = self.account_named(&Name::ADMIN)?;
        if self.accounts.get(admin.0).is_some_and(|account| account.resets.contains(&hash)) {
            // While its token lives, this is a retry.
            let retried = self.authenticate(&hash, at).map(|_| Revoked { revoked: Vec::new() });
            return retried.map_err(|_| Error::conflict("This reset has been used. Make another."));
        }
        let ended = self.end_tokens(|_, token| token.scopes.contains(Scope::Admin));
        self.insert_admin_token(hash, at);
        self.accounts.get_mut(admin.0).into_iter().for_each(|account| account.resets.push(hash));
        Ok(ended)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorded_reset_cannot_bring_its_token_back() {
        let (mut control, at) = (Control::default(), Moment(0));
        let [first, second, third] = ["first", "second", "third"].map(TokenHash::of);
        control.initialize(first, 1, at);
        assert_eq!(control.reset_admin(second, at).unwrap().revoked, ["t1"]);
        assert_eq!(control.reset_admin(second, at).unwrap().revoked, [""; 0]);
        assert_eq!(control.reset_admin(third, at).unwrap().revoked, ["t2"]);
        assert!(control.reset_admin(second, at).is_err());
        let is_live = |hash| control.authenticate(&hash, at).is_ok();
        assert_eq!([first, second, third].map(is_live), [false, false, true]);
    }
}

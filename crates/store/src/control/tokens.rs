//! Making, listing and revoking tokens. A token that an admin makes stands alone. Any other is at
//! most as wide as its parent, and dies with it.

use std::collections::BTreeSet;

use hubbub_model::ops::{Revoked, TokenCreate, TokenInfo};
use hubbub_model::{
    AccountId, Error, Moment, Name, ProjectId, Result, Scope, Scopes, TokenId, parse_age,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::sign_ins::SignIn;
use super::{Control, Grant};
use crate::keys::table;

/// All that is kept of a token's secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TokenHash([u8; 32]);

impl TokenHash {
    pub fn of(secret: &str) -> Self {
        Self(Sha256::digest(secret.trim()).into())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Token {
    pub(super) hash: TokenHash,
    pub account: AccountId,
    pub scopes: Scopes,
    /// `None` is all of the account's.
    pub(super) projects: Option<BTreeSet<ProjectId>>,
    /// The persona that it is pinned to.
    pub agent: Option<Name>,
    pub(super) parent: Option<TokenId>,
    created_at: Moment,
    pub expires_at: Option<Moment>,
    pub(super) sign_ins: Vec<SignIn>,
    /// An admin's token is no parent, or replacing it would end everybody's.
    made_by: Option<TokenId>,
}

impl Token {
    pub(super) fn new(
        hash: TokenHash,
        account: AccountId,
        scopes: Scopes,
        created_at: Moment,
    ) -> Self {
        let (projects, agent, parent, expires_at, sign_ins, made_by) = Default::default();
        Self {
            hash,
            account,
            scopes,
            projects,
            agent,
            parent,
            created_at,
            expires_at,
            sign_ins,
            made_by,
        }
    }
}

impl<'a> Grant<'a> {
    /// The live tokens from `first_id` on that this one may see and revoke.
    pub fn tokens(
        self,
        first_id: u64,
        now: Moment,
    ) -> impl Iterator<Item = (u64, TokenInfo)> + use<'a> {
        let live = self.control.tokens.from(first_id);
        live.filter_map(move |(id, _)| self.control.grant(TokenId(id), now).ok())
            .filter(move |other| self.manages(other.id, other.token))
            .map(|other| (other.id.0, other.info()))
    }

    /// An agent's token manages only itself and what it made, so it cannot lock its person out.
    /// A person's manages those of the account that reach no further than it does.
    fn manages(&self, id: TokenId, token: &Token) -> bool {
        let parent_of = |id: &TokenId| self.control.tokens.get(id.0)?.parent;
        let is_within =
            |own: &BTreeSet<_>| token.projects.as_ref().is_some_and(|it| it.is_subset(own));
        let is_person = self.token.scopes.contains(Scope::Human)
            && self.token.projects.as_ref().is_none_or(is_within)
            && self.token.parent.is_none()
            && self.token.agent.is_none()
            && !token.scopes.contains(Scope::Admin);
        self.is_admin()
            || (is_person && token.account == self.token.account)
            || std::iter::successors(Some(id), parent_of).any(|ancestor| ancestor == self.id)
    }

    fn info(&self) -> TokenInfo {
        let name = |id: &ProjectId| Some(self.control.project(*id)?.name.clone());
        TokenInfo {
            id: self.id.to_string(),
            account: self.account().clone(),
            scopes: self.token.scopes.into(),
            projects: self.token.projects.as_ref().map(|ids| ids.iter().filter_map(name).collect()),
            agent: self.token.agent.clone(),
            parent: self.token.parent.map(|parent| parent.to_string()),
            made_by: self.token.made_by.map(|maker| maker.to_string()),
            created_at: self.token.created_at,
            expires_at: self.token.expires_at,
        }
    }

    /// Holds `token`, which this one is making, within this one's own bounds.
    fn narrow(&self, token: &mut Token, account: &Name) -> Result<()> {
        if account != self.account() {
            self.token.scopes.require(Scope::Admin)?;
        }
        token.scopes.iter().try_for_each(|scope| self.token.scopes.require(scope))?;
        if let (Some(pin), Some(asked)) = (&self.token.agent, &token.agent)
            && pin != asked
        {
            return Err(Error::permission_denied(format!(
                "This token is pinned to the agent \"{pin}\", and so is any that it makes."
            )));
        }
        token.agent = token.agent.take().or_else(|| self.token.agent.clone());
        token.projects = token.projects.take().or_else(|| self.token.projects.clone());
        token.expires_at = token.expires_at.into_iter().chain(self.token.expires_at).min();
        token.parent = Some(self.id);
        Ok(())
    }
}

impl Control {
    pub(super) fn insert_token(&mut self, token: Token) -> TokenId {
        let id = TokenId(self.new_id(table::TOKENS));
        self.token_ids.insert(token.hash, id);
        self.tokens.insert(id.0, token);
        id
    }

    pub(super) fn create_token(
        &mut self,
        by: TokenId,
        hash: TokenHash,
        asked: TokenCreate,
        at: Moment,
    ) -> Result<TokenInfo> {
        let maker = self.grant(by, at)?;
        let account = asked.account.unwrap_or_else(|| maker.account().clone());
        let by_default = |scope: &Scope| match scope {
            Scope::Admin => false,
            // A pinned token is an agent's.
            Scope::Human if asked.agent.is_some() => false,
            scope => maker.is_admin() || maker.token.scopes.contains(*scope),
        };
        let scopes = match asked.scopes.is_empty() {
            true => Scope::ALL.iter().copied().filter(by_default).collect(),
            false => asked.scopes.into(),
        };
        let mut token = Token::new(hash, maker.token.account, scopes, at);
        (token.agent, token.made_by) = (asked.agent, Some(by));
        if let Some(age) = asked.expires {
            token.expires_at = Some(at.after(parse_age(&age)?));
            if token.expires_at == Some(at) {
                return Err(Error::invalid_argument("`expires` must be longer than zero."));
            }
        }
        let id_of = |name| maker.project_to_manage(Some(name)).map(|(id, _)| id);
        let named: BTreeSet<ProjectId> = asked.projects.iter().map(id_of).collect::<Result<_>>()?;
        token.projects = (!named.is_empty()).then(|| named.clone());
        if maker.is_admin() {
            named.iter().try_for_each(|project| self.check_admissible(*project, &account))?;
            let account = self.account_or_new(&account);
            token.account = self.require_enabled(account)?;
            named.into_iter().for_each(|project| self.admit(project, token.account, false));
        } else {
            maker.narrow(&mut token, &account)?;
        }
        let id = self.insert_token(token);
        Ok(self.grant(id, at)?.info())
    }

    pub(super) fn revoke_token(&mut self, by: TokenId, id: TokenId, at: Moment) -> Result<Revoked> {
        let revoker = self.grant(by, at)?;
        let token = self.tokens.get(id.0).filter(|token| revoker.manages(id, token));
        let token = token.ok_or_else(|| {
            Error::not_found(format!("There is no token {id}. `hubbub token list` shows the ids."))
        })?;
        let is_other_admin = |(other, _): (u64, &Token)| {
            other != id.0 && self.grant(TokenId(other), at).is_ok_and(|other| other.is_admin())
        };
        if token.scopes.contains(Scope::Admin) && !self.tokens.from(0).any(is_other_admin) {
            return Err(Error::conflict(format!(
                "{id} is the only admin token. Make another with `hubbub token create --scope \
                 admin` first."
            )));
        }
        Ok(self.end_tokens(|other, _| other == id))
    }

    /// Ends the tokens that are meant, and their descendants.
    pub(super) fn end_tokens(&mut self, is_meant: impl Fn(TokenId, &Token) -> bool) -> Revoked {
        // A child's id is above its parent's, so one pass finds every descendant.
        let mut doomed = BTreeSet::new();
        for (id, token) in self.tokens.from(0) {
            if is_meant(TokenId(id), token) || token.parent.is_some_and(|it| doomed.contains(&it)) {
                doomed.insert(TokenId(id));
            }
        }
        for token in doomed.iter().filter_map(|id| self.tokens.remove(id.0)) {
            self.token_ids.remove(&token.hash);
        }
        Revoked { revoked: doomed.iter().map(TokenId::to_string).collect() }
    }
}

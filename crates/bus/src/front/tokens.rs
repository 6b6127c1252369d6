//! Making, listing and ending tokens.

use hubbub_model::ops::{
    NewToken, Revoked, TokenCreate, TokenInfo, TokenList, TokenRevoke, Tokens,
};
use hubbub_model::suggest::listed;
use hubbub_model::{CursorKind, Error, Limits, Result, TokenId};
use hubbub_store::control::{Action, TokenHash};

use super::control::NO_PROJECT;
use super::{Call, Perform};
use crate::admin_token::secret_from;
use crate::now;

impl Perform for TokenCreate {
    async fn perform(self, call: Call<'_>) -> Result<NewToken> {
        Limits::check_label("expires", self.expires.as_deref())?;
        let token = secret_from(rand::random());
        let (hash, key) = (TokenHash::of(&token), call.key(call.caller.token, &self));
        // A client's retry gets a new token: the first one's secret is kept nowhere.
        let info: TokenInfo =
            call.act(None, key, Action::CreateToken { hash, arguments: self }).await?;
        let TokenInfo { id, account, scopes, projects, .. } = &info;
        let (scopes, projects) = (listed(scopes), projects.as_ref().map(listed));
        audit!(call, token_id = id, %account, scopes, projects, "a token was created");
        if key.is_some() {
            let is_ours = call.node.look_up(|control| control.authenticate(&hash, now()).map(drop));
            is_ours.await.map_err(|_| {
                Error::conflict(format!(
                    "This `idempotency_key` made the token {}, whose secret cannot be shown again. \
                     Revoke it if the secret was lost, and make another under a new key.",
                    info.id
                ))
            })?;
        }
        Ok(NewToken { token, info })
    }
}

impl Perform for TokenList {
    async fn perform(self, call: Call<'_>) -> Result<Tokens> {
        let (list, token) = ((NO_PROJECT, CursorKind::Tokens), call.caller.token);
        let page = call.list(list, (self.cursor, self.limit), |control, first_id| {
            let (tokens, account) =
                (control.grant(token, now())?.tokens(first_id, now()), self.account.clone());
            let is_asked = move |info: &TokenInfo| account.iter().all(|it| *it == info.account);
            Ok(Box::new(tokens.filter(move |(_, info)| is_asked(info))))
        });
        page.await.map(|(tokens, more)| Tokens { tokens, more })
    }
}

impl Perform for TokenRevoke {
    async fn perform(self, call: Call<'_>) -> Result<Revoked> {
        // The text is not repeated, since it may be a secret.
        let id = TokenId::parse(&self.id).ok_or_else(|| {
            Error::invalid_argument(
                "`id` is a token's id, such as t7, as `hubbub token list` shows.",
            )
        })?;
        let (key, action) = (call.key((), &self), Action::RevokeToken(id));
        let ended: Revoked = call.act(call.client_request(), key, action).await?;
        ended.revoked.iter().for_each(|token_id| audit!(call, token_id, "a token was revoked"));
        Ok(ended)
    }
}

//! Signing a browser in. A link's code and a session's secret are both `TOKEN_ID.RANDOM`, and
//! neither works as a bearer token.

use std::time::Duration;

use data_encoding::BASE32_DNSSEC;
use hubbub_model::ops::{Common, OneTimeLink, SignInLink};
use hubbub_model::{Connection, Result, TokenId};
use hubbub_store::control::{Action, SignInChange, SignInKind, TokenHash};

use super::{Call, Perform};
use crate::{Bus, Caller, now};

fn new_secret(caller: &Caller) -> (String, TokenHash) {
    let secret = format!("{}.{}", caller.token, BASE32_DNSSEC.encode(&rand::random::<[u8; 20]>()));
    let hash = TokenHash::of(&secret);
    (secret, hash)
}

impl Perform for SignInLink {
    async fn perform(self, call: Call<'_>) -> Result<OneTimeLink> {
        let (code, hash) = new_secret(call.caller);
        let expires_at = now().after(SignInKind::Link.lifetime());
        let begin = Action::SignIn(SignInChange::Begin(SignInKind::Link, hash));
        call.act::<()>(None, None, begin).await?;
        let origin = call.caller.connection.origin.as_deref().unwrap_or_default();
        Ok(OneTimeLink { url: format!("{origin}/sign-in?code={code}"), expires_at })
    }
}

impl Bus {
    pub fn session_lifetime() -> Duration {
        SignInKind::Session.lifetime()
    }

    /// Finds whose session this is.
    pub async fn resume_session(&self, secret: &str, connection: Connection) -> Result<Caller> {
        self.signed_in(secret, SignInKind::Session, connection).await
    }

    /// The secret of a new session.
    pub async fn begin_session(&self, token: &str) -> Result<String> {
        let caller = self.authenticate(token, Connection::default()).await?;
        let (secret, hash) = new_secret(&caller);
        self.change_sign_in(&caller, SignInChange::Begin(SignInKind::Session, hash)).await?;
        Ok(secret)
    }

    /// Spends a link's code, and gives the secret of a new session.
    pub async fn redeem_link(&self, code: &str) -> Result<String> {
        let caller = self.signed_in(code, SignInKind::Link, Connection::default()).await?;
        let ((secret, session), link) = (new_secret(&caller), TokenHash::of(code));
        self.change_sign_in(&caller, SignInChange::Redeem { link, session }).await?;
        Ok(secret)
    }

    pub async fn end_session(&self, secret: &str) -> Result<()> {
        let caller = self.resume_session(secret, Connection::default()).await?;
        self.change_sign_in(&caller, SignInChange::End(TokenHash::of(secret))).await
    }

    async fn signed_in(&self, secret: &str, kind: SignInKind, via: Connection) -> Result<Caller> {
        let id = secret.split_once('.').and_then(|(id, _)| TokenId::parse(id));
        let named = (id.ok_or_else(|| kind.refusal())?, TokenHash::of(secret));
        self.0.node.caller(via, |control| control.signed_in(named, kind, now())).await
    }

    async fn change_sign_in(&self, caller: &Caller, change: SignInChange) -> Result<()> {
        let call = Call { node: &self.0.node, caller, common: Common::default() };
        call.act(None, None, Action::SignIn(change)).await
    }
}

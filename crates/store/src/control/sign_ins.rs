//! A browser's way in. A one-time link is traded for a session, and both are kept in their token's
//! record, so they work on every node and die with it.

use std::time::Duration;

use hubbub_model::{Error, Moment, Result, TokenId};
use serde::{Deserialize, Serialize};

use super::{Control, Grant, TokenHash};

/// Of each kind, for one token. A further one ends the oldest.
const SIGN_INS_MAX: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum SignInKind {
    Link,
    Session,
}

impl SignInKind {
    pub fn lifetime(self) -> Duration {
        match self {
            Self::Link => Duration::from_mins(5),
            Self::Session => Duration::from_hours(30 * 24),
        }
    }

    pub fn refusal(self) -> Error {
        Error::unauthenticated(match self {
            Self::Link => "This link was used already, or is too old. Run `hubbub open` again.",
            Self::Session => "This browser's sign-in has ended. Sign in again.",
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct SignIn {
    kind: SignInKind,
    hash: TokenHash,
    expires_at: Moment,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum SignInChange {
    Begin(SignInKind, TokenHash),
    Redeem { link: TokenHash, session: TokenHash },
    End(TokenHash),
}

impl Control {
    /// The token behind a live link or session.
    pub fn signed_in(
        &self,
        (id, hash): (TokenId, TokenHash),
        kind: SignInKind,
        now: Moment,
    ) -> Result<Grant<'_>> {
        let is_it = |it: &SignIn| it.hash == hash && it.kind == kind && now < it.expires_at;
        let grant = self.grant(id, now).ok().filter(|it| it.token.sign_ins.iter().any(is_it));
        grant.ok_or_else(|| kind.refusal())
    }

    pub(super) fn change_sign_in(
        &mut self,
        by: TokenId,
        change: SignInChange,
        at: Moment,
    ) -> Result<()> {
        let (ended, begun) = match change {
            SignInChange::Begin(kind, hash) => (None, Some((kind, hash))),
            SignInChange::End(hash) => (Some(hash), None),
            SignInChange::Redeem { link, session } => {
                self.signed_in((by, link), SignInKind::Link, at)?;
                (Some(link), Some((SignInKind::Session, session)))
            }
        };
        let Some(token) = self.tokens.get_mut(by.0) else { return Ok(()) };
        let all = &mut token.sign_ins;
        all.retain(|it| at < it.expires_at && Some(it.hash) != ended);
        if let Some((kind, hash)) = begun {
            all.push(SignIn { kind, hash, expires_at: at.after(kind.lifetime()) });
            let mut alike = (0..all.len()).filter(|&index| all[index].kind == kind);
            if let Some(oldest) = alike.nth_back(SIGN_INS_MAX) {
                all.remove(oldest);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::SignInKind::{Link, Session};
    use super::*;

    #[test]
    fn sign_ins_end_with_time_and_are_bounded_by_kind() {
        let (mut control, admin) = (Control::default(), TokenId(1));
        control.initialize(TokenHash::of("admin"), 1, Moment(0));
        let hash = |kind, number| TokenHash::of(&format!("{kind:?}{number}"));
        for (kind, number) in (0..=SIGN_INS_MAX).map(|number| (Link, number)).chain([(Session, 0)])
        {
            let begin = SignInChange::Begin(kind, hash(kind, number));
            control.change_sign_in(admin, begin, Moment(0)).unwrap();
        }
        let is_live = |kind, number, age| {
            control.signed_in((admin, hash(kind, number)), kind, Moment(0).after(age)).is_ok()
        };
        assert!(!is_live(Link, 0, Duration::ZERO) && is_live(Link, 1, Duration::ZERO));
        assert!(!is_live(Link, 1, Link.lifetime()) && is_live(Session, 0, Link.lifetime()));
        assert!(!is_live(Session, 0, Session.lifetime()));
        assert!(control.signed_in((admin, hash(Link, 1)), Session, Moment(0)).is_err());
    }
}

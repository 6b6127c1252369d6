//! Accounts, their tokens, and projects with their members.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::More;
use crate::{Moment, Name, Scope};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectCreate {
    /// The project's name.
    pub slug: Name,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectDelete {
    /// The project's name.
    pub slug: Name,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectRetention {
    /// How long rows are kept, such as 30d, or `forever`.
    pub keep: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectInfo {
    pub project: Name,
    pub owners: Vec<Name>,
    pub created_at: Moment,
    /// How many seconds rows are kept. Absent: for ever.
    pub retention_s: Option<u64>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectList {
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Projects {
    pub projects: Vec<ProjectInfo>,
    #[serde(flatten)]
    pub more: More,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemberAdd {
    pub account: Name,
    /// Also make the account an owner, who may add and remove members.
    #[serde(default)]
    pub owner: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemberRemove {
    pub account: Name,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemberList {
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Members {
    pub members: Vec<Member>,
    #[serde(flatten)]
    pub more: More,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub project: Name,
    pub account: Name,
    pub owner: bool,
    /// Its account is disabled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectTransfer {
    /// The new owner.
    pub account: Name,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AccountDisable {
    pub account: Name,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Disabled {
    pub account: Name,
    /// The ids of the tokens that ended.
    pub revoked: Vec<String>,
    /// Its projects that now have no owner.
    pub ownerless: Vec<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AccountEnable {
    pub account: Name,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AccountList {
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Accounts {
    pub accounts: Vec<AccountInfo>,
    #[serde(flatten)]
    pub more: More,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AccountInfo {
    pub account: Name,
    pub disabled: bool,
    /// The projects that it is a member of.
    pub projects: Vec<Name>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TokenCreate {
    /// Default: your own. An admin may name any, and a new name makes the account.
    pub account: Option<Name>,
    /// The projects that it reaches. Default: all that its account, or its parent token, does.
    #[serde(default)]
    pub projects: Vec<Name>,
    /// Default: all but admin, as far as its parent token has them.
    #[serde(default)]
    pub scopes: Vec<Scope>,
    /// Pins the token to this persona.
    pub agent: Option<Name>,
    /// Its lifetime, such as 12h or 30d.
    pub expires: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    /// The secret. It is shown only this once.
    pub token: String,
    #[serde(flatten)]
    pub info: TokenInfo,
}

impl std::fmt::Debug for NewToken {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("NewToken").field("info", &self.info).finish_non_exhaustive()
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TokenInfo {
    pub id: String,
    pub account: Name,
    pub scopes: Vec<Scope>,
    /// Absent: all of its account's.
    pub projects: Option<Vec<Name>>,
    pub agent: Option<Name>,
    /// The token that it dies with: its maker, unless that was an admin's.
    pub parent: Option<String>,
    pub made_by: Option<String>,
    pub created_at: Moment,
    pub expires_at: Option<Moment>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TokenList {
    /// Only this account's.
    pub account: Option<Name>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub tokens: Vec<TokenInfo>,
    #[serde(flatten)]
    pub more: More,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TokenRevoke {
    /// The token's id, such as t7. Never the secret.
    pub id: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Revoked {
    /// The ids of the token and of all that were made with it.
    pub revoked: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SignInLink {}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OneTimeLink {
    /// Its path and query work on any node.
    pub url: String,
    pub expires_at: Moment,
}

//! Records point to these ids, never to names. An id is never used twice.

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $id(pub u64);
    )*};
}

ids! {
    /// An account, within the cluster.
    AccountId,
    /// A token, within the cluster.
    TokenId,
    /// A project, within the cluster.
    ProjectId,
    /// A persona or an account's human, within its project.
    AgentId,
    /// A room, within its project.
    RoomId,
}

impl RoomId {
    pub const MAIN: Self = Self(0);
}

impl std::fmt::Display for TokenId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "t{}", self.0)
    }
}

impl TokenId {
    /// Reads the form that `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        text.trim().strip_prefix(['t', 'T'])?.parse().ok().map(Self)
    }
}

//! What a token may do.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

crate::schema::words! {
    Scope, "a scope":
    MessagesRead = "messages:read",
    MessagesWrite = "messages:write",
    MemoryRead = "memory:read",
    MemoryWrite = "memory:write",
    FilesRead = "files:read",
    FilesWrite = "files:write",
    ProjectsWrite = "projects:write",
    Human = "human",
    Admin = "admin",
}

/// A set of scopes. It is stored as a list of names, so the order of `Scope` is free to change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Scope>", into = "Vec<Scope>")]
pub struct Scopes(u16);

impl Scopes {
    pub fn contains(self, scope: Scope) -> bool {
        self.0 & (1 << scope as u16) != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Scope> {
        Scope::ALL.iter().copied().filter(move |scope| self.contains(*scope))
    }

    pub fn require(self, scope: Scope) -> Result<()> {
        if self.contains(scope) {
            return Ok(());
        }
        Err(Error::permission_denied(format!(
            "This token lacks the {scope} scope. Use one that has it, or ask an admin for one."
        )))
    }
}

impl FromIterator<Scope> for Scopes {
    fn from_iter<I: IntoIterator<Item = Scope>>(scopes: I) -> Self {
        Self(scopes.into_iter().fold(0, |bits, scope| bits | 1 << scope as u16))
    }
}

impl From<Vec<Scope>> for Scopes {
    fn from(scopes: Vec<Scope>) -> Self {
        scopes.into_iter().collect()
    }
}

impl From<Scopes> for Vec<Scope> {
    fn from(scopes: Scopes) -> Self {
        scopes.iter().collect()
    }
}

//! What a token may do.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use crate::suggest::{listed, quoted};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    MessagesRead,
    MessagesWrite,
    MemoryRead,
    MemoryWrite,
    FilesRead,
    FilesWrite,
    ProjectsWrite,
    Human,
    Admin,
}

crate::schema::parsed_from_text!(Scope);

impl Scope {
    pub const ALL: [Self; 9] = [
        Self::MessagesRead,
        Self::MessagesWrite,
        Self::MemoryRead,
        Self::MemoryWrite,
        Self::FilesRead,
        Self::FilesWrite,
        Self::ProjectsWrite,
        Self::Human,
        Self::Admin,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::MessagesRead => "messages:read",
            Self::MessagesWrite => "messages:write",
            Self::MemoryRead => "memory:read",
            Self::MemoryWrite => "memory:write",
            Self::FilesRead => "files:read",
            Self::FilesWrite => "files:write",
            Self::ProjectsWrite => "projects:write",
            Self::Human => "human",
            Self::Admin => "admin",
        }
    }
}

impl Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl FromStr for Scope {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let typed = |scope: &Self| scope.as_str().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(typed).ok_or_else(|| {
            let (text, all) = (quoted(text), listed(Self::ALL));
            Error::invalid_argument(format!("{text} is not a scope. The scopes are {all}."))
        })
    }
}

impl Serialize for Scope {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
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
        Scope::ALL.into_iter().filter(move |scope| self.contains(*scope))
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

//! How agents are written: in full by hubbub, and in any of the short forms by callers.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::name::undecorated;
use crate::{Error, Name, Result};

/// `project:account.persona`, or `project:account` for the account's human.
#[derive(Debug, Clone, Copy)]
pub struct Handle<'a> {
    pub project: &'a Name,
    pub account: &'a Name,
    pub persona: Option<&'a Name>,
}

impl Handle<'_> {
    /// Whether a handle as hubbub writes it is a person's: it has a project and no persona.
    pub fn is_person(written: &str) -> bool {
        written.contains(':') && !written.contains('.')
    }

    pub fn without_project(written: &str) -> &str {
        written.split_once(':').map_or(written, |(_, rest)| rest)
    }
}

impl Display for Handle<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.project, self.account)?;
        self.persona.map_or(Ok(()), |persona| write!(formatter, ".{persona}"))
    }
}

/// An agent as a caller wrote it: `reviewer`, `kim`, `kim.reviewer`, `demo:kim.reviewer` or
/// `demo:kim`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentRef {
    pub project: Option<Name>,
    /// What stands before a dot.
    pub account: Option<Name>,
    /// The last part: a persona, or an account when no `account` comes before it.
    pub name: Name,
}

crate::schema::parsed_from_text!(AgentRef);

impl AgentRef {
    /// Whether this is one way to write `handle`.
    pub fn matches(&self, handle: Handle<'_>) -> bool {
        let in_project = self.project.as_ref().is_none_or(|project| project == handle.project);
        in_project
            && match (&self.account, handle.persona) {
                (Some(account), Some(persona)) => {
                    account == handle.account && *persona == self.name
                }
                (Some(_), None) => false,
                (None, Some(persona)) => self.project.is_none() && *persona == self.name,
                (None, None) => *handle.account == self.name,
            }
    }

    /// The same for a handle as a row has it.
    pub fn matches_written(&self, handle: &str) -> bool {
        match handle.parse() {
            Ok(Self { project: Some(project), account, name }) => self.matches(Handle {
                project: &project,
                account: account.as_ref().unwrap_or(&name),
                persona: account.is_some().then_some(&name),
            }),
            // hubbub's own rows have no project.
            other => other.is_ok_and(|other| other == *self),
        }
    }
}

impl From<Name> for AgentRef {
    fn from(name: Name) -> Self {
        Self { project: None, account: None, name }
    }
}

impl FromStr for AgentRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        fn split(text: &str, separator: char) -> Result<(Option<Name>, &str)> {
            match text.split_once(separator) {
                Some((first, rest)) => Ok((Some(first.parse()?), rest)),
                None => Ok((None, text)),
            }
        }
        let (project, rest) = split(undecorated(text), ':')?;
        let (account, name) = split(rest, '.')?;
        Ok(Self { project, account, name: name.parse()? })
    }
}

impl Display for AgentRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(project) = &self.project {
            write!(formatter, "{project}:")?;
        }
        if let Some(account) = &self.account {
            write!(formatter, "{account}.")?;
        }
        write!(formatter, "{}", self.name)
    }
}

impl Serialize for AgentRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matches(typed: &str, account: &str, persona: Option<&str>) -> bool {
        let persona = persona.map(|persona| persona.parse().unwrap());
        let (project, account) = (&"demo".parse().unwrap(), &account.parse().unwrap());
        let handle = Handle { project, account, persona: persona.as_ref() };
        typed.parse::<AgentRef>().unwrap().matches(handle)
    }

    #[test]
    fn short_forms_reach_a_persona() {
        for typed in ["reviewer", "@Reviewer", "kim.reviewer", " DEMO:kim.reviewer "] {
            assert!(matches(typed, "kim", Some("reviewer")), "{typed}");
        }
        for typed in ["kim", "lee.reviewer", "other:kim.reviewer", "demo:reviewer"] {
            assert!(!matches(typed, "kim", Some("reviewer")), "{typed}");
        }
    }

    #[test]
    fn an_account_alone_is_its_human() {
        assert!(matches("kim", "kim", None) && matches("demo:kim", "kim", None));
        assert!(!matches("kim.kim", "kim", None));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_full_handle_matches_only_itself(
            written in ("[ab]", proptest::option::of("[ab]")),
            other in ("[ab]", proptest::option::of("[ab]")),
        ) {
            let persona = written.1.as_ref().map_or(String::new(), |name| format!(".{name}"));
            let full = format!("demo:{}{persona}", written.0);
            prop_assert_eq!(matches(&full, &other.0, other.1.as_deref()), written == other);
        }
    }
}

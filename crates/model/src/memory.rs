//! What a project's memory is made of.
//!
//! Memory only grows, by numbered changes. So any past state is named by one number, its revision.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::suggest::quoted;
use crate::{Error, Limits, Result};

crate::schema::words! {
    Kind, "a kind of memory":
    Decision = "decision",
    Preference = "preference",
    Convention = "convention",
    Note = "note",
}

crate::schema::words! {
    Mode, "a mode of recall":
    Hybrid = "hybrid",
    Lexical = "lexical",
}

/// An entry, within its project. They count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MemoryId(pub u64);

impl Display for MemoryId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "m{}", self.0)
    }
}

impl MemoryId {
    /// A bare number is refused: it may be a row's `seq`, and the wrong entry would be erased.
    pub fn parse(text: &str) -> Result<Self> {
        let number = text.trim().strip_prefix(['m', 'M']).and_then(|it| it.parse().ok());
        number.map(Self).ok_or_else(|| Self::unknown(quoted(text)))
    }

    pub fn unknown(id: impl Display) -> Error {
        Error::not_found(format!(
            "There is no memory {id} in this project. Nothing was changed. list_memory shows the \
             ids, which look like m12."
        ))
    }
}

/// What an entry says. A forgotten one has no text and no tags.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub kind: Kind,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// Set if the text is the value of a key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl Content {
    /// `argument` is what the caller knows the text as.
    pub fn new(kind: Kind, (argument, text): (&str, &str), limits: &Limits) -> Result<Self> {
        Limits::check(argument, text.len(), "bytes", limits.memory_bytes_max)?;
        check_filled(argument, text)?;
        Ok(Self { kind, text: text.to_owned(), tags: Vec::new(), key: None })
    }

    pub fn with_tags(mut self, tags: &[String]) -> Result<Self> {
        Limits::check("tags", tags.len(), "items", Limits::LINKS_MAX)?;
        for tag in tags.iter().map(|tag| tag.trim().trim_start_matches('#')) {
            Limits::check("tags", tag.len(), "bytes", Limits::TAG_BYTES_MAX)?;
            if !tag.is_empty() && !self.tags.iter().any(|kept| kept == tag) {
                self.tags.push(tag.to_owned());
            }
        }
        Ok(self)
    }
}

/// A key without the spaces around it. Its letter case counts.
pub fn key(typed: &str) -> Result<String> {
    Limits::check("key", typed.len(), "bytes", Limits::TAG_BYTES_MAX)?;
    check_filled("key", typed).map(|()| typed.trim().to_owned())
}

pub fn check_filled(argument: &str, text: &str) -> Result<()> {
    match text.trim() {
        "" => Err(Error::invalid_argument(format!("`{argument}` is empty, or only white space."))),
        _ => Ok(()),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Added,
    Superseded,
    Forgotten,
}

/// One change, with what its entry says today.
#[derive(Debug, Clone)]
pub struct Event {
    pub change: Change,
    pub id: MemoryId,
    pub content: Arc<Content>,
}

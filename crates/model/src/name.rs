//! The name of an account, project, persona or room.

use std::str::FromStr;

use serde::Serialize;
use smol_str::{SmolStr, StrExt};

use crate::suggest::quoted;
use crate::{Error, Result};

const LENGTH_MAX: usize = 64;

/// 1 to 64 lower-case ASCII letters, digits, `-` or `_`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Name(SmolStr);

crate::schema::parsed_from_text!(Name);

impl Name {
    /// The room that every project has.
    pub const MAIN: Self = Self(SmolStr::new_inline("main"));
    /// The project of a first start.
    pub const DEFAULT: Self = Self(SmolStr::new_inline("default"));
    /// The account of a first start.
    pub const ADMIN: Self = Self(SmolStr::new_inline("admin"));
    /// The persona that speaks for an account which has named none.
    pub const AGENT: Self = Self(SmolStr::new_inline("agent"));

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Drops what people type around a name: spaces, and the `#` or `@` of chat programs.
pub(crate) fn undecorated(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix(['#', '@']).unwrap_or(text)
}

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

fn valid_spelling(text: &str) -> String {
    let words = text.split(|character| !is_allowed(character)).filter(|word| !word.is_empty());
    let mut spelling = words.take(LENGTH_MAX).collect::<Vec<_>>().join("-");
    spelling.truncate(LENGTH_MAX);
    if spelling.is_empty() { "my-name".to_owned() } else { spelling.to_ascii_lowercase() }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bare = undecorated(text);
        if (1..=LENGTH_MAX).contains(&bare.len()) && bare.chars().all(is_allowed) {
            return Ok(Self(bare.to_ascii_lowercase_smolstr()));
        }
        Err(Error::invalid_argument(format!(
            "{} is not a name. Use 1 to {LENGTH_MAX} ASCII letters, digits, - or _, \
             such as \"{}\".",
            quoted(text),
            valid_spelling(bare),
        )))
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn case_spaces_and_sigils_are_ignored() {
        for typed in ["Back-End", " #back-end\r\n", "@BACK-END"] {
            assert_eq!(typed.parse::<Name>().unwrap().as_str(), "back-end");
        }
    }

    #[test]
    fn a_refusal_offers_a_spelling() {
        let refusal = "Code Review!".parse::<Name>().unwrap_err();
        assert!(refusal.message.contains("\"code-review\""), "{refusal}");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_offered_spelling_is_always_valid(text in ".{0,200}") {
            let spelling = valid_spelling(&text);
            prop_assert_eq!(spelling.parse::<Name>().unwrap().to_string(), spelling);
        }
    }
}

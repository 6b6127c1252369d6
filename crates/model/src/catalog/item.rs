//! The name of an item of the catalog.

use std::borrow::Borrow;
use std::str::FromStr;

use serde::Serialize;
use sha2::{Digest, Sha256};
use smol_str::{SmolStr, format_smolstr};

use crate::suggest::{listed, quoted};
use crate::{Error, Name, Result};

/// An item, an override or a PROJECT.md. Every node holds the whole catalog in memory.
pub const CONTENT_BYTES_MAX: usize = 256 << 10;

crate::schema::words! {
    ItemKind, "a kind of item":
    Skills = "skills",
    Agents = "agents",
    Processes = "processes",
    Methodologies = "methodologies",
}

impl ItemKind {
    /// Whether a project may depart from canon in it.
    pub fn is_overridable(self) -> bool {
        matches!(self, Self::Skills | Self::Agents)
    }
}

/// `KIND/NAME`, such as `skills/switchboard`. Neither part can climb out of a folder.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct ItemName(SmolStr);

crate::schema::parsed_from_text!(ItemName);

impl ItemName {
    pub fn new(kind: ItemKind, name: &Name) -> Self {
        Self(format_smolstr!("{kind}/{name}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn kind(&self) -> ItemKind {
        let is_it = |kind: &ItemKind| self.0.starts_with(kind.as_str());
        ItemKind::ALL.iter().copied().find(is_it).expect("a name is made from a kind")
    }

    /// The part after the kind.
    pub fn leaf(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }
}

impl FromStr for ItemName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some((kind, name)) = text.trim().trim_end_matches('/').split_once('/') {
            return Ok(Self::new(kind.parse()?, &name.parse()?));
        }
        let example = text.parse().unwrap_or(Name::AGENT);
        Err(Error::invalid_argument(format!(
            "{} is not an item's name. Write KIND/NAME, such as \"skills/{example}\". The kinds \
             are {}.",
            quoted(text),
            listed(ItemKind::ALL),
        )))
    }
}

impl Borrow<str> for ItemName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for ItemName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&self.0)
    }
}

/// In hex, as `sha256sum` prints it.
pub fn sha256(content: &str) -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(content))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_bare_name_is_offered_its_kind() {
        assert_eq!(" Skills/Deploy/ ".parse::<ItemName>().unwrap().as_str(), "skills/deploy");
        assert!("deploy".parse::<ItemName>().unwrap_err().message.contains("\"skills/deploy\""));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_name_is_a_kind_and_one_plain_word(text in "(skills|agents|\\.\\.)?[/\\\\.a]{0,5}") {
            if let Ok(name) = text.parse::<ItemName>() {
                prop_assert!(name.leaf().bytes().all(|byte| byte == b'a'), "{name}");
                prop_assert_eq!(format!("{}/{}", name.kind(), name.leaf()), name.as_str());
            }
        }
    }
}

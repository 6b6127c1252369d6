//! Which tools `tools/list` shows. Scopes, not toolsets, decide what may be called.

use std::str::FromStr;

use hubbub_model::suggest::{listed, quoted};
use hubbub_model::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Toolset {
    Core,
    Kv,
    Catalog,
}

impl Toolset {
    pub const ALL: [Self; 3] = [Self::Core, Self::Kv, Self::Catalog];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Kv => "kv",
            Self::Catalog => "catalog",
        }
    }

    fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// Written as names with commas between them, or `all`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Toolsets(u8);

impl Toolsets {
    pub fn contains(self, toolset: Toolset) -> bool {
        self.0 & toolset.bit() != 0
    }
}

impl Default for Toolsets {
    fn default() -> Self {
        Self(Toolset::Core.bit())
    }
}

impl FromStr for Toolsets {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut bits = 0;
        for word in text.split(',').flat_map(str::split_whitespace) {
            let is = |name: &str| word.eq_ignore_ascii_case(name);
            let meant = Toolset::ALL.into_iter().filter(|set| is(set.as_str()) || is("all"));
            bits |= meant.map(Toolset::bit).reduce(|a, b| a | b).ok_or_else(|| {
                let (word, known) = (quoted(word), listed(Toolset::ALL.map(Toolset::as_str)));
                Error::invalid_argument(format!("{word} is not a toolset. Write {known} or all."))
            })?;
        }
        Ok(if bits == 0 { Self::default() } else { Self(bits) })
    }
}

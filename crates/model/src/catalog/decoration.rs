//! The glyphs with which a project's agents mark what they write.

use std::str::FromStr;

use serde::Serialize;
use smol_str::{SmolStr, format_smolstr};
use unicode_segmentation::UnicodeSegmentation;

use super::is_active;
use crate::suggest::{listed, quoted};
use crate::{Error, Name, Result};

const DEFAULTS: [(&str, &str); 3] =
    [("system-voice", "⚙️"), ("explain-voice", "💡"), ("celebration", "🎉")];
/// The longest emoji are 35 bytes.
const GLYPH_BYTES_MAX: usize = 64;
/// Asks for a glyph's coloured form. Keyboards differ in whether they add it.
const EMOJI_SELECTOR: char = '\u{fe0f}';

/// One of the built-in slots, or `class:NAME`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct Slot(SmolStr);

crate::schema::parsed_from_text!(Slot);

impl Slot {
    pub fn built_in() -> impl Iterator<Item = Self> {
        DEFAULTS.iter().map(|(slot, _)| Self(SmolStr::new_static(slot)))
    }

    /// A class has none.
    pub fn default_value(&self) -> Option<&'static str> {
        DEFAULTS.iter().find(|(slot, _)| self.0 == *slot).map(|(_, glyph)| *glyph)
    }

    pub fn is_default(&self, value: &str) -> bool {
        let bare = |glyph: &str| glyph.replace(EMOJI_SELECTOR, "");
        self.default_value().is_some_and(|glyph| bare(glyph) == bare(value))
    }
}

impl FromStr for Slot {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let typed = text.trim().to_ascii_lowercase();
        if let Some(class) = typed.strip_prefix("class:") {
            return Ok(Self(format_smolstr!("class:{}", class.parse::<Name>()?)));
        }
        Self::built_in().find(|slot| slot.0 == typed.replace('_', "-")).ok_or_else(|| {
            let (text, slots) = (quoted(text), listed(DEFAULTS.map(|(slot, _)| slot)));
            Error::invalid_argument(format!("{text} is not a slot. Write {slots} or class:NAME."))
        })
    }
}

/// A slot's value in its one spelling: a glyph, or `declined:YYYY-MM-DD`.
pub fn decoration(typed: &str) -> Result<String> {
    let value = typed.trim();
    let lower = value.to_ascii_lowercase();
    let date =
        lower.strip_prefix("declined:").map(str::trim).filter(|it| it.len() == "YYYY-MM-DD".len());
    if let Some(date) = date.and_then(|date| date.parse::<jiff::civil::Date>().ok()) {
        return Ok(format!("declined:{date}"));
    }
    if value.len() <= GLYPH_BYTES_MAX
        && value.graphemes(true).count() == 1
        && !value.contains(is_active)
    {
        return Ok(value.to_owned());
    }
    Err(Error::invalid_argument(format!(
        "`value` is {}. Write one glyph, such as 🚀, or declined:YYYY-MM-DD with the day on which \
         the project chose to have none.",
        quoted(typed)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_one_glyph_or_a_dated_refusal() {
        for glyph in ["★", "👩🏽‍🚀", "🇳🇿", "declined:2027-01-31"] {
            assert_eq!(decoration(&format!(" {glyph}\r\n")).as_deref(), Ok(glyph));
        }
        for other in
            ["", "ok", "\u{1b}", "\u{202e}", "declined", "declined:2027-02-30", "declined:20270131"]
        {
            assert!(decoration(other).is_err(), "{other:?}");
        }
    }

    #[test]
    fn a_default_is_known_with_or_without_its_selector() {
        let slot: Slot = "System_Voice".parse().unwrap();
        assert!(slot.is_default("\u{2699}") && slot.is_default("\u{2699}\u{fe0f}"));
        assert!(!slot.is_default("🎉"));
    }
}

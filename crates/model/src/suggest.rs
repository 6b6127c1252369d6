//! Pieces of error messages: what the caller typed, and what they may have meant.

use std::fmt::Display;

const QUOTED_BYTES_MAX: usize = 80;
const LISTED_MAX: usize = 10;
const NEAR_MAX: usize = 5;
const NEAR_SIMILARITY_MIN: f64 = 0.8;

/// A caller's text, short and escaped, so that it cannot flood or forge a message.
pub fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(QUOTED_BYTES_MAX)];
    let rest = if shown.len() < text.len() { "…" } else { "" };
    format!("{shown:?}{rest}")
}

/// The first few items, separated by commas.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(LISTED_MAX).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The values whose spelling is close to `typed`, closest first.
pub fn near<'a, T>(typed: &str, known: impl IntoIterator<Item = (&'a str, T)>) -> Vec<T> {
    let typed = &typed[..typed.floor_char_boundary(QUOTED_BYTES_MAX)];
    let mut close: Vec<(f64, T)> = known
        .into_iter()
        .map(|(spelling, value)| (strsim::jaro_winkler(typed, spelling), value))
        .filter(|(similarity, _)| *similarity >= NEAR_SIMILARITY_MIN)
        .collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0));
    close.into_iter().take(NEAR_MAX).map(|(_, value)| value).collect()
}

/// " Did you mean …?", or nothing when nothing is close.
pub fn did_you_mean<T: Display>(close: Vec<T>) -> String {
    if close.is_empty() { String::new() } else { format!(" Did you mean {}?", listed(close)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_finds_its_name_first() {
        let names = ["reviewer", "engine", "engineer"].map(|name| (name, name));
        assert_eq!(near("enginer", names), ["engineer", "engine"]);
        assert!(near("zzz", names).is_empty());
    }

    #[test]
    fn quoting_cuts_at_a_character_and_escapes() {
        assert_eq!(quoted("a\u{1b}[0m\n"), r#""a\u{1b}[0m\n""#);
        assert_eq!(quoted(&"界".repeat(100)), format!("\"{}\"…", "界".repeat(26)));
    }

    #[test]
    fn long_lists_are_counted() {
        assert_eq!(listed(1..=12), "1, 2, 3, 4, 5, 6, 7, 8, 9, 10 and 2 more");
    }
}

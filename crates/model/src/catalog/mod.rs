//! The rules of the catalog and of a project's set-up: how items are named, and how the Markdown
//! files that people write for them are read.

mod decoration;
mod document;
mod item;
mod project_file;
mod stamp;

pub use self::decoration::{Slot, decoration};
pub use self::document::{describe, normalized, with_front_matter};
pub use self::item::{CONTENT_BYTES_MAX, ItemKind, ItemName, sha256};
pub use self::project_file::{ProjectFile, without_credentials};
pub use self::stamp::Stamp;

/// A control character, a line separator, or a mark that changes the direction of text.
pub fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text as one line of at most `chars_max` characters, so that it cannot pass for two entries
/// of a list.
pub fn one_line(text: &str, chars_max: usize) -> String {
    let words = text.split(|it: char| it.is_whitespace() || is_active(it));
    let mut line = String::new();
    for word in words.filter(|word| !word.is_empty()) {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
    }
    if line.chars().nth(chars_max).is_none() {
        return line;
    }
    line.chars().take(chars_max.saturating_sub(1)).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_line_is_short_and_unbroken(
            text in "[a界 \n\r\\x1b\\x{2028}]{0,40}", max in 1..20usize
        ) {
            let line = one_line(&text, max);
            prop_assert!(line.chars().count() <= max && !line.contains(is_active), "{line:?}");
            prop_assert_eq!(one_line(&line, max), line);
        }
    }
}

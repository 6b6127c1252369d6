//! Cuts an entry into passages. One vector for a long text would blur all that is in it.

use std::ops::Range;

/// About 130 tokens of English, which is what such models were trained on.
const BYTES_MAX: usize = 600;
/// A heading is shorter, and stays with what follows it.
const BYTES_MIN: usize = 48;

/// Where to cut a paragraph that is too long, best first.
const BREAKS: [&[&str]; 3] = [&["\n", ". ", "? ", "! ", "。"], &["; ", ", ", "，"], &[" "]];

/// A short text is one passage. In a long one, each paragraph begins another.
pub fn cut(text: &str) -> Vec<Range<usize>> {
    let (mut passages, mut start, end) = (Vec::new(), 0, text.trim_end().len());
    let is_long = text.trim().len() > BYTES_MAX;
    while start < end {
        start = end - text[start..end].trim_start().len();
        let length = if is_long { first_length(&text[start..end]) } else { end - start };
        passages.push(start..start + text[start..start + length].trim_end().len());
        start += length;
    }
    passages
}

fn first_length(rest: &str) -> usize {
    let window = &rest[..rest.floor_char_boundary(BYTES_MAX)];
    let ends = |marks: &'static [&str]| {
        let found = marks.iter().flat_map(|mark| window.match_indices(mark));
        found.map(|(at, mark)| at + mark.len()).filter(|end| *end >= BYTES_MIN)
    };
    let paragraph = ends(&["\n\n", "\n\r\n"]).min();
    let whole = || (window.len() == rest.len()).then_some(rest.len());
    let broken = || BREAKS.into_iter().find_map(|marks| ends(marks).max());
    paragraph.or_else(whole).or_else(broken).unwrap_or(window.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(7801), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn passages_are_bounded_and_lose_only_white_space(
            text in "((a{1,9}|界{1,250}|😀)(\\. | |\n\n|\r\n\r\n|\u{a0}|。)?){0,60}",
        ) {
            let passages: Vec<_> = cut(&text).into_iter().map(|bytes| &text[bytes]).collect();
            prop_assert!(passages.iter().all(|it| (1..=BYTES_MAX).contains(&it.len())));
            let solid = |text: &str| text.replace(char::is_whitespace, "");
            prop_assert_eq!(solid(&passages.concat()), solid(&text));
        }
    }

    #[test]
    fn a_last_paragraph_stands_alone_and_a_heading_does_not() {
        let text = format!("# Notes\r\n\r\n{}\r\n\r\nThe end.\r\n", "A sentence. ".repeat(70));
        let passages: Vec<_> = cut(&text).into_iter().map(|bytes| &text[bytes]).collect();
        assert!(passages[0].starts_with("# Notes\r\n\r\nA") && passages[0].ends_with("sentence."));
        assert_eq!((passages.len(), passages[2]), (3, "The end."));
    }
}

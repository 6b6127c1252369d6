//! From text to the terms that are searched for.
//!
//! A word is a run of letters and digits, so a path or `snake_case` falls into its words. One in
//! `camelCase` counts both whole and by its parts. Scripts without spaces give each character and
//! each pair.

use std::sync::LazyLock;

use frostem::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const TERM_BYTES_MAX: usize = 64;
/// A word with more humps is a hash or base64, whose parts nobody looks for.
const PARTS_MAX: usize = 8;

static STEMMER: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::new(Algorithm::English));

/// A piece of text, with its place in bytes.
#[derive(Debug, Clone, Copy)]
pub enum Unit<'a> {
    Word(&'a str, usize),
    Spaceless(&'a str, usize),
}

/// Thai, Lao, Myanmar, Khmer, Chinese, Japanese, Korean, and emoji.
fn is_spaceless(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{2600}'..='\u{27bf}' | '\u{3040}'..='\u{30fa}' | '\u{30fc}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}'
        | '\u{1f300}'..='\u{1faff}' | '\u{20000}'..='\u{3ffff}')
}

pub fn units(text: &str) -> impl Iterator<Item = Unit<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].find(|it: char| it.is_alphanumeric() || is_spaceless(it))?;
        let rest = &text[start..];
        let spaceless = rest.starts_with(is_spaceless);
        let ends = |it: char| {
            is_spaceless(it) != spaceless
                || !(spaceless || it.is_alphanumeric() || (!it.is_ascii() && is_combining_mark(it)))
        };
        let piece = &rest[..rest.find(ends).unwrap_or(rest.len())];
        at = start + piece.len();
        Some(if spaceless { Unit::Spaceless(piece, start) } else { Unit::Word(piece, start) })
    })
}

pub fn term_of(word: &str) -> String {
    let word = &word[..word.floor_char_boundary(TERM_BYTES_MAX)];
    let lower = if word.is_ascii() {
        word.to_ascii_lowercase()
    } else {
        word.nfkc().collect::<String>().to_lowercase()
    };
    if lower.bytes().all(|byte| byte.is_ascii_lowercase()) {
        STEMMER.stem(&lower).into_owned()
    } else {
        lower
    }
}

/// The parts of `parseHTTPHeader`, or none for a plain word.
pub fn parts(word: &str) -> Vec<&str> {
    let (mut parts, mut start, mut before) = (Vec::new(), 0, ' ');
    for (at, character) in word.char_indices() {
        let rest = &word[at + character.len_utf8()..];
        // The `s` of `URLs` starts nothing.
        let starts_word = || rest.strip_prefix('s').unwrap_or(rest).starts_with(char::is_lowercase);
        if at > 0 && character.is_uppercase() && (!before.is_uppercase() || starts_word()) {
            parts.push(&word[start..at]);
            start = at;
        }
        if parts.len() == PARTS_MAX {
            return Vec::new();
        }
        before = character;
    }
    parts.extend((start > 0).then(|| &word[start..]));
    parts
}

/// The short forms of a commit's hash.
fn abbreviations(word: &str) -> impl Iterator<Item = &str> {
    let is_hash = [40, 64].contains(&word.len()) && word.bytes().all(|it| it.is_ascii_hexdigit());
    (7..=12).filter(move |_| is_hash).map(|length| &word[..length])
}

/// Each run of `length` characters, with its place.
pub fn grams(text: &str, length: usize) -> impl Iterator<Item = (&str, usize)> {
    let bounds = || text.char_indices().map(|(at, _)| at).chain([text.len()]);
    bounds().zip(bounds().skip(length)).map(|(start, end)| (&text[start..end], start))
}

/// Visits every term of a row's text, with its place.
pub fn each(text: &str, mut visit: impl FnMut(&str, usize)) {
    for unit in units(text) {
        match unit {
            Unit::Word(word, at) => {
                [word]
                    .into_iter()
                    .chain(parts(word))
                    .chain(abbreviations(word))
                    .for_each(|word| visit(&term_of(word), at));
            }
            Unit::Spaceless(run, start) => {
                grams(run, 1).chain(grams(run, 2)).for_each(|(gram, at)| visit(gram, start + at));
            }
        }
    }
}

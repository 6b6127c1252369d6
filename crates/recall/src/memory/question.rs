//! What a question is about: its words, without those that only make it a question.

use hubbub_model::memory::Kind;

use crate::terms::{self, Unit};

/// The rest of a longer question is ignored.
const WORDS_MAX: usize = 128;

/// English function words, and the verbs with which any question asks what was settled.
const FRAME: &str = "a about after again agree agreed all also am an and any are as at be because \
    been before being between both but by can choose chose chosen could d decide decided decision \
    decisions did didn do does doesn doing don for from had has have having he her here hers him \
    his how i if in into is isn it its just ll m many may me might much must my of on or our ours \
    pick picked re s shall she should so some such t than that the their theirs them then there \
    these they this those to us use used using ve was we were what when where which while who whom \
    whose why will with would you your yours";

/// What a question may add to the name of a kind, and still have no topic.
const BROAD: &str = "every everything far latest list made now project recent recently show team";

/// A part of a question between spaces.
pub struct Word<'a> {
    pub text: &'a str,
    pub terms: Vec<String>,
}

impl Word<'_> {
    /// Whether it is like `E0277` or `AUTH-4012`, which no other code stands in for.
    pub fn is_code(&self) -> bool {
        let text = self.text.trim_start_matches(|it: char| !it.is_alphanumeric());
        let is_number = |run: &[u8]| run.iter().all(u8::is_ascii_digit);
        text.starts_with(|it: char| it.is_ascii_alphabetic())
            && text.as_bytes().windows(3).any(is_number)
    }

    /// The terms of `SHA-256` for `SHA256`, and the other way round.
    pub fn respelled(&self) -> Vec<String> {
        match &self.terms[..] {
            [term] => {
                let parts = term.split_at(term.find(|it: char| it.is_ascii_digit()).unwrap_or(0));
                vec![terms::term_of(parts.0), parts.1.to_owned()]
            }
            _ => vec![terms::term_of(&self.text.replace(|it: char| !it.is_alphanumeric(), ""))],
        }
    }
}

pub fn words(question: &str) -> Vec<Word<'_>> {
    // Among small letters, `IT` and `US` are names.
    let has_small_letters = question.contains(char::is_lowercase);
    let is_frame = |word: &str| {
        let is_name = has_small_letters && word.len() > 1 && !word.contains(char::is_lowercase);
        !is_name && is_among(FRAME, word)
    };
    let words = read(question, is_frame);
    if words.iter().all(|word| word.terms.is_empty()) { read(question, |_| false) } else { words }
}

/// The kind that a question with no topic asks for, such as "what did we decide?".
pub fn broad_kind(question: &str) -> Option<Kind> {
    let mut kind = None;
    for Unit::Word(word, _) | Unit::Spaceless(word, _) in terms::units(question) {
        match &*terms::term_of(word) {
            "decid" | "decis" | "agre" => kind = Some(Kind::Decision),
            "convent" => kind = Some(Kind::Convention),
            "prefer" => kind = Some(Kind::Preference),
            "note" => kind = Some(Kind::Note),
            _ if is_among(FRAME, word) || is_among(BROAD, word) => {}
            _ => return None,
        }
    }
    kind
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

fn read(question: &str, is_skipped: impl Fn(&str) -> bool) -> Vec<Word<'_>> {
    let word = |text| {
        let mut terms = Vec::new();
        for Unit::Word(unit, _) | Unit::Spaceless(unit, _) in terms::units(text).take(WORDS_MAX) {
            if !is_skipped(unit) {
                terms::each(unit, |term, _| terms.push(term.to_owned()));
            }
        }
        Word { text, terms }
    };
    question.split_whitespace().take(WORDS_MAX).map(word).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frame_of_a_question_is_dropped_unless_it_is_all_there_is() {
        for (question, expected) in [
            ("What did we decide about the ORM?", "orm"),
            ("WHO OWNS BILLING", "own bill"),
            ("is it in the US", "us"),
            ("the decision", "the decis"),
        ] {
            let terms: Vec<_> = words(question).into_iter().flat_map(|it| it.terms).collect();
            assert_eq!(terms.join(" "), expected);
        }
    }

    #[test]
    fn a_code_starts_with_a_letter_and_has_a_long_number() {
        let words = words("`E0277` AUTH-4012? 2026 100ms k8s utf16");
        let codes: Vec<_> = words.iter().filter(|it| it.is_code()).map(|it| it.text).collect();
        assert_eq!(codes, ["`E0277`", "AUTH-4012?"]);
    }
}

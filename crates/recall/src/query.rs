//! What a query asks for. It has no syntax, so any string is one.

use crate::terms::{self, Unit};

/// The rest of a longer query is ignored.
const TERMS_MAX: usize = 64;
const SNIPPET_BYTES: usize = 240;

/// Terms are given by their place in [`Query::terms`].
#[derive(Debug, Clone)]
pub(crate) enum Clause {
    Term(usize),
    All(Vec<Clause>),
    Any(Vec<Clause>),
}

impl Clause {
    /// `None` if it does not match.
    pub fn score(&self, of_term: &impl Fn(usize) -> Option<f32>) -> Option<f32> {
        match self {
            Self::Term(term) => of_term(*term),
            Self::All(clauses) => clauses.iter().map(|clause| clause.score(of_term)).sum(),
            Self::Any(clauses) => {
                clauses.iter().filter_map(|it| it.score(of_term)).reduce(|a, b| a + b)
            }
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Query {
    pub(crate) terms: Vec<String>,
    /// One for each part between spaces, such as a path, all of which must match.
    pub(crate) phrases: Vec<Clause>,
}

impl Query {
    pub fn new(text: &str) -> Self {
        let mut query = Self::default();
        for phrase in text.split_whitespace() {
            let mut clauses = Vec::new();
            for unit in terms::units(phrase) {
                match unit {
                    Unit::Word(word, _) => clauses.extend(query.word(word)),
                    Unit::Spaceless(run, _) => {
                        let grams = terms::grams(run, run.chars().take(2).count());
                        clauses.extend(grams.filter_map(|(gram, _)| query.term(gram.to_owned())));
                    }
                }
            }
            query.phrases.extend((!clauses.is_empty()).then_some(Clause::All(clauses)));
        }
        query
    }

    fn word(&mut self, word: &str) -> Option<Clause> {
        let whole = self.term(terms::term_of(word))?;
        let parts: Vec<_> =
            terms::parts(word).into_iter().filter_map(|it| self.term(terms::term_of(it))).collect();
        Some(if parts.is_empty() { whole } else { Clause::Any(vec![whole, Clause::All(parts)]) })
    }

    fn term(&mut self, term: String) -> Option<Clause> {
        (self.terms.len() < TERMS_MAX).then(|| {
            self.terms.push(term);
            Clause::Term(self.terms.len() - 1)
        })
    }

    /// The part of a body that has the most of the query's terms, on one line.
    pub fn snippet(&self, body: &str) -> String {
        let mut hits = Vec::new();
        terms::each(body, |term, at| {
            hits.extend(self.terms.iter().position(|it| it == term).map(|it| (at, it)))
        });
        hits.sort_unstable();
        let variety = |first: usize| {
            let near =
                hits[first..].iter().take_while(|(at, _)| at - hits[first].0 < SNIPPET_BYTES / 2);
            near.fold(0u64, |seen, (_, term)| seen | 1 << term).count_ones()
        };
        let best = (0..hits.len())
            .rev()
            .max_by_key(|first| variety(*first))
            .map_or(0, |first| hits[first].0);
        let start =
            best.saturating_sub(SNIPPET_BYTES / 4).min(body.len().saturating_sub(SNIPPET_BYTES));
        let (start, end) =
            (body.floor_char_boundary(start), body.floor_char_boundary(start + SNIPPET_BYTES));
        let mark = |is_cut| if is_cut { "…" } else { "" };
        let words: Vec<_> = body[start..end].split_whitespace().collect();
        format!("{}{}{}", mark(start > 0), words.join(" "), mark(end < body.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snippet_shows_the_match_and_breaks_no_character() {
        for padding in 0..8 {
            let body = format!(
                "{}{} the\nflaky test {}",
                "x".repeat(padding),
                "界".repeat(200),
                "😀".repeat(200)
            );
            let snippet = Query::new("Flaky tests").snippet(&body);
            assert!(snippet.starts_with('…') && snippet.contains("the flaky test"), "{snippet}");
        }
    }
}

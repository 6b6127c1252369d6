//! From a question to the entries that answer it, or to none.
//!
//! Scores are fused, not ranks: a rank cannot say that even the best entry is no answer.

use std::ops::Range;

use hubbub_embed::{Model, packed};
use hubbub_model::memory::{Kind, MemoryId, Mode};

use super::words::Matches;
use super::{MemoryIndex, jargon, place, question};

/// What a passage with all of a question's words has over one with none, in units of likeness.
const WORDS_WEIGHT: f32 = 0.6;
/// By words alone, the share of a question that a passage must have.
const SHARE_MIN: f32 = 0.15;
/// Once there is an answer, the part of its bar that further results must reach.
const RUNNER_UP: f32 = 0.55;
/// Added to the bar when the question is about a code that was never recorded.
const UNKNOWN_CODE: f32 = 0.15;
/// With more words than this, a question only mentions its code, as it might a ticket.
const ABOUT_A_CODE_WORDS_MAX: usize = 2;
/// A passage of a few words resembles much and says little. Length counts up to this many terms.
const FULL_LENGTH: u16 = 36;
const LENGTH_WEIGHT: f32 = 0.07;
/// How many entries to each side are an entry's context.
const CONTEXT_REACH: usize = 2;
const CONTEXT_WEIGHT_MAX: f32 = 0.4;
const CONTEXT_SAMPLES: usize = 256;
/// Added to the bar for an entry that another may replace, since two statements are more alike
/// than a question and a statement. By words alone it needs the second.
const SIMILAR: f32 = 0.1;
const SIMILAR_SHARE_MIN: f32 = 0.3;

/// Which entries a call sees.
#[derive(Debug, Clone, Copy)]
pub struct Sight {
    pub revision: u64,
    pub kind: Option<Kind>,
}

#[derive(Debug, Clone)]
pub struct Hit {
    pub id: MemoryId,
    pub score: f32,
    /// The bytes of its best passage.
    pub passage: Range<usize>,
}

/// One shared word among several means little, so the share counts by more than its size.
fn fuse(likeness: f32, share: f32) -> f32 {
    likeness + WORDS_WEIGHT * share * share.sqrt()
}

/// What the best of the visible passages rarely reaches by chance.
fn bar(is_visible: &[bool]) -> f32 {
    let passages = is_visible.iter().filter(|it| **it).count();
    (0.19 + 0.022 * (passages.max(1) as f32).ln()).min(0.35)
}

impl MemoryIndex {
    /// Best first. Meaning counts only if the model has embedded every passage.
    pub fn recall(
        &self,
        question: &str,
        sight: Sight,
        model: Option<&Model>,
        limit: usize,
    ) -> (Vec<Hit>, Mode) {
        let model = model.filter(|model| self.unembedded(model) == Some(0));
        let mode = if model.is_some() { Mode::Hybrid } else { Mode::Lexical };
        let newest = question::broad_kind(question).map(|kind| self.newest(kind, sight, limit));
        if let Some(hits) = newest.filter(|hits| !hits.is_empty()) {
            return (hits, mode);
        }
        let (words, is_visible) = (question::words(question), self.visible(sight));
        let Matches { shares: mut evidence, rarities, has_unknown_code } =
            self.words.matches(&words, &is_visible);
        let topic_words = rarities.iter().filter(|rarity| **rarity > 0.0).count();
        if has_unknown_code && topic_words == 0 {
            return (Vec::new(), mode);
        }
        let (mut needed, mut context) = (SHARE_MIN, 0.0);
        if let Some(model) = model {
            // A word that most entries have would otherwise pull the vector toward all of them.
            let spelled = words.iter().zip(rarities).flat_map(|(word, rarity)| {
                [word.text]
                    .into_iter()
                    .chain(jargon::meaning(word.text))
                    .map(move |it| (it, rarity))
            });
            let query = model.embed_query(spelled);
            let cosines = packed::cosines(&packed::pack(&query), &self.vectors.bytes);
            for (evidence, cosine) in evidence.iter_mut().zip(cosines) {
                *evidence = fuse(model.likeness(cosine), *evidence);
            }
            needed = bar(&is_visible);
            context = self.context_weight();
        }
        if has_unknown_code && topic_words <= ABOUT_A_CODE_WORDS_MAX {
            needed += UNKNOWN_CODE;
        }

        let best = self.best_passages(&evidence, &is_visible);
        if !best.iter().any(|slot| evidence[*slot] >= needed) {
            return (Vec::new(), mode);
        }
        let scored = best.iter().enumerate().filter_map(|(at, &slot)| {
            let around = at.saturating_sub(CONTEXT_REACH)..best.len().min(at + CONTEXT_REACH + 1);
            let others = best[around].iter().filter(|other| **other != slot);
            let score =
                evidence[slot] + context * others.map(|it| evidence[*it]).fold(0., f32::max);
            (score >= RUNNER_UP * needed).then(|| (slot, score + self.substance(slot)))
        });
        (self.top(scored.collect(), limit), mode)
    }

    /// The entries at a revision that are most like the opening of this one.
    pub fn similar(
        &self,
        id: MemoryId,
        revision: u64,
        model: Option<&Model>,
        limit: usize,
    ) -> Vec<Hit> {
        let opening = self.first_slot(id).and_then(|slot| Some((slot, self.text(slot)?)));
        let Some((slot, text)) = opening else { return Vec::new() };
        let mut is_visible = self.visible(Sight { revision, kind: None });
        is_visible[self.entries[place(id)].passages.clone()].fill(false);
        let mut scores = self.words.matches(&question::words(&text), &is_visible).shares;
        let meaning = model.filter(|it| self.unembedded(it).is_some()).zip(self.vectors.get(slot));
        let cosines = meaning.map(|(_, own)| packed::cosines(own, &self.vectors.bytes));
        let needed = bar(&is_visible) + SIMILAR;
        for (slot, score) in scores.iter_mut().enumerate() {
            // Exactly 0 is the cosine of a vector that is missing.
            let cosine = cosines.as_ref().and_then(|it| it.get(slot)).filter(|it| **it != 0.0);
            *score = match meaning.zip(cosine) {
                Some(((model, _), cosine)) => fuse(model.likeness(*cosine), *score),
                None => *score * needed / SIMILAR_SHARE_MIN,
            };
        }
        let best = self.best_passages(&scores, &is_visible).into_iter().map(|it| (it, scores[it]));
        self.top(best.filter(|(_, score)| *score >= needed).collect(), limit)
    }

    /// Decisions are often written with no kind, so if none is marked, any entry may be one.
    fn newest(&self, kind: Kind, sight: Sight, limit: usize) -> Vec<Hit> {
        let of = |kind| {
            let is_visible = self.visible(Sight { kind, ..sight });
            let openings = self.entries.iter().filter_map(|entry| entry.passages.clone().next());
            self.top(
                openings.filter(|slot| is_visible[*slot]).map(|slot| (slot, 1.0)).collect(),
                limit,
            )
        };
        let hits = of(sight.kind.or(Some(kind)));
        if hits.is_empty() && kind == Kind::Decision { of(sight.kind) } else { hits }
    }

    /// By slot.
    fn visible(&self, Sight { revision, kind }: Sight) -> Vec<bool> {
        let mut is_visible = vec![false; self.passages.len()];
        for entry in &self.entries {
            if entry.holds.contains(&revision) && kind.is_none_or(|it| it == entry.content.kind) {
                is_visible[entry.passages.clone()].fill(true);
            }
        }
        is_visible
    }

    /// One slot for each visible entry, oldest first.
    fn best_passages(&self, scores: &[f32], is_visible: &[bool]) -> Vec<usize> {
        let best = |slots: Range<usize>| slots.max_by(|a, b| scores[*a].total_cmp(&scores[*b]));
        let best = self.entries.iter().filter_map(|entry| best(entry.passages.clone()));
        best.filter(|slot| is_visible[*slot]).collect()
    }

    fn substance(&self, slot: usize) -> f32 {
        LENGTH_WEIGHT * f32::from(self.words.lengths[slot].min(FULL_LENGTH)).ln_1p()
    }

    /// How much an entry's neighbours say about it. In notes taken during a conversation, an answer
    /// lies next to the words of its question. Where neighbours are no more alike than entries far
    /// apart, this is 0.
    fn context_weight(&self) -> f32 {
        let count = self.entries.len();
        let vector =
            |at: usize| self.vectors.get(self.entries[at % count].passages.clone().next()?);
        let sample = |at: usize| {
            let cosine = |other| Some(packed::cosine(vector(at)?, vector(other)?));
            cosine(at + 1).zip(cosine(at + count / 2))
        };
        let samples = (0..count).step_by(count.div_ceil(CONTEXT_SAMPLES).max(1)).filter_map(sample);
        // The sum starts above zero, so that a few entries are not taken for a pattern.
        let (excess, room) = samples.fold((0.0, 20.0), |(excess, room), (near, far)| {
            (excess + near - far, room + 1.0 - far)
        });
        (1.5 * excess / room).clamp(0.0, CONTEXT_WEIGHT_MAX)
    }

    /// Of two that tie, the newer comes first.
    fn top(&self, mut scored: Vec<(usize, f32)>, limit: usize) -> Vec<Hit> {
        let order = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0));
        if scored.len() > limit {
            scored.select_nth_unstable_by(limit, order);
            scored.truncate(limit);
        }
        scored.sort_unstable_by(order);
        let hit = |(slot, score): (usize, f32)| {
            let passage = &self.passages[slot];
            Hit { id: MemoryId(passage.entry as u64 + 1), score, passage: passage.bytes.clone() }
        };
        scored.into_iter().map(hit).collect()
    }
}

#[cfg(test)]
mod tests {
    use hubbub_model::memory::Change;

    use super::*;

    const TEXTS: [&str; 5] = [
        "Diesel is the ORM.",
        "AUTH-4012 is a wrong audience.",
        "AUTH-4013 is a skewed clock.",
        "Call parseHttpHeader before migrating.",
        "验证用户身份失败",
    ];

    fn found(index: &MemoryIndex, question: &str, revision: u64) -> Vec<u64> {
        let (hits, _) = index.recall(question, Sight { revision, kind: None }, None, 10);
        hits.iter().map(|hit| hit.id.0).collect()
    }

    #[test]
    fn words_find_stems_parts_and_codes_and_nothing_else() {
        let index = MemoryIndex::of(&TEXTS);
        for (question, expected) in [
            ("What did we decide about the ORM?", &[1][..]),
            ("auth-4012", &[2, 3]),
            ("http headers", &[4]),
            ("migrations", &[4]),
            ("用户身份", &[5]),
            ("AUTH-4014", &[]),
            ("AUTH4012", &[2, 3]),
            ("BUG-991: parse which http header?", &[4]),
            ("What have we decided so far?", &[5, 4, 3, 2, 1]),
            ("our conventions", &[]),
            ("what is the capital of Peru?", &[]),
            ("?!", &[]),
        ] {
            assert_eq!(found(&index, question, 5), expected, "{question}");
        }
    }

    #[test]
    fn each_revision_sees_what_held_then_but_for_what_is_forgotten() {
        let mut index = MemoryIndex::of(&TEXTS);
        index.change(Change::Superseded, 1, TEXTS[0]);
        index.change(Change::Added, 6, "Toasty is the ORM.");
        assert_eq!([0, 5, 7].map(|it| found(&index, "orm", it)), [vec![], vec![1], vec![6]]);
        let similar = |revision| index.similar(MemoryId(6), revision, None, 5).len();
        assert_eq!([5, 7].map(similar), [1, 0]);
        index.change(Change::Forgotten, 1, "");
        assert_eq!(found(&index, "orm", 5), [0; 0]);
    }
}

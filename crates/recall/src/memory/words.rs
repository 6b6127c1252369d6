//! BM25 over passages, scaled so that 1 is a passage that has each term of the question once.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;

use super::question::Word;
use crate::terms;

const K1: f32 = 0.9;
const B: f32 = 0.4;
/// Counted as if they were there. In a memory of three entries, no word would otherwise be rare.
const IMAGINED_PASSAGES: f32 = 20.0;

#[derive(Default)]
pub struct Words {
    /// By the hash of a term, so that nothing here spells a forgotten text: slots, with counts.
    postings: HashMap<u64, Vec<(u32, u16)>>,
    /// In terms, by slot.
    pub lengths: Vec<u16>,
}

pub struct Matches {
    /// By slot.
    pub shares: Vec<f32>,
    /// How rare each word of the question is, from 0 to 1.
    pub rarities: Vec<f32>,
    /// The question has a code that no passage has.
    pub has_unknown_code: bool,
}

impl Words {
    /// Adds the passage of the next slot.
    pub fn add<'a>(&mut self, texts: impl Iterator<Item = &'a str>) {
        let (slot, mut length) = (self.lengths.len() as u32, 0u16);
        for text in texts {
            terms::each(text, |term, _| {
                let postings = self.postings.entry(self.postings.hasher().hash_one(term));
                let postings = postings.or_default();
                match postings.last_mut() {
                    Some((last, count)) if *last == slot => *count = count.saturating_add(1),
                    _ => postings.push((slot, 1)),
                }
                length = length.saturating_add(1);
            });
        }
        self.lengths.push(length);
    }

    /// Only the visible slots are scored, and only they count in the statistics.
    pub fn matches(&self, words: &[Word<'_>], is_visible: &[bool]) -> Matches {
        let visible = self.lengths.iter().zip(is_visible).filter(|(_, is_visible)| **is_visible);
        let (count, sum) = visible.fold((0u64, 0), |(n, sum), it| (n + 1, sum + u64::from(*it.0)));
        let mean_length = sum.max(1) as f32 / count.max(1) as f32;
        let idf = |found: usize| {
            (1.0 + (count as f32 + IMAGINED_PASSAGES - found as f32 + 0.5) / (found as f32 + 0.5))
                .ln()
        };
        let postings = |term: &str| {
            let postings = self.postings.get(&self.postings.hasher().hash_one(term));
            postings.into_iter().flatten().filter(|(slot, _)| is_visible[*slot as usize])
        };
        let (mut shares, mut rarities) = (vec![0.0; self.lengths.len()], Vec::new());
        let (mut seen, mut total, mut has_unknown_code) = (HashSet::new(), 0.0, false);
        for word in words {
            let is_known = |terms: &[String]| terms.iter().all(|it| postings(it).next().is_some());
            let respelled = (word.is_code() && !is_known(&word.terms)).then(|| word.respelled());
            let terms = respelled.as_ref().unwrap_or(&word.terms);
            let found: Vec<usize> = terms.iter().map(|it| postings(it).count()).collect();

            if word.is_code() && found.contains(&0) {
                has_unknown_code = true;
                total += idf(0);
                rarities.push(0.0);
                continue;
            }
            rarities.push(found.iter().min().map_or(0.0, |found| idf(*found) / idf(0)));
            for (term, found) in terms.iter().zip(found).filter(|it| seen.insert(it.0.clone())) {
                let weight = idf(found);
                total += weight;
                for &(slot, count) in postings(term) {
                    let (slot, count) = (slot as usize, f32::from(count));
                    let damping = K1 * (1.0 - B + B * f32::from(self.lengths[slot]) / mean_length);
                    shares[slot] += weight * count * (K1 + 1.0) / (count + damping);
                }
            }
        }
        shares.iter_mut().for_each(|share| *share /= total.max(f32::MIN_POSITIVE));
        Matches { shares, rarities, has_unknown_code }
    }
}

//! The passages' vectors, and which of them are yet to be made or saved.

use std::collections::BTreeSet;

use hubbub_embed::{Fingerprint, Model, packed};
use hubbub_model::memory::MemoryId;

use super::MemoryIndex;

/// The model that made some vectors, and the size of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    pub model: Fingerprint,
    pub vector_bytes: usize,
}

impl Origin {
    pub fn of(model: &Model) -> Self {
        Self { model: model.fingerprint(), vector_bytes: packed::size_bytes(model.dimensions()) }
    }
}

#[derive(Default)]
pub struct Vectors {
    pub origin: Option<Origin>,
    /// End to end, by slot. One that is missing is zeros, or past the end.
    pub bytes: Vec<u8>,
    pub missing: BTreeSet<usize>,
    pub unsaved: BTreeSet<usize>,
}

impl Vectors {
    pub fn expect(&mut self, slot: usize) {
        self.missing.insert(slot);
    }

    pub fn get(&self, slot: usize) -> Option<&[u8]> {
        let size = self.origin.filter(|_| !self.missing.contains(&slot))?.vector_bytes;
        self.bytes.get(slot * size..(slot + 1) * size)
    }

    /// Whether it was missing.
    pub fn fill(&mut self, slot: usize, vector: &[u8]) -> bool {
        let was_missing = self.missing.remove(&slot);
        if was_missing {
            let end = (slot + 1) * vector.len();
            self.bytes.resize(self.bytes.len().max(end), 0);
            self.bytes[end - vector.len()..end].copy_from_slice(vector);
        }
        was_missing
    }

    pub fn remove(&mut self, slot: usize) {
        self.missing.remove(&slot);
        self.unsaved.remove(&slot);
        let size = self.origin.map_or(0, |origin| origin.vector_bytes);
        self.bytes.iter_mut().skip(slot * size).take(size).for_each(|byte| *byte = 0);
    }
}

/// Passages on their way through the model, which takes too long to hold the index for.
#[derive(Default)]
pub struct Batch {
    slots: Vec<usize>,
    texts: Vec<String>,
    made: Option<(Origin, Vec<Vec<u8>>)>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn embed(&mut self, model: &Model) {
        let vectors = model.embed(&self.texts).iter().map(|it| packed::pack(it)).collect();
        self.made = Some((Origin::of(model), vectors));
    }
}

impl MemoryIndex {
    /// How many passages this model has yet to embed. `None` until it is adopted.
    pub fn unembedded(&self, model: &Model) -> Option<usize> {
        (self.vectors.origin == Some(Origin::of(model))).then_some(self.vectors.missing.len())
    }

    pub fn has_unsaved(&self) -> bool {
        !self.vectors.unsaved.is_empty()
    }

    /// Drops the vectors of any other model.
    pub fn adopt(&mut self, model: &Model) {
        self.expect_from(Origin::of(model));
    }

    pub(super) fn expect_from(&mut self, origin: Origin) {
        if self.vectors.origin != Some(origin) {
            let (origin, missing) = (Some(origin), self.slots().collect());
            self.vectors = Vectors { origin, missing, ..Vectors::default() };
        }
    }

    /// The oldest passages without a vector, up to the one that passes `bytes_max`.
    pub fn next_batch(&self, bytes_max: usize) -> Batch {
        let mut bytes = 0;
        self.batch(self.vectors.missing.iter().copied().take_while(|slot| {
            let has_room = bytes < bytes_max;
            bytes += self.passages[*slot].bytes.len();
            has_room
        }))
    }

    /// The entry's first passage, if that has no vector.
    pub fn opening_of(&self, id: MemoryId) -> Batch {
        self.batch(self.first_slot(id).into_iter().filter(|it| self.vectors.missing.contains(it)))
    }

    fn batch(&self, slots: impl Iterator<Item = usize>) -> Batch {
        let (slots, texts) = slots.filter_map(|slot| Some((slot, self.text(slot)?))).unzip();
        Batch { slots, texts, made: None }
    }

    /// Passes over the passages that were forgotten meanwhile.
    pub fn fill(&mut self, Batch { slots, made, .. }: Batch) {
        let Some((origin, vectors)) = made else { return };
        self.expect_from(origin);
        for (slot, vector) in slots.into_iter().zip(vectors) {
            if self.vectors.fill(slot, &vector) {
                self.vectors.unsaved.insert(slot);
            }
        }
    }
}

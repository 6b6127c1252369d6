//! Recall over one project's memory, by words and by meaning.
//!
//! An entry is cut into passages, and each passage has its terms and its vector here. The terms are
//! found again at each start. The vectors are dear, so a [`VectorFile`] keeps them.

mod jargon;
mod passages;
mod question;
mod ranking;
mod vector_file;
mod vectors;
mod words;

use std::ops::Range;
use std::sync::Arc;

use hubbub_model::memory::{Change, Content, Event, MemoryId};

pub use self::ranking::{Hit, Sight};
pub use self::vector_file::VectorFile;
pub use self::vectors::Batch;
use self::vectors::Vectors;
use self::words::Words;

struct Entry {
    content: Arc<Content>,
    /// The revisions at which it holds.
    holds: Range<u64>,
    /// Their slots. None once it is forgotten.
    passages: Range<usize>,
}

struct Passage {
    entry: usize,
    bytes: Range<usize>,
}

#[derive(Default)]
pub struct MemoryIndex {
    revision: u64,
    /// By id less one.
    entries: Vec<Entry>,
    passages: Vec<Passage>,
    words: Words,
    vectors: Vectors,
}

impl MemoryIndex {
    /// How many changes it has been given.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Takes the next change.
    pub fn apply(&mut self, Event { change, id, content }: Event) {
        self.revision += 1;
        match (change, self.entries.get_mut(place(id))) {
            (Change::Added, _) => self.add(content),
            (Change::Superseded, Some(entry)) => entry.holds.end = self.revision,
            (Change::Forgotten, Some(entry)) => {
                entry.content = content;
                std::mem::take(&mut entry.passages).for_each(|slot| self.vectors.remove(slot));
            }
            (_, None) => {}
        }
    }

    fn add(&mut self, content: Arc<Content>) {
        let (entry, first) = (self.entries.len(), self.passages.len());
        for bytes in passages::cut(&content.text) {
            let labels = content.key.iter().chain(&content.tags).map(String::as_str);
            self.words.add(labels.chain([&content.text[bytes.clone()]]));
            self.vectors.expect(self.passages.len());
            self.passages.push(Passage { entry, bytes });
        }
        let (holds, passages) = (self.revision..u64::MAX, first..self.passages.len());
        self.entries.push(Entry { content, holds, passages });
    }

    /// The passages of the entries that are not forgotten.
    fn slots(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().flat_map(|entry| entry.passages.clone())
    }

    /// What the model reads of a passage. `None` once it is forgotten.
    fn text(&self, slot: usize) -> Option<String> {
        let Passage { entry, bytes } = self.passages.get(slot)?;
        let Content { text, key, .. } = &*self.entries[*entry].content;
        let text = text.get(bytes.clone())?;
        Some(key.as_ref().map_or_else(|| text.to_owned(), |key| format!("{key}: {text}")))
    }

    fn first_slot(&self, id: MemoryId) -> Option<usize> {
        self.entries.get(place(id))?.passages.clone().next()
    }
}

fn place(id: MemoryId) -> usize {
    (id.0 as usize).wrapping_sub(1)
}

#[cfg(test)]
impl MemoryIndex {
    fn of(texts: &[&str]) -> Self {
        let mut index = Self::default();
        (1..).zip(texts).for_each(|(id, text)| index.change(Change::Added, id, text));
        index
    }

    fn change(&mut self, change: Change, id: u64, text: &str) {
        let (kind, text) = (hubbub_model::memory::Kind::Note, text.to_owned());
        let content = Arc::new(Content { kind, text, tags: Vec::new(), key: None });
        self.apply(Event { change, id: MemoryId(id), content });
    }
}

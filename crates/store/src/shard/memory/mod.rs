//! A project's memory: entries that are added, superseded and forgotten, and never removed.
//!
//! An entry's text is in its record and nowhere else. No outcome of a write has it, since outcomes
//! are stored too.

mod reading;
#[cfg(test)]
mod tests;
mod writing;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;

use hubbub_model::memory::{Change, Content, MemoryId};
use hubbub_model::{AccountId, Moment};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::reading::{Listing, Paged};
pub use self::writing::Edit;
use crate::keys::table;
use crate::table::Table;

/// The revision that a change made, and when.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Stamp(u64, Moment);

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    content: Arc<Content>,
    account: AccountId,
    from: Box<str>,
    /// Of its key, or 0.
    version: u64,
    added: Stamp,
    /// With the entry that replaced it.
    superseded: Option<(Stamp, MemoryId)>,
    /// With who did it.
    forgotten: Option<(Stamp, Box<str>)>,
}

impl Entry {
    fn holds_at(&self, revision: u64) -> bool {
        self.forgotten.is_none()
            && self.added.0 <= revision
            && self.superseded.is_none_or(|(stamp, _)| stamp.0 > revision)
    }

    fn is_live(&self) -> bool {
        self.holds_at(u64::MAX)
    }
}

#[derive(Debug, Default)]
pub struct Memory {
    pub(super) entries: Table<Entry, { table::MEMORY }>,
    index: Index,
}

#[derive(Debug, Default)]
struct Index {
    /// Every change, by revision less one. Their times never fall.
    changes: Vec<(Moment, Change, MemoryId)>,
    /// The last entry of each key, live or not, so that no version is given out twice.
    keys: BTreeMap<String, MemoryId>,
    /// The live entries that have no key.
    texts: HashMap<TextHash, MemoryId>,
    forgotten: u64,
}

type TextHash = [u8; 16];

fn hash(text: &str) -> TextHash {
    let digest = Sha256::digest(text.trim());
    std::array::from_fn(|at| digest[at])
}

impl Index {
    /// Entries come in the order of their ids.
    fn add(&mut self, id: MemoryId, entry: &Entry) {
        self.note(entry.added, Change::Added, id);
        entry.superseded.inspect(|(stamp, _)| self.note(*stamp, Change::Superseded, id));
        entry.forgotten.as_ref().inspect(|(stamp, _)| self.note(*stamp, Change::Forgotten, id));
        match &entry.content.key {
            Some(key) => _ = self.keys.insert(key.clone(), id),
            None if entry.is_live() => _ = self.texts.insert(hash(&entry.content.text), id),
            None => {}
        }
    }

    fn note(&mut self, Stamp(revision, at): Stamp, change: Change, id: MemoryId) {
        let (length, noted) = (revision as usize, (at, change, id));
        // A load meets changes out of order, and fills the gaps later.
        self.changes.resize(self.changes.len().max(length), noted);
        self.changes[length - 1] = noted;
        self.forgotten += u64::from(change == Change::Forgotten);
    }
}

impl Memory {
    pub(super) fn load(&mut self, id: u64, value: &[u8]) -> io::Result<()> {
        self.index.add(MemoryId(id), self.entries.load(id, value)?);
        Ok(())
    }

    /// How many changes there have been.
    pub fn revision(&self) -> u64 {
        self.index.changes.len() as u64
    }

    /// How many entries have been forgotten.
    pub fn forgotten(&self) -> u64 {
        self.index.forgotten
    }

    fn entry(&self, id: MemoryId) -> &Entry {
        self.entries.get(id.0).expect("entries are never removed")
    }
}

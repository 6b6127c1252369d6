//! The commands that change memory.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hubbub_model::memory::{Change, Content, MemoryId};
use hubbub_model::ops::{self, KeyValue, Remembered};
use hubbub_model::suggest::quoted;
use hubbub_model::{AccountId, Error, Moment, Name, Result};
use serde::{Deserialize, Serialize};

use super::{Entry, Memory, Stamp, hash};
use crate::codec::{encode_outcome, encode_refusal};
use crate::shard::{Project, Role, Voice};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Edit {
    /// With the entries that it supersedes. Its outcome is a [`Remembered`] and the revision.
    Remember(Content, Vec<MemoryId>),
    /// The content has a key.
    Set {
        content: Content,
        if_version: Option<u64>,
    },
    Forget {
        id: MemoryId,
        is_owner: bool,
    },
}

pub(super) struct Author {
    pub account: AccountId,
    pub handle: Box<str>,
}

impl Project {
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub(in crate::shard) fn edit_memory(&mut self, voice: Voice, edit: Edit, at: Moment) -> Bytes {
        // A call that names no agent acts for its account, and must not pass for the human.
        let role = if voice.role == Role::Unnamed { Role::Pinned(Name::AGENT) } else { voice.role };
        match self.render(&Voice { role, ..voice }) {
            Ok(it) => {
                self.memory.edit(Author { account: voice.account, handle: it.into() }, edit, at)
            }
            Err(refusal) => encode_refusal(refusal),
        }
    }
}

impl Memory {
    pub(super) fn edit(&mut self, author: Author, edit: Edit, at: Moment) -> Bytes {
        match edit {
            Edit::Remember(content, replaced) => {
                let remembered = self.remember(author, content, replaced, at);
                encode_outcome(remembered.map(|it| (it, self.revision())))
            }
            Edit::Set { content, if_version } => {
                encode_outcome(self.set(author, content, if_version, at))
            }
            Edit::Forget { id, is_owner } => encode_outcome(self.forget(author, id, is_owner, at)),
        }
    }

    fn remember(
        &mut self,
        author: Author,
        content: Content,
        mut replaced: Vec<MemoryId>,
        at: Moment,
    ) -> Result<Remembered> {
        // An entry is replaced by its own text only to give it another kind or other tags.
        let is_kept = |id: &MemoryId| {
            let old = &self.entry(*id).content;
            !replaced.contains(id) || (old.kind, &old.tags) == (content.kind, &content.tags)
        };
        let existing = self.index.texts.get(&hash(&content.text)).copied().filter(is_kept);
        replaced.sort_unstable();
        replaced.dedup();
        for id in &replaced {
            let entry = self.entries.get(id.0).filter(|entry| entry.forgotten.is_none());
            let Entry { superseded, content, .. } = entry.ok_or_else(|| MemoryId::unknown(id))?;
            if let Some(key) = &content.key {
                return Err(Error::invalid_argument(format!(
                    "Nothing was remembered: {id} is a value of the key {}. Change it with \
                     memory_set, or remove it with forget.",
                    quoted(key)
                )));
            }

            if let Some((Stamp(_, at), by)) = superseded.filter(|(_, by)| Some(*by) != existing) {
                return Err(Error::conflict(format!(
                    "Nothing was remembered: {} replaced {id} with {by} at {at}. Recall what holds \
                     now, and supersede that if it is wrong.",
                    self.entry(by).from
                )));
            }
        }
        replaced.retain(|id| Some(*id) != existing && self.entry(*id).is_live());
        let id = existing.unwrap_or_else(|| self.next_id());
        let at = self.supersede(&replaced, id, at);
        if existing.is_none() {
            self.add(author, content, 0, at);
        }
        let ops::Memory { id, kind, from, at, .. } = self.show(id);
        Ok(Remembered { id, kind, from, at, existing: existing.is_some(), similar: Vec::new() })
    }

    fn set(
        &mut self,
        author: Author,
        content: Content,
        if_version: Option<u64>,
        at: Moment,
    ) -> Result<KeyValue> {
        let key = content.key.as_deref().unwrap_or_default();
        let last = self.index.keys.get(key).map(|id| (*id, self.entry(*id)));
        let live = last.filter(|(_, entry)| entry.is_live());
        if let Some(wanted) = if_version.filter(|it| *it != live.map_or(0, |it| it.1.version)) {
            let found = live.map_or("has no value, which is version 0".to_owned(), |(_, it)| {
                format!("is at version {}, set by {} at {}", it.version, it.from, it.added.1)
            });
            return Err(Error::conflict(format!(
                "Nothing was written: `if_version` is {wanted}, and {} {found}. Read it with \
                 memory_get, and try again.",
                quoted(key)
            )));
        }
        let (id, version) = (self.next_id(), last.map_or(0, |(_, it)| it.version) + 1);
        let at = self.supersede(live.map(|(id, _)| id).as_slice(), id, at);
        self.add(author, content, version, at);
        Ok(KeyValue { value: None, ..self.show_value(id) })
    }

    fn forget(
        &mut self,
        author: Author,
        id: MemoryId,
        is_owner: bool,
        at: Moment,
    ) -> Result<ops::Memory> {
        let entry = self.entries.get(id.0).ok_or_else(|| MemoryId::unknown(id))?;
        let may_forget = |entry: &Entry| entry.account == author.account || is_owner;
        if !may_forget(entry) {
            return Err(Error::permission_denied(format!(
                "{} wrote {id}, so only that account or the project's owner may forget it. To \
                 correct it, call remember with `supersedes`.",
                entry.from
            )));
        }
        // Setting a value again, or giving an entry other tags, leaves its text in the past too.
        let Content { key, text, .. } = &*entry.content;
        let is_copy = |it: &Entry| {
            !it.is_live()
                && may_forget(it)
                && it.content.key == *key
                && it.content.text.trim() == text.trim()
        };
        let copies = self
            .entries
            .from(0)
            .filter(|(other, it)| it.forgotten.is_none() && (*other == id.0 || is_copy(it)));
        for id in copies.map(|(id, _)| MemoryId(id)).collect::<Vec<_>>() {
            let (entry, stamp) = self.retire(id, Change::Forgotten, at);
            let (kind, key) = (entry.content.kind, entry.content.key.clone());
            entry.content = Arc::new(Content { kind, key, text: String::new(), tags: Vec::new() });
            entry.forgotten = Some((stamp, author.handle.clone()));
        }
        Ok(self.show(id))
    }

    fn next_id(&self) -> MemoryId {
        MemoryId(self.entries.next_id().max(1))
    }

    /// A proposer's clock may be behind its predecessor's.
    fn next_stamp(&self, at: Moment) -> Stamp {
        Stamp(self.revision() + 1, self.index.changes.last().map_or(at, |last| at.max(last.0)))
    }

    fn add(&mut self, author: Author, content: Content, version: u64, at: Moment) {
        let (id, Author { account, handle: from }) = (self.next_id(), author);
        let (content, added) = (Arc::new(content), self.next_stamp(at));
        let entry =
            Entry { content, account, from, version, added, superseded: None, forgotten: None };
        self.index.add(id, &entry);
        self.entries.insert(id.0, entry);
    }

    /// Gives the time of the change, which is late enough that each entry has held for an instant.
    fn supersede(&mut self, replaced: &[MemoryId], by: MemoryId, at: Moment) -> Moment {
        let earliest = |id: &MemoryId| self.entry(*id).added.1.after(Duration::from_millis(1));
        let at = replaced.iter().map(earliest).fold(at, Moment::max);
        for id in replaced {
            let (entry, stamp) = self.retire(*id, Change::Superseded, at);
            entry.superseded = Some((stamp, by));
        }
        at
    }

    fn retire(&mut self, id: MemoryId, change: Change, at: Moment) -> (&mut Entry, Stamp) {
        let stamp = self.next_stamp(at);
        self.index.note(stamp, change, id);
        let entry = self.entries.get_mut(id.0).expect("entries are never removed");
        if entry.is_live() && entry.content.key.is_none() {
            self.index.texts.remove(&hash(&entry.content.text));
        }
        (entry, stamp)
    }
}

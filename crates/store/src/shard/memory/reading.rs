//! Memory as it is, as it was, and as it changed.

use std::ops::{Bound, RangeInclusive};

use hubbub_model::memory::{Change, Event, Kind, MemoryId};
use hubbub_model::ops::{self, KeyValue};
use hubbub_model::suggest::{did_you_mean, near, quoted};
use hubbub_model::{Error, Moment, PageSize, Position, Result};
use serde::{Deserialize, Serialize};

use super::Memory;

/// A mistyped key is held against this many.
const SUGGESTIONS_MAX: usize = 1000;

/// Some items, and where the next page begins if there is one.
pub type Paged<T> = (Vec<T>, Option<Position>);

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Listing {
    pub kind: Option<Kind>,
    pub as_of: Option<Moment>,
    pub without_keys: bool,
}

fn page<T: Serialize>(
    items: impl Iterator<Item = (Position, T)> + Clone,
    size: PageSize,
) -> Paged<T> {
    let (count, mut items) = (size.fitting(items.clone().map(|(_, item)| item)), items);
    let page = items.by_ref().take(count).map(|(_, item)| item).collect();
    (page, items.next().map(|(position, _)| position))
}

impl Memory {
    /// The revision at an instant, or the latest.
    pub fn revision_at(&self, as_of: Option<Moment>) -> u64 {
        self.index.changes.partition_point(|(at, ..)| as_of.is_none_or(|it| *at <= it)) as u64
    }

    /// The changes after a revision.
    pub fn events(&self, revision: u64) -> impl Iterator<Item = Event> {
        let changes = self.index.changes.iter().skip(revision as usize);
        changes.map(|&(_, change, id)| Event {
            change,
            id,
            content: self.entry(id).content.clone(),
        })
    }

    /// Newest first. Each page is of the revision that the first one had.
    pub fn list(&self, it: Listing, from: Option<Position>, size: PageSize) -> Paged<ops::Memory> {
        let Position { seq: last_id, count: revision } =
            from.unwrap_or(Position { seq: u64::MAX, count: self.revision_at(it.as_of) });
        let is_listed = |id: &u64| {
            let entry = self.entry(MemoryId(*id));
            entry.holds_at(revision)
                && it.kind.is_none_or(|kind| kind == entry.content.kind)
                && !(it.without_keys && entry.content.key.is_some())
        };
        let ids = (1..=last_id.min(self.entries.len() as u64)).rev().filter(is_listed);
        page(ids.map(|seq| (Position { seq, count: revision }, self.show(MemoryId(seq)))), size)
    }

    /// Oldest first.
    pub fn timeline(
        &self,
        span: RangeInclusive<Moment>,
        from: Option<Position>,
        size: PageSize,
    ) -> Paged<(Change, ops::Memory)> {
        let changes = &self.index.changes;
        let first = changes.partition_point(|(at, ..)| at < span.start());
        let first = from.map_or(first, |position| position.seq as usize);
        let within = changes.iter().enumerate().skip(first).take_while(|it| it.1.0 <= *span.end());
        let shown = within.map(|(place, &(_, change, id))| {
            (Position { seq: place as u64, count: 0 }, (change, self.show(id)))
        });
        page(shown, size)
    }

    pub fn value(&self, key: &str) -> Result<KeyValue> {
        let live = self.index.keys.get(key).filter(|id| self.entry(**id).is_live());
        live.map(|id| self.show_value(*id)).ok_or_else(|| {
            let keys = self.live_keys("").take(SUGGESTIONS_MAX).map(|(key, _)| (key, key));
            Error::not_found(format!(
                "The key {} has no value.{} memory_list shows the keys.",
                quoted(key),
                did_you_mean(near(key, keys))
            ))
        })
    }

    /// In the order of their keys. A position is an entry, and stands for its key.
    pub fn values(&self, prefix: &str, from: Option<Position>, size: PageSize) -> Paged<KeyValue> {
        let first = from.and_then(|it| self.entries.get(it.seq)?.content.key.as_deref());
        let keys = self.live_keys(first.unwrap_or(prefix).max(prefix));
        let ids = keys.take_while(|(key, _)| key.starts_with(prefix)).map(|(_, id)| id);
        page(ids.map(|id| (Position { seq: id.0, count: 0 }, self.show_value(id))), size)
    }

    fn live_keys(&self, first: &str) -> impl Iterator<Item = (&str, MemoryId)> + Clone {
        let keys = self.index.keys.range::<str, _>((Bound::Included(first), Bound::Unbounded));
        keys.filter(|(_, id)| self.entry(**id).is_live()).map(|(key, id)| (key.as_str(), *id))
    }

    /// `None` if it is forgotten or was never there.
    pub fn find(&self, id: MemoryId) -> Option<ops::Memory> {
        self.entries.get(id.0).filter(|entry| entry.forgotten.is_none()).map(|_| self.show(id))
    }

    pub(super) fn show(&self, id: MemoryId) -> ops::Memory {
        let entry = self.entry(id);
        let (content, forgotten) = (&entry.content, entry.forgotten.as_ref());
        ops::Memory {
            id: id.to_string(),
            text: forgotten.is_none().then(|| content.text.clone()),
            excerpt: false,
            kind: content.kind,
            from: entry.from.to_string(),
            at: entry.added.1,
            score: None,
            tags: content.tags.clone(),
            key: content.key.clone(),
            superseded_by: entry.superseded.map(|(_, by)| by.to_string()),
            superseded_at: entry.superseded.map(|(stamp, _)| stamp.1),
            forgotten_by: forgotten.map(|(_, by)| by.to_string()),
            forgotten_at: forgotten.map(|(stamp, _)| stamp.1),
        }
    }

    pub(super) fn show_value(&self, id: MemoryId) -> KeyValue {
        let entry = self.entry(id);
        KeyValue {
            key: entry.content.key.clone().unwrap_or_default(),
            value: Some(entry.content.text.clone()),
            version: entry.version,
            id: id.to_string(),
            from: entry.from.to_string(),
            at: entry.added.1,
        }
    }
}

//! Records that live in memory and remember which of them the next checkpoint must write.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec;
use crate::keys::RecordKey;

/// What one checkpoint writes to sled, atomically. `None` deletes a key.
#[derive(Debug, Default)]
pub struct Changes(pub(crate) Vec<(Vec<u8>, Option<Bytes>)>);

impl Changes {
    pub(crate) fn put(&mut self, key: Vec<u8>, value: &impl Serialize) {
        self.0.push((key, Some(codec::encode(value))));
    }

    pub(crate) fn delete(&mut self, key: RecordKey) {
        self.0.push((key.encode(), None));
    }
}

#[derive(Debug)]
pub(crate) struct Table<V, const TABLE: u8> {
    records: BTreeMap<u64, V>,
    changed: BTreeSet<u64>,
}

impl<V, const TABLE: u8> Default for Table<V, TABLE> {
    fn default() -> Self {
        Self { records: BTreeMap::new(), changed: BTreeSet::new() }
    }
}

impl<V: Serialize + DeserializeOwned, const TABLE: u8> Table<V, TABLE> {
    pub fn get(&self, id: u64) -> Option<&V> {
        self.records.get(&id)
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut V> {
        self.records.get_mut(&id).inspect(|_| _ = self.changed.insert(id))
    }

    pub fn get_or_default(&mut self, id: u64) -> &mut V
    where
        V: Default,
    {
        self.changed.insert(id);
        self.records.entry(id).or_default()
    }

    pub fn insert(&mut self, id: u64, record: V) {
        self.changed.insert(id);
        self.records.insert(id, record);
    }

    pub fn remove(&mut self, id: u64) -> Option<V> {
        self.changed.insert(id);
        self.records.remove(&id)
    }

    pub fn retain(&mut self, keep: impl Fn(&V) -> bool) {
        self.changed
            .extend(self.records.extract_if(.., |_, record| !keep(record)).map(|(id, _)| id));
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// An id above all others. It may have been that of a record which was removed.
    pub fn next_id(&self) -> u64 {
        self.records.last_key_value().map_or(0, |(id, _)| id + 1)
    }

    /// The records from `first_id` on, by id.
    pub fn from(&self, first_id: u64) -> impl Iterator<Item = (u64, &V)> {
        self.records.range(first_id..).map(|(id, record)| (*id, record))
    }

    pub fn load(&mut self, id: u64, value: &[u8]) -> io::Result<&V> {
        Ok(self.records.entry(id).insert_entry(codec::decode(value)?).into_mut())
    }
}

/// A table, whatever its records are.
pub(crate) trait Captured {
    fn capture(&mut self, scope: u64, changes: &mut Changes);
    /// Deletes every record from sled, and keeps it in memory.
    fn capture_as_deleted(&self, scope: u64, changes: &mut Changes);
}

impl<V: Serialize, const TABLE: u8> Captured for Table<V, TABLE> {
    fn capture(&mut self, scope: u64, changes: &mut Changes) {
        for id in std::mem::take(&mut self.changed) {
            let key = RecordKey { table: TABLE, scope, id }.encode();
            changes.0.push((key, self.records.get(&id).map(codec::encode)));
        }
    }

    fn capture_as_deleted(&self, scope: u64, changes: &mut Changes) {
        let removed = self.changed.iter().filter(|id| !self.records.contains_key(id));
        for &id in self.records.keys().chain(removed) {
            changes.delete(RecordKey { table: TABLE, scope, id });
        }
    }
}

//! The catalog: a log of versions and tombstones that only grows, and an index of it by name.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::ops::Bound;
use std::sync::Arc;

use hubbub_model::catalog::{ItemName, sha256};
use hubbub_model::ops::{Item, ItemInfo, SystemRetire, Tombstone};
use hubbub_model::suggest::{did_you_mean, near};
use hubbub_model::{Error, Moment, Name, Result};
use serde::{Deserialize, Serialize};

use crate::keys::table;
use crate::table::{Captured, Changes, Table};

/// A version before it has a number. The proposer has read its content, so that apply does not
/// depend on a parser.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Draft {
    pub name: ItemName,
    pub description: String,
    pub provenance: String,
    pub sha256: String,
    pub content: Arc<str>,
}

impl Draft {
    pub fn new(name: ItemName, content: &str, provenance: String) -> Result<Self> {
        let description = hubbub_model::catalog::describe(content)?;
        Ok(Self { name, description, provenance, sha256: sha256(content), content: content.into() })
    }
}

#[derive(Debug, Serialize, Deserialize)]
enum Entry {
    Version(ItemInfo, Arc<str>),
    Retired(ItemName, Tombstone),
    /// The hash of a built-in version that was left out, since an admin has taken the item over.
    Withheld(String),
}

#[derive(Debug, Default)]
struct History {
    /// The entries of its versions, from version 1 on.
    versions: Vec<u64>,
    tombstone: Option<Tombstone>,
}

#[derive(Debug, Default)]
pub struct Catalog {
    log: Table<Entry, { table::CATALOG }>,
    items: BTreeMap<ItemName, History>,
    /// The hashes of the built-in versions that have been offered.
    shipped: HashSet<String>,
}

impl Catalog {
    pub fn read(&self, name: &ItemName, version: Option<u64>) -> Result<Item> {
        let history = self.history(name)?;
        let latest = history.versions.len() as u64;
        let version = version.unwrap_or(latest);
        let (info, content) = self.version(history, version).ok_or_else(|| {
            Error::not_found(format!(
                "{name} has no version {version}. Its versions are 1 to {latest}, and with no \
                 `version` you get the latest."
            ))
        })?;
        let info = ItemInfo { tombstone: history.tombstone.clone(), ..info.clone() };
        Ok(Item { info, latest: (version < latest).then_some(latest), content: content.clone() })
    }

    /// The latest version of each item whose name has the prefix, by name. The number with each is
    /// a `first` from which the list can go on.
    pub fn list<'a>(
        &'a self,
        prefix: &'a str,
        first: Option<u64>,
    ) -> impl Iterator<Item = (u64, &'a ItemInfo, Option<&'a Tombstone>)> {
        let first = first.and_then(|id| self.entry(id)).map(|(info, _)| info.name.as_str());
        let start = Bound::Included(first.unwrap_or_default().max(prefix));
        let items = self.items.range::<str, _>((start, Bound::Unbounded));
        items.take_while(move |(name, _)| name.as_str().starts_with(prefix)).filter_map(
            |(_, it)| {
                let id = *it.versions.last()?;
                Some((id, self.entry(id)?.0, it.tombstone.as_ref()))
            },
        )
    }

    pub fn has_shipped(&self, draft: &Draft) -> bool {
        self.shipped.contains(&draft.sha256)
    }

    /// A new version of a retired item brings it back.
    pub(super) fn publish(&mut self, draft: Draft, by: Option<Name>, at: Moment) -> ItemInfo {
        let Draft { name, description, provenance, sha256, content } = draft;
        let version = self.items.get(&name).map_or(0, |it| it.versions.len() as u64) + 1;
        let (size, tombstone) = (content.len(), None);
        let info =
            ItemInfo { name, version, description, provenance, sha256, size, by, at, tombstone };
        self.append(Entry::Version(info.clone(), content));
        info
    }

    /// A built-in item is published like any other, so an upgrade adds a version and changes none.
    pub(super) fn ship(&mut self, draft: Draft, at: Moment) {
        if self.has_shipped(&draft) {
            return;
        }
        match self.read(&draft.name, None) {
            Ok(Item { info, .. }) if info.by.is_some() || info.tombstone.is_some() => {
                self.append(Entry::Withheld(draft.sha256));
            }
            _ => _ = self.publish(draft, None, at),
        }
    }

    pub(super) fn retire(
        &mut self,
        retire: SystemRetire,
        by: Name,
        at: Moment,
    ) -> Result<ItemInfo> {
        let SystemRetire { name, reason } = retire;
        if self.history(&name)?.tombstone.is_none() {
            self.append(Entry::Retired(name.clone(), Tombstone { by, at, reason }));
        }
        Ok(self.read(&name, None)?.info)
    }

    fn history(&self, name: &ItemName) -> Result<&History> {
        self.items.get(name).ok_or_else(|| {
            let close = near(name.leaf(), self.items.keys().map(|known| (known.leaf(), known)));
            Error::not_found(format!(
                "The catalog has no {name}.{} system_list shows what it has.",
                did_you_mean(close)
            ))
        })
    }

    fn version(&self, history: &History, version: u64) -> Option<(&ItemInfo, &Arc<str>)> {
        self.entry(*history.versions.get(usize::try_from(version.checked_sub(1)?).ok()?)?)
    }

    fn entry(&self, id: u64) -> Option<(&ItemInfo, &Arc<str>)> {
        match self.log.get(id)? {
            Entry::Version(info, content) => Some((info, content)),
            _ => None,
        }
    }

    fn append(&mut self, entry: Entry) {
        let id = self.log.next_id();
        self.log.insert(id, entry);
        self.index(id);
    }

    fn index(&mut self, id: u64) {
        match self.log.get(id) {
            Some(Entry::Version(info, _)) => {
                let history = self.items.entry(info.name.clone()).or_default();
                history.versions.push(id);
                history.tombstone = None;
                self.shipped.extend(info.by.is_none().then(|| info.sha256.clone()));
            }
            Some(Entry::Retired(name, tombstone)) => {
                self.items.entry(name.clone()).or_default().tombstone = Some(tombstone.clone());
            }
            Some(Entry::Withheld(sha256)) => _ = self.shipped.insert(sha256.clone()),
            None => {}
        }
    }

    /// Entries are loaded in the order of their ids.
    pub(super) fn load(&mut self, id: u64, value: &[u8]) -> io::Result<()> {
        self.log.load(id, value)?;
        self.index(id);
        Ok(())
    }

    pub(super) fn capture(&mut self, changes: &mut Changes) {
        self.log.capture(0, changes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(content: &str) -> Draft {
        Draft::new("skills/a".parse().unwrap(), content, "a test".into()).unwrap()
    }

    #[test]
    fn an_upgrade_adds_a_built_in_version_once_and_never_over_an_admins() {
        let mut catalog = Catalog::default();
        let latest = |catalog: &Catalog| {
            let item = catalog.read(&draft("x").name, None).unwrap();
            (item.info.version, item.content.to_string())
        };
        // Old and new nodes take turns during a rolling upgrade.
        ["old", "new", "old", "new"].into_iter().for_each(|it| catalog.ship(draft(it), Moment(0)));
        assert_eq!(latest(&catalog), (2, "new".into()));

        catalog.publish(draft("ours"), Some(Name::ADMIN), Moment(0));
        catalog.ship(draft("newer"), Moment(0));
        assert_eq!(latest(&catalog), (3, "ours".into()));
        assert!(catalog.has_shipped(&draft("newer")));
    }
}

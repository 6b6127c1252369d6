//! A project's own rules: its record, its overrides and its decorations. Saying again what is in
//! force adds nothing to the log.

use std::collections::BTreeMap;

use hubbub_model::catalog::{ItemName, Slot};
use hubbub_model::ops::{Decorated, Decoration, Override, ProjectRecord, Tombstone};
use hubbub_model::{Error, Moment, Name, Result};

use super::Project;
use super::setup::{Departure, Fact};

/// Every `whoami` carries them all.
const DECORATIONS_MAX: usize = 64;

impl Project {
    pub fn seeded(&self) -> Option<&ProjectRecord> {
        self.setup.record.as_ref()
    }

    pub(super) fn seed(&mut self, new: ProjectRecord) -> ProjectRecord {
        let same = self.seeded().filter(|old| (&old.role, &old.remote) == (&new.role, &new.remote));
        same.cloned().unwrap_or_else(|| {
            self.note(Fact::Seeded(new.clone()), new.at);
            new
        })
    }

    /// Each item's latest override, by name. The number with each is a `first` from which the list
    /// can go on.
    pub fn overrides(&self, first: Option<u64>) -> impl Iterator<Item = (u64, Override)> {
        let first = first.and_then(|id| self.overridden(id)).map(|(name, _)| name);
        let all = self.setup.overrides.iter();
        all.skip_while(move |(name, _)| Some(*name) < first).map(|(_, latest)| latest.clone())
    }

    /// The item's latest override, with its content.
    pub fn override_of(&self, name: &ItemName) -> Option<Override> {
        let (id, record) = self.setup.overrides.get(name)?;
        Some(Override { content: Some(self.overridden(*id)?.1.to_owned()), ..record.clone() })
    }

    fn overridden(&self, id: u64) -> Option<(&ItemName, &str)> {
        match self.setup.fact(id)? {
            Fact::Overridden(record, content) => Some((&record.name, content)),
            _ => None,
        }
    }

    pub(super) fn depart(&mut self, departure: Departure, by: Name, at: Moment) -> Override {
        let Departure { name, base_version, sha256, content, reason } = departure;
        let old = self.setup.overrides.get(&name).map(|(_, old)| old);
        if let Some(old) = old.filter(|old| old.tombstone.is_none())
            && (&old.sha256, old.base_version) == (&sha256, base_version)
            && (reason.is_none() || reason == old.reason)
        {
            return old.clone();
        }
        let revision = old.map_or(0, |old| old.revision) + 1;
        let new = Override {
            name,
            revision,
            base_version,
            sha256,
            reason,
            by,
            at,
            tombstone: None,
            content: None,
        };
        self.note(Fact::Overridden(new.clone(), content), at);
        new
    }

    pub(super) fn retire_override(
        &mut self,
        name: ItemName,
        tombstone: Tombstone,
    ) -> Result<Override> {
        let (_, mut latest) = self.setup.overrides.get(&name).cloned().ok_or_else(|| {
            Error::not_found(format!(
                "\"{}\" has no override of {name}. override_list shows those that it has.",
                self.head.name
            ))
        })?;
        if latest.tombstone.is_none() {
            self.note(Fact::OverrideRetired(name, tombstone.clone()), tombstone.at);
            latest.tombstone = Some(tombstone);
        }
        Ok(latest)
    }

    /// The values in force.
    pub fn decorations(&self) -> Vec<Decoration> {
        let default = |slot: Slot| Some((slot.clone(), slot.default_value()?.to_owned()));
        let mut all: BTreeMap<_, _> = Slot::built_in().filter_map(default).collect();
        all.extend(self.setup.decorations.clone());
        all.into_iter().map(|(slot, value)| Decoration { slot, value }).collect()
    }

    pub(super) fn decorate(
        &mut self,
        slot: Slot,
        value: Option<String>,
        at: Moment,
    ) -> Result<Decorated> {
        let stored = self.setup.decorations.get(&slot);
        let is_default = value.as_ref().is_some_and(|value| slot.is_default(value));
        let changed = !is_default && stored != value.as_ref();
        let hint = (is_default && stored.is_some()).then(|| {
            "That is the default, so nothing was stored, and the project's own value stands. \
             decoration_retire restores the default."
                .to_owned()
        });
        if changed && stored.is_none() && self.setup.decorations.len() >= DECORATIONS_MAX {
            return Err(Error::too_large(format!(
                "A project has at most {DECORATIONS_MAX} decorations. Retire one first."
            )));
        }
        if changed {
            self.note(Fact::Decorated(slot.clone(), value), at);
        }
        let value = self.setup.decorations.get(&slot).map(String::as_str).or(slot.default_value());
        Ok(Decorated { value: value.map(str::to_owned), slot, changed, hint })
    }
}

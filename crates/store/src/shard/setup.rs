//! A project's set-up: a log of facts that only grows, and an index of those in force.

use std::collections::{BTreeMap, HashMap};
use std::io;

use bytes::Bytes;
use hubbub_model::catalog::{ItemName, Slot};
use hubbub_model::ops::{Override, ProjectRecord, Tombstone};
use hubbub_model::{AccountId, AgentId, Moment, Name, Seat};
use serde::{Deserialize, Serialize};

use super::{Definition, Project, Since, Voice};
use crate::codec::encode_outcome;
use crate::keys::table;
use crate::table::{Captured, Changes, Table};

#[derive(Debug, Serialize, Deserialize)]
pub enum SetupChange {
    Seed {
        role: Option<String>,
        remote: Option<String>,
    },
    Override(Departure),
    RetireOverride(ItemName, Option<String>),
    /// `None` restores the default.
    Decorate(Slot, Option<String>),
    /// Gives a persona a record if it has none. The role is set even if it has.
    Declare(Definition, Option<String>),
    /// The account's new handle, which the control group has granted, and its human's role.
    Rename(Name, Option<String>),
    Install {
        seat: Seat,
        persona: Option<Definition>,
        replace: bool,
    },
}

/// An override before it has a number.
#[derive(Debug, Serialize, Deserialize)]
pub struct Departure {
    pub name: ItemName,
    pub base_version: u64,
    pub sha256: String,
    pub content: String,
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Fact {
    Seeded(ProjectRecord),
    Overridden(Override, String),
    OverrideRetired(ItemName, Tombstone),
    Decorated(Slot, Option<String>),
    Landed(Landing),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Landing {
    pub account: AccountId,
    pub agent: AgentId,
    pub seat: Seat,
    /// It unbinds the account's other personas from the seat.
    pub replaces: bool,
    pub at: Moment,
}

#[derive(Debug, Serialize, Deserialize)]
struct Entry {
    /// The project's newest row at the time.
    after_seq: u64,
    at: Moment,
    fact: Fact,
}

/// From where a reader wants the facts.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct SetupSince {
    pub rows: Since,
    /// How many facts it has seen, if it has a cursor that says so.
    pub facts: Option<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Setup {
    log: Table<Entry, { table::SETUP }>,
    pub record: Option<ProjectRecord>,
    /// Each item's latest override, after the id of the entry with its content.
    pub overrides: BTreeMap<ItemName, (u64, Override)>,
    /// Only those that differ from the default.
    pub decorations: BTreeMap<Slot, String>,
    pub seats: HashMap<AccountId, Vec<Landing>>,
}

impl Setup {
    pub fn len(&self) -> u64 {
        self.log.next_id()
    }

    pub fn fact(&self, id: u64) -> Option<&Fact> {
        self.log.get(id).map(|entry| &entry.fact)
    }

    /// Newest first.
    pub fn facts_since(&self, since: SetupSince) -> impl Iterator<Item = &Fact> {
        let entries =
            (since.facts.unwrap_or(0)..self.len()).rev().filter_map(|id| self.log.get(id));
        let is_new = move |entry: &&Entry| match since.rows {
            _ if since.facts.is_some() => true,
            Since::Seq(seq) => entry.after_seq >= seq,
            Since::Instant(at) => entry.at >= at,
        };
        entries.take_while(is_new).map(|entry| &entry.fact)
    }

    /// Entries are loaded in the order of their ids.
    pub fn load(&mut self, id: u64, value: &[u8]) -> io::Result<()> {
        self.log.load(id, value)?;
        self.index(id);
        Ok(())
    }

    fn index(&mut self, id: u64) {
        let Some(entry) = self.log.get(id) else { return };
        match &entry.fact {
            Fact::Seeded(record) => self.record = Some(record.clone()),
            Fact::Overridden(record, _) => {
                self.overrides.insert(record.name.clone(), (id, record.clone()));
            }
            Fact::OverrideRetired(name, tombstone) => {
                if let Some((_, record)) = self.overrides.get_mut(name) {
                    record.tombstone = Some(tombstone.clone());
                }
            }
            Fact::Decorated(slot, Some(value)) => {
                self.decorations.insert(slot.clone(), value.clone());
            }
            Fact::Decorated(slot, None) => _ = self.decorations.remove(slot),
            Fact::Landed(landing) => {
                let seats = self.seats.entry(landing.account).or_default();
                seats.retain(|it| !(landing.replaces && it.seat == landing.seat));
                seats.push(landing.clone());
            }
        }
    }
}

impl Captured for Setup {
    fn capture(&mut self, scope: u64, changes: &mut Changes) {
        self.log.capture(scope, changes);
    }

    fn capture_as_deleted(&self, scope: u64, changes: &mut Changes) {
        self.log.capture_as_deleted(scope, changes);
    }
}

impl Project {
    /// The proposer has checked that the caller may make the change.
    pub(super) fn set_up(&mut self, voice: &Voice, change: SetupChange, at: Moment) -> Bytes {
        let by = voice.name.clone();
        match change {
            SetupChange::Seed { role, remote } => {
                encode_outcome(Ok(self.seed(ProjectRecord { role, remote, by, at })))
            }
            SetupChange::Override(departure) => encode_outcome(Ok(self.depart(departure, by, at))),
            SetupChange::RetireOverride(name, reason) => {
                encode_outcome(self.retire_override(name, Tombstone { by, at, reason }))
            }
            SetupChange::Decorate(slot, value) => encode_outcome(self.decorate(slot, value, at)),
            SetupChange::Declare(persona, role) => {
                encode_outcome(Ok(self.declare(voice, persona, role, at)))
            }
            SetupChange::Rename(handle, role) => {
                encode_outcome(Ok(self.rename(voice, handle, role)))
            }
            SetupChange::Install { seat, persona, replace } => {
                encode_outcome(self.install(voice, seat, persona, replace, at))
            }
        }
    }

    pub(super) fn note(&mut self, fact: Fact, at: Moment) {
        let id = self.setup.len();
        self.setup.log.insert(id, Entry { after_seq: self.head.last_seq, at, fact });
        self.setup.index(id);
    }
}

//! The three ways in which rows go: a retention, a redaction, and the deletion of their project.

use std::collections::{BTreeSet, HashMap};
use std::io;

use bytes::Bytes;
use hubbub_model::ops::Redacted;
use hubbub_model::{Error, Moment, ProjectId, Result, Row};
use serde::{Deserialize, Serialize};

use super::rows::StoredRow;
use super::{Project, Shard};
use crate::log::Run;
use crate::{codec, keys};

/// How much of a shard has been erased so far. Both counts only grow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Erased {
    /// Redactions, forgotten memories and deleted projects.
    pub on_request: u64,
    pub expired_rows: u64,
}

/// What a scrub takes out of the sealed runs, by project.
#[derive(Default)]
pub struct Sieve(HashMap<u64, Gone>);

pub struct Gone {
    pub through_seq: u64,
    pub redacted: BTreeSet<u64>,
}

impl Project {
    /// Rows up to this seq are past the retention.
    pub fn expired_seq(&self) -> u64 {
        self.logs.expired_seq
    }

    pub fn is_deleted(&self) -> bool {
        self.head.is_deleted
    }

    pub(super) fn expire(&mut self, through_seq: u64, before: Moment) {
        self.logs.expired_seq = through_seq.clamp(self.logs.expired_seq, self.head.last_seq);
        self.head.expired_before = self.head.expired_before.max(before);
        let through_seq = self.expired_seq();
        self.expire_tasks(through_seq);
        self.expire_threads(through_seq);
        self.detach(0..=through_seq, before);
    }

    pub(super) fn redact(&mut self, seq: u64, at: Moment) -> Result<Redacted> {
        if seq <= self.expired_seq() || seq > self.head.last_seq {
            let project = &self.head.name;
            return Err(Error::not_found(format!("There is no row {seq} in \"{project}\".")));
        }
        let at = self.redactions.get(seq).copied().unwrap_or(at);
        self.redactions.insert(seq, at);
        if let Some(task) = self.tasks.get_mut(seq) {
            task.subject = Row::REDACTED.to_owned();
        }
        self.detach(seq..=seq, Moment(0));
        Ok(Redacted { seq, at })
    }

    /// The records leave sled, but stay in memory until a restart, for reads that are under way.
    pub(super) fn delete(&mut self) {
        self.logs.expired_seq = self.head.last_seq;
        self.head.is_deleted = true;
    }

    /// A deletion counts for more than all the other erasures, which it forgets.
    fn requested_erasures(&self) -> u64 {
        if self.is_deleted() {
            1 << 40
        } else {
            self.redactions.len() as u64 + self.memory.forgotten()
        }
    }
}

impl Shard {
    pub fn erased(&self) -> Erased {
        self.projects.values().fold(Erased::default(), |sum, project| Erased {
            on_request: sum.on_request + project.requested_erasures(),
            expired_rows: sum.expired_rows + project.expired_seq(),
        })
    }

    pub fn live_rows(&self) -> u64 {
        self.projects.values().map(|project| project.head.last_seq - project.expired_seq()).sum()
    }

    pub(super) fn sieve_of_erased(&self) -> Sieve {
        let gone = |project: &Project| Gone {
            through_seq: project.expired_seq(),
            redacted: project.redactions.from(0).map(|(seq, _)| seq).collect(),
        };
        Sieve(self.projects.iter().map(|(id, project)| (id.0, gone(project))).collect())
    }
}

impl Sieve {
    pub fn projects(&self) -> impl Iterator<Item = (ProjectId, &Gone)> {
        self.0.iter().map(|(id, gone)| (ProjectId(*id), gone))
    }

    /// A sealed value without what is gone from it, if anything is left.
    pub fn sift<V: AsRef<[u8]> + From<Vec<u8>>>(
        &self,
        key: &[u8],
        value: V,
    ) -> io::Result<Option<V>> {
        let Some(gone) = keys::project_of_run(key).and_then(|project| self.0.get(&project)) else {
            return Ok(Some(value));
        };
        if gone.through_seq == 0 && gone.redacted.is_empty() {
            return Ok(Some(value));
        }
        let mut run: Run<Bytes> = codec::decode(value.as_ref())?;
        run.entries.retain(|(seq, ..)| *seq > gone.through_seq);
        for (seq, _, payload) in &mut run.entries {
            // A payload is a row, or a copy of one.
            if !payload.is_empty() && gone.redacted.contains(seq) {
                let mut stored = StoredRow::decode(payload)?;
                stored.row.redact();
                *payload = stored.encode();
            }
        }
        Ok((!run.entries.is_empty()).then(|| Vec::from(codec::encode(&run)).into()))
    }
}

//! Remembers outcomes, so that a repeated write gets its first outcome and changes nothing.
//!
//! Request ids cover the retries of nodes and clients, for two minutes. Idempotency keys cover
//! those of callers, for a day.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::time::Duration;

use bytes::Bytes;
use hubbub_model::{Error, Moment, RequestId};
use serde::{Deserialize, Serialize};

use super::IdempotencyKey;
use crate::codec;
use crate::database::Database;
use crate::keys::{self, RecordKey, table};
use crate::table::{Captured, Changes, Table};

const ORIGIN_LIFE_MS: u64 = 120_000;
const ORIGIN_OUTCOMES_MAX: usize = 16_384;
/// The most that one command can move `Clock::elapsed_ms`, and how often origins are swept.
const STEP_MS_MAX: u64 = 10_000;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const EXPIRED_PER_CHECKPOINT: usize = 4096;

/// Time as the log tells it. A proposer's clock that jumps cannot expire a request in flight.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Clock {
    last_stamp: Moment,
    elapsed_ms: u64,
    swept_at_ms: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Origin {
    floor: u64,
    used_at_ms: u64,
    outcomes: BTreeMap<u64, Bytes>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct KeyRecord {
    at: Moment,
    content: u128,
    outcome: Bytes,
}

#[derive(Debug, Default)]
pub(super) struct Repeats {
    clock: Table<Clock, { table::CLOCK }>,
    origins: Table<Origin, { table::ORIGINS }>,
    /// Keys that no checkpoint has captured, and keys that the last one may still be writing.
    new_keys: HashMap<u128, KeyRecord>,
    captured_keys: HashMap<u128, KeyRecord>,
}

impl Repeats {
    pub fn advance_to(&mut self, stamp: Moment) {
        let clock = self.clock.get_or_default(0);
        clock.elapsed_ms += stamp.0.saturating_sub(clock.last_stamp.0).min(STEP_MS_MAX);
        clock.last_stamp = stamp;
        if clock.elapsed_ms - clock.swept_at_ms >= STEP_MS_MAX {
            clock.swept_at_ms = clock.elapsed_ms;
            let is_old = |origin: &Origin| clock.elapsed_ms - origin.used_at_ms > ORIGIN_LIFE_MS;
            let old = self.origins.from(0).filter_map(|(id, origin)| is_old(origin).then_some(id));
            for id in old.collect::<Vec<_>>() {
                self.origins.remove(id);
            }
        }
    }

    pub fn outcome_of_request(&self, id: RequestId) -> Option<Bytes> {
        let origin = self.origins.get(id.origin)?;
        if id.number < origin.floor {
            return Some(codec::encode_refusal(Error::outcome_unknown(
                "This is a late copy of a request that its sender has given up.",
            )));
        }
        origin.outcomes.get(&id.number).cloned()
    }

    /// Refusals are kept too: a late copy of a refused write must not succeed.
    pub fn record_request(&mut self, id: RequestId, outcome: &Bytes) {
        let origin = self.origins.get_or_default(id.origin);
        origin.used_at_ms = self.clock.get(0).map_or(0, |clock| clock.elapsed_ms);
        origin.floor = origin.floor.max(id.floor);
        origin.outcomes.insert(id.number, outcome.clone());
        while let Some((&first, _)) = origin.outcomes.first_key_value()
            && (first < origin.floor || origin.outcomes.len() > ORIGIN_OUTCOMES_MAX)
        {
            origin.outcomes.remove(&first);
            origin.floor = origin.floor.max(first.saturating_add(1));
        }
    }

    pub fn outcome_of_key(
        &self,
        key: IdempotencyKey,
        now: Moment,
        database: &Database,
    ) -> io::Result<Option<Bytes>> {
        let in_memory = [&self.new_keys, &self.captured_keys].map(|keys| keys.get(&key.hash));
        let mut records: Vec<KeyRecord> = in_memory.into_iter().flatten().cloned().collect();
        for day in [day_of(now), day_of(now).saturating_sub(1)] {
            records.extend(database.read(&keys::outcome(day, &key.hash.to_be_bytes()))?);
        }
        // A record from a later day is ignored in memory as it is on disk, so replicas agree.
        let counts =
            |record: &KeyRecord| day_of(record.at) <= day_of(now) && now.since(record.at) < DAY;
        Ok(records.into_iter().filter(counts).max_by_key(|record| record.at).map(|record| {
            if record.content == key.content {
                return record.outcome;
            }
            codec::encode_refusal(Error::conflict(format!(
                "You used this `idempotency_key` at {} for a call with other content. Nothing was \
                 done. Use a new key for a new call.",
                record.at
            )))
        }))
    }

    pub fn record_key(&mut self, key: IdempotencyKey, at: Moment, outcome: &Bytes) {
        let record = KeyRecord { at, content: key.content, outcome: outcome.clone() };
        self.new_keys.insert(key.hash, record);
    }

    /// Whether the record was one of these tables'.
    pub fn load(&mut self, key: RecordKey, value: &[u8]) -> io::Result<bool> {
        match key.table {
            table::CLOCK => self.clock.load(key.id, value).map(|_| true),
            table::ORIGINS => self.origins.load(key.id, value).map(|_| true),
            _ => Ok(false),
        }
    }

    pub fn capture(&mut self, changes: &mut Changes) {
        self.clock.capture(0, changes);
        self.origins.capture(0, changes);
        self.captured_keys = std::mem::take(&mut self.new_keys);
        for (hash, record) in &self.captured_keys {
            changes.put(keys::outcome(day_of(record.at), &hash.to_be_bytes()), record);
        }
    }

    pub fn last_stamp(&self) -> Moment {
        self.clock.get(0).map_or(Moment(0), |clock| clock.last_stamp)
    }
}

/// Deletes some of the keys that no lookup reads any more.
pub(super) fn expire_keys(
    now: Moment,
    database: &Database,
    changes: &mut Changes,
) -> io::Result<()> {
    let expired = keys::outcome(0, &[])..keys::outcome(day_of(now).saturating_sub(2), &[]);
    // `changes` has every new key, so they go faster than they come, however rare checkpoints are.
    for pair in database.range(expired).take(EXPIRED_PER_CHECKPOINT + changes.0.len()) {
        changes.0.push((pair?.0.to_vec(), None));
    }
    Ok(())
}

fn day_of(moment: Moment) -> u64 {
    moment.0 / 1000 / DAY.as_secs()
}

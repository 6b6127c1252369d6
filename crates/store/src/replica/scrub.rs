//! Writing a replica's files anew, without the erased rows and with short runs joined.
//!
//! Erasing is two steps. The command hides the rows, at once and alike on every replica. Later each
//! replica scrubs by itself: since sled cannot promise that an old value has left its files, a
//! scrub writes the snapshot and the database anew, while apply carries on.

use std::fs;
use std::io;

use hubbub_model::Moment;
use serde::{Deserialize, Serialize};

use super::snapshots::each_sealed_in;
use super::{Replica, State};
use crate::database::Database;
use crate::files::write_durably;
use crate::shard::Erased;
use crate::snapshot::Snapshot;
use crate::{Mark, Shard, codec, keys};

/// Beside the database.
pub(super) const SCRUBBED_FILE: &str = "scrubbed";
/// The room that a scrub needs, in sizes of the state: one for the snapshot and two for the
/// database.
const COPIES: u64 = 3;
/// Joining runs is worth a scrub once this many have come since the last, and one for every so many
/// bytes of the state. So the work of all scrubs grows no faster than the runs do.
const NEW_RUNS_MIN: u64 = 50_000;
const BYTES_PER_NEW_RUN: u64 = 4 << 10;

/// What a scrub has taken out, and when.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scrubbed {
    pub erased: Erased,
    pub at: Moment,
    /// How many runs were left.
    runs: u64,
    /// A database from another replica's snapshot may have the text again.
    database: String,
}

impl Replica<Shard> {
    /// Takes out all that has been erased so far. Blocks.
    pub fn scrub(&self, at: Moment) -> io::Result<Scrubbed> {
        let mut snapshot = self.snapshot.lock();
        self.check_room()?;
        let erased = self.write_anew(&mut snapshot);
        let database = self.database();
        if erased.is_err() {
            database.delete_others(&[SCRUBBED_FILE])?;
        }
        let (erased, runs) = (erased?, database.run_count()?);
        Ok(Scrubbed { erased, at, runs, database: database.name().to_owned() })
    }

    /// Whether short runs alone make a scrub worth while, and there is room for one. Blocks.
    pub fn is_fragmented(&self) -> io::Result<bool> {
        let database = self.database();
        let (runs, bytes) = (database.run_count()?, database.runs_bytes()?);
        let enough = NEW_RUNS_MIN.max(bytes / BYTES_PER_NEW_RUN);
        Ok(runs >= enough && runs >= enough + self.scrubbed().runs && self.check_room().is_ok())
    }

    fn check_room(&self) -> io::Result<()> {
        let needed_bytes = COPIES * self.database().size_bytes()?;
        if fs2::available_space(&self.state_folder)? < needed_bytes {
            let message = format!("it needs {} MiB free", needed_bytes.div_ceil(1 << 20));
            return Err(io::Error::new(io::ErrorKind::StorageFull, message));
        }
        Ok(())
    }

    fn write_anew(&self, snapshot: &mut Option<Snapshot>) -> io::Result<Erased> {
        // Taken before the snapshot's checkpoint, so that a replay never needs what it removes.
        let (sieve, erased) = {
            let state = self.state();
            (state.sieve(), state.erased())
        };
        let old = self.database();
        let Some(mark) = self.write_snapshot(snapshot, None, |key, run| sieve.sift(key, run))?
        else {
            return Ok(erased);
        };
        let fresh = Database::create(&self.state_folder)?;
        let pairs = snapshot.as_ref().map(|snapshot| snapshot.pairs()).transpose()?;
        let is_sealed = |pair: &io::Result<(Vec<u8>, _)>| !matches!(pair, Ok((key, _)) if !keys::is_sealed(key));
        let sealed = pairs.into_iter().flatten().filter(is_sealed);
        fresh.fill(sealed.map(|pair| self.unless_closing().and(pair)))?;

        // Most of what has come since is copied before checkpoints are held up for the rest.
        let copy_from = |first_index: u64| {
            let end = old.read::<Mark>(&keys::MARK)?.map_or(0, |mark| mark.index) + 1;
            each_sealed_in(&old, first_index..end, |key, value| fresh.fill([Ok((key, &*value))]))?;
            io::Result::Ok(end)
        };
        let copied_to = copy_from(mark.index + 1)?;
        let _only_writer = self.unwritten.lock();
        copy_from(copied_to)?;
        fresh.fill(old.range(keys::MUTABLE).chain(old.range(keys::SEALED_LISTS)))?;
        self.held.write().database = fresh.clone();
        fresh.adopt()?;
        Ok(erased)
    }

    /// What has left all of this replica's files, the WAL included. Blocks.
    pub fn scrubbed(&self) -> Scrubbed {
        let noted = fs::read(self.state_folder.join(SCRUBBED_FILE));
        let noted = noted.and_then(|bytes| codec::decode::<Scrubbed>(&bytes)).ok();
        noted.filter(|noted| noted.database == self.database().name()).unwrap_or_default()
    }

    pub fn note_scrubbed(&self, scrubbed: &Scrubbed) -> io::Result<()> {
        write_durably(&self.state_folder, SCRUBBED_FILE, &codec::encode(scrubbed))
    }
}

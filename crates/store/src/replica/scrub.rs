//! Removing erased rows from a replica's files.
//!
//! Erasing is two steps. The command hides the rows, at once and alike on every replica. Later each
//! replica scrubs by itself: since sled cannot promise that an old value has left its files, a scrub
//! writes the snapshot and the database anew, while apply carries on.

use std::fs;
use std::io;

use super::Replica;
use super::snapshots::each_sealed_in;
use crate::database::Database;
use crate::files::write_durably;
use crate::shard::Erased;
use crate::{Mark, Shard, codec, keys};

/// Beside the database. A new database comes without one, so it is scrubbed again.
pub(super) const SCRUBBED_FILE: &str = "scrubbed";

impl Replica<Shard> {
    /// Returns what had been erased when the scrub began. Blocks.
    pub fn scrub(&self) -> io::Result<Erased> {
        let mut snapshot = self.snapshot.lock();
        // Taken before the snapshot's checkpoint, so that a replay never needs what it removes.
        let (sieve, erased) = {
            let state = self.state();
            (state.sieve(), state.erased())
        };
        let old = self.database();
        let Some(mark) =
            self.write_snapshot(&mut snapshot, None, |key, run| sieve.sift(key, run))?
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
    pub fn scrubbed(&self) -> Erased {
        let noted = fs::read(self.state_folder.join(SCRUBBED_FILE));
        noted.and_then(|bytes| codec::decode(&bytes)).unwrap_or_default()
    }

    pub fn note_scrubbed(&self, erased: Erased) -> io::Result<()> {
        write_durably(&self.state_folder, SCRUBBED_FILE, &codec::encode(&erased))
    }
}

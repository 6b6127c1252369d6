//! Opening a replica, and its checkpoints. All of it blocks.
//!
//! Only a checkpoint writes to sled, so between two of them sled is the state at exactly one
//! applied index. That is the point-in-time view that a snapshot needs and sled does not offer.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::{Mutex, RwLock};

use super::repeats::expire_keys;
use super::scrub::SCRUBBED_FILE;
use super::snapshots::each_sealed_in;
use super::{Held, Mark, Progress, Replica, State};
use crate::database::Database;
use crate::keys::{self, RecordKey};
use crate::snapshot::Snapshot;
use crate::table::Changes;

/// A start reads every run of a database up to this size.
const SMALL_BYTES: u64 = 128 << 20;
/// A checkpoint writes a few pairs for each room that had a row, however short. So after one of
/// many pairs the next waits, and each room has more for it.
const REST_PER_PAIR: Duration = Duration::from_millis(20);
const REST_MAX: Duration = Duration::from_secs(30);

impl<S: State> Replica<S> {
    /// Opens the state as of its last checkpoint, or else its snapshot. The WAL has the rest.
    /// Either of the two heals the other. With both damaged, the error is `InvalidData`.
    pub fn open(state_folder: &Path, snapshot_folder: &Path) -> io::Result<Self> {
        let reopened =
            Database::reopen(state_folder).and_then(with_runs_checked).and_then(load::<S>);
        let snapshot = match (Snapshot::open(snapshot_folder), &reopened) {
            (Err(error), Ok((_, Progress { mark: Some(_), .. }))) if crate::is_damage(&error) => {
                tracing::warn!(%error, "replacing the snapshot");
                Err(error)
            }
            (snapshot, _) => Ok(snapshot?),
        };
        let is_snapshot_damaged = snapshot.is_err();
        let snapshot = snapshot.unwrap_or_default();
        let snapshot_mark = snapshot.as_ref().map(|snapshot| snapshot.mark.clone());
        let index = |mark: &Option<Mark>| mark.as_ref().map(|mark| mark.index);
        let (held, progress) = match reopened {
            Ok((held, progress)) if index(&progress.mark) >= index(&snapshot_mark) => {
                held.database.delete_others(&[SCRUBBED_FILE])?;
                (held, progress)
            }
            // A newer format, or no room: a rebuild would only do harm.
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::Unsupported | io::ErrorKind::StorageFull
                ) =>
            {
                return Err(error);
            }
            unusable => {
                let reason = unusable.map_or_else(|error| error.to_string(), |_| "stale".into());
                if state_folder.exists() {
                    tracing::warn!(
                        folder = %state_folder.display(), %reason, "rebuilding the state"
                    );
                }
                let (held, progress) = rebuild(state_folder, snapshot.as_ref())?;
                held.database.adopt()?;
                (held, progress)
            }
        };
        let replica = Self {
            state_folder: state_folder.to_owned(),
            snapshot_folder: snapshot_folder.to_owned(),
            snapshot: Mutex::new(snapshot),
            snapshot_mark: Mutex::new(snapshot_mark),
            snapshot_sieve: Mutex::default(),
            unwritten: Mutex::default(),
            progress: Mutex::new(progress),
            held: RwLock::new(held),
            uncaptured_bytes: 0.into(),
            rests_until: Instant::now().into(),
            is_closing: false.into(),
        };
        if is_snapshot_damaged {
            replica.take_snapshot()?;
            // Deletes the segments that the damaged one named.
            Snapshot::open(snapshot_folder)?;
        }
        Ok(replica)
    }

    /// Writes what changed to sled, and lets go of what the last checkpoint wrote.
    pub fn checkpoint(&self) -> io::Result<()> {
        self.checkpoint_with(&mut self.unwritten.lock())
    }

    /// The same, if much has changed or the last one has had its rest.
    pub fn checkpoint_if_rested(&self) -> io::Result<()> {
        let is_rested = Instant::now() >= *self.rests_until.lock();
        if is_rested || self.is_checkpoint_due() { self.checkpoint() } else { Ok(()) }
    }

    pub(super) fn checkpoint_with(&self, unwritten: &mut Changes) -> io::Result<()> {
        let database = self.database();
        let write = |changes: &mut Changes| -> io::Result<()> {
            if !changes.0.is_empty() {
                database.write(changes)?;
                *changes = Changes::default();
            }
            Ok(())
        };
        // What a failed checkpoint left goes first, because a capture forgets it.
        write(unwritten)?;
        let mut progress = self.progress.lock();
        progress.repeats.capture(unwritten);
        self.held.write().state.capture(unwritten);
        self.uncaptured_bytes.store(0, Ordering::Relaxed);
        let Some(mark) = progress.mark.clone() else { return Ok(()) };
        if progress.captured_mark.replace(mark.clone()).as_ref() == Some(&mark) {
            return Ok(());
        }
        let now = progress.repeats.last_stamp();
        drop(progress);

        let written = unwritten.0.iter().map(|(key, _)| key).filter(|key| keys::is_sealed(key));
        let sealed: Vec<Bytes> = written.map(|key| key.clone().into()).collect();
        if !sealed.is_empty() {
            unwritten.put(keys::sealed_list(mark.index), &sealed);
        }
        unwritten.put(keys::MARK.to_vec(), &mark);
        expire_keys(now, &database, unwritten)?;
        let rest = REST_PER_PAIR.saturating_mul(unwritten.0.len() as u32).min(REST_MAX);
        *self.rests_until.lock() = Instant::now() + rest;
        write(unwritten)
    }

    /// Reads all of the database against its checksums. If that fails, the next start rebuilds it.
    pub fn verify(&self) -> io::Result<()> {
        // No scrub or install replaces the database meanwhile.
        let _no_snapshot = self.snapshot.lock();
        let database = self.database();
        let verified = database.verify_runs(|| self.unless_closing()).and_then(|()| {
            let _only_writer = self.unwritten.lock();
            database.verify_all_but_runs()
        });
        verified.map_err(|error| database.disown_if_damaged(error))
    }

    /// Breaks off a snapshot that is being written, and refuses any more.
    pub fn begin_close(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    /// A last checkpoint, which makes the next start quick.
    pub fn close(&self) -> io::Result<()> {
        self.begin_close();
        let _no_snapshot = self.snapshot.lock();
        self.checkpoint()
    }
}

/// Of a large database it reads only the runs that no snapshot has, which a power loss is likeliest
/// to have hit. The others are checked as they are read, and by [`Replica::verify`].
fn with_runs_checked(database: Database) -> io::Result<Database> {
    match database.size_bytes()? <= SMALL_BYTES {
        true => database.verify_runs(|| Ok(()))?,
        false => each_sealed_in(&database, 0..u64::MAX, |_, _| Ok(()))?,
    }
    Ok(database)
}

pub(super) fn rebuild<S: State>(
    folder: &Path,
    snapshot: Option<&Snapshot>,
) -> io::Result<(Held<S>, Progress)> {
    let database = Database::create(folder)?;
    database.fill(snapshot.map(Snapshot::pairs).transpose()?.into_iter().flatten())?;
    load(database)
}

fn load<S: State>(database: Database) -> io::Result<(Held<S>, Progress)> {
    let mark: Option<Mark> = database.read(&keys::MARK)?;
    let mut progress = Progress { captured_mark: mark.clone(), mark, ..Progress::default() };
    let mut state = S::default();
    for record in database.range(keys::ALL_RECORDS) {
        let (key, value) = record?;
        let key = RecordKey::decode(&key)?;
        if !progress.repeats.load(key, &value)? {
            state.load(key, &value)?;
        }
    }
    Ok((Held { state, database }, progress))
}

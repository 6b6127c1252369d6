//! A replica's dealings with the disk: opening, checkpoints and snapshots. All of them block.
//!
//! Only a checkpoint writes to sled, so between two of them sled is the state at exactly one
//! applied index. That is the point-in-time view that a snapshot needs and sled does not offer.

use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use parking_lot::{Mutex, RwLock};

use super::repeats::expire_keys;
use super::{Held, Mark, Progress, Replica, State};
use crate::codec;
use crate::database::Database;
use crate::keys::{self, RecordKey};
use crate::snapshot::stream::{Encoded, Reader};
use crate::snapshot::{Draft, Snapshot};
use crate::table::Changes;

/// A snapshot from another node, verified and on disk, and not yet in use.
pub struct Staged(Draft);

impl<S: State> Replica<S> {
    /// Opens the state as of its last checkpoint, or else its snapshot. The WAL has the rest.
    pub fn open(state_folder: &Path, snapshot_folder: &Path) -> io::Result<Self> {
        let snapshot = Snapshot::open(snapshot_folder)?;
        let snapshot_mark = snapshot.as_ref().map(|snapshot| snapshot.mark.clone());
        let reopened = Database::reopen(state_folder).and_then(load::<S>).and_then(|loaded| {
            let index = |mark: &Option<Mark>| mark.as_ref().map(|mark| mark.index);
            if index(&loaded.1.mark) < index(&snapshot_mark) {
                return Err(io::Error::other("it is older than the snapshot"));
            }
            Ok(loaded)
        });
        let (held, progress) = match reopened {
            Ok(loaded) => loaded,
            Err(newer) if newer.kind() == io::ErrorKind::Unsupported => return Err(newer),
            Err(reason) => {
                if state_folder.exists() {
                    tracing::warn!(folder = %state_folder.display(), %reason, "rebuilding the state");
                }
                rebuild(state_folder, snapshot.as_ref())?
            }
        };
        held.database.adopt()?;
        Ok(Self {
            state_folder: state_folder.to_owned(),
            snapshot_folder: snapshot_folder.to_owned(),
            snapshot: Mutex::new(snapshot),
            snapshot_mark: Mutex::new(snapshot_mark),
            unwritten: Mutex::default(),
            progress: Mutex::new(progress),
            held: RwLock::new(held),
            uncaptured_bytes: 0.into(),
        })
    }

    /// Writes what changed to sled, and lets go of what the last checkpoint wrote.
    pub fn checkpoint(&self) -> io::Result<()> {
        self.checkpoint_with(&mut self.unwritten.lock())
    }

    fn checkpoint_with(&self, unwritten: &mut Changes) -> io::Result<()> {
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
        write(unwritten)
    }

    /// A last checkpoint, really synced. Nothing may be applied after it.
    pub fn close(&self) -> io::Result<()> {
        let _no_snapshot = self.snapshot.lock();
        let mut unwritten = self.unwritten.lock();
        self.checkpoint_with(&mut unwritten)?;
        self.database().close()
    }

    pub fn snapshot_mark(&self) -> Option<Mark> {
        self.snapshot_mark.lock().clone()
    }

    /// Makes the applied state durable, so that the WAL behind it can go. Apply carries on.
    pub fn take_snapshot(&self) -> io::Result<Option<Mark>> {
        let mut snapshot = self.snapshot.lock();
        let sled = self.database().sled;
        let mut draft = Draft::new(&self.snapshot_folder, snapshot.as_ref())?;
        let mark: Mark = {
            let mut unwritten = self.unwritten.lock();
            self.checkpoint_with(&mut unwritten)?;
            let Some(mark) = sled.get(keys::MARK)? else { return Ok(None) };
            draft.put(&keys::MARK, &mark)?;
            for record in sled.scan_prefix(keys::RECORDS) {
                let (key, value) = record?;
                draft.put(&key, &value)?;
            }
            codec::decode(&mark)?
        };
        let first_new = snapshot.as_ref().map_or(0, |snapshot| snapshot.mark.index + 1);
        let end = keys::sealed_list(mark.index + 1);
        for list in sled.range(keys::sealed_list(first_new)..end.clone()).values() {
            for key in codec::decode::<Vec<Bytes>>(&list?)? {
                // An idempotency key may have expired since.
                if let Some(value) = sled.get(&key)? {
                    draft.put(&key, &value)?;
                }
            }
        }
        // After a crash of the process, sled is then no older than the snapshot, and is reused.
        sled.flush()?;
        *snapshot = Some(draft.commit()?);
        *self.snapshot_mark.lock() = Some(mark.clone());
        for list in sled.range(keys::sealed_list(0)..end).keys() {
            sled.remove(list?)?;
        }
        Ok(Some(mark))
    }

    pub fn read_snapshot(&self) -> io::Result<Option<(Mark, impl Read + Send + use<S>)>> {
        let Some(snapshot) = &*self.snapshot.lock() else { return Ok(None) };
        Ok(Some((snapshot.mark.clone(), Encoded::new(snapshot.pairs()?)?)))
    }

    pub fn stage_snapshot(&self, stream: impl Read) -> io::Result<Staged> {
        let mut draft = Draft::new(&self.snapshot_folder, None)?;
        for pair in Reader::new(io::BufReader::new(stream), "the snapshot received")? {
            let (key, value) = pair?;
            draft.put(&key, &value)?;
        }
        Ok(Staged(draft))
    }

    /// Replaces the whole state with a staged snapshot.
    pub fn install(&self, staged: Staged) -> io::Result<()> {
        let mut snapshot = self.snapshot.lock();
        let installed = staged.0.commit()?;
        if let Some(replaced) = snapshot.replace(installed.clone()) {
            replaced.give_way_to(&installed)?;
        }
        self.restart_from(Some(&installed))
    }

    /// Forgets the state and its snapshot.
    pub fn clear(&self) -> io::Result<()> {
        let mut snapshot = self.snapshot.lock();
        // The state goes first: after a crash in between, it is rebuilt whole from the snapshot.
        self.restart_from(None)?;
        snapshot.take().map_or(Ok(()), Snapshot::delete)
    }

    fn restart_from(&self, snapshot: Option<&Snapshot>) -> io::Result<()> {
        let (held, progress) = rebuild(&self.state_folder, snapshot)?;
        let database = held.database.clone();
        let mut unwritten = self.unwritten.lock();
        *unwritten = Changes::default();
        let replaced = {
            let mut current = self.progress.lock();
            *current = progress;
            std::mem::replace(&mut *self.held.write(), held)
        };
        drop(replaced);
        *self.snapshot_mark.lock() = snapshot.map(|snapshot| snapshot.mark.clone());
        database.adopt()
    }
}

fn rebuild<S: State>(
    folder: &Path,
    snapshot: Option<&Snapshot>,
) -> io::Result<(Held<S>, Progress)> {
    let database = Database::create(folder)?;
    for pair in snapshot.map(Snapshot::pairs).transpose()?.into_iter().flatten() {
        let (key, value) = pair?;
        database.sled.insert(key, value)?;
    }
    load(database)
}

fn load<S: State>(database: Database) -> io::Result<(Held<S>, Progress)> {
    let mark: Option<Mark> =
        database.sled.get(keys::MARK)?.map(|mark| codec::decode(&mark)).transpose()?;
    let mut progress = Progress { captured_mark: mark.clone(), mark, ..Progress::default() };
    let mut state = S::default();
    for record in database.sled.scan_prefix(keys::RECORDS) {
        let (key, value) = record?;
        let key = RecordKey::decode(&key)?;
        if !progress.repeats.load(key, &value)? {
            state.load(key, &value)?;
        }
    }
    Ok((Held { state, database }, progress))
}

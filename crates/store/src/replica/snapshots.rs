//! Taking, sending and installing a replica's snapshots. All of it blocks.

use std::collections::HashSet;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;

use super::persist::rebuild;
use super::{Mark, Replica, State};
use crate::database::{Database, lost_run, unless_panicked};
use crate::log::Packer;
use crate::snapshot::stream::{Encoded, Pair, Reader};
use crate::snapshot::{Draft, Snapshot};
use crate::table::Changes;
use crate::{codec, keys};

/// A snapshot is written anew when it has grown to twice the state, and this much more.
const GARBAGE_BYTES_MIN: u64 = 64 << 20;

/// A snapshot from elsewhere, verified and on disk, and not yet in use.
pub struct Staged(Draft);

impl<S: State> Replica<S> {
    pub fn snapshot_mark(&self) -> Option<Mark> {
        self.snapshot_mark.lock().clone()
    }

    /// Makes the applied state durable, so that the WAL behind it can go. Apply carries on.
    pub fn take_snapshot(&self) -> io::Result<Option<Mark>> {
        let mut snapshot = self.snapshot.lock();
        let size_bytes_max = 2 * self.database().size_bytes()? + GARBAGE_BYTES_MIN;
        let is_lean = |base: &Snapshot| base.size_bytes().is_ok_and(|size| size <= size_bytes_max);
        let base = snapshot.clone().filter(is_lean);
        self.write_snapshot(&mut snapshot, base.as_ref(), |_, value| Ok(Some(value)))
    }

    /// Reads the whole snapshot, and writes it anew from sled if it is damaged.
    pub fn mend_snapshot(&self) -> io::Result<()> {
        let mut snapshot = self.snapshot.lock();
        let read = |snapshot: &Snapshot| {
            snapshot.pairs()?.try_for_each(|pair| self.unless_closing().and(pair.map(drop)))
        };
        match snapshot.as_ref().map_or(Ok(()), read) {
            Err(error) if crate::is_damage(&error) => {
                tracing::warn!(%error, "replacing the snapshot");
                self.write_snapshot(&mut snapshot, None, |_, value| Ok(Some(value))).map(drop)
            }
            outcome => outcome,
        }
    }

    /// Writes the records as they are now, and through `sift` the sealed values that `base` lacks.
    pub(super) fn write_snapshot(
        &self,
        snapshot: &mut Option<Snapshot>,
        base: Option<&Snapshot>,
        sift: impl Fn(&[u8], Bytes) -> io::Result<Option<Bytes>>,
    ) -> io::Result<Option<Mark>> {
        let (database, sieve) = (self.database(), self.state().sieve());
        let mut draft = Draft::new(&self.snapshot_folder, base)?;
        let drafted = unless_panicked(|| self.copy_into(&mut draft, base, sift));
        let Some(mark) = drafted.map_err(|error| database.disown_if_damaged(error))? else {
            return Ok(None);
        };
        self.replace_snapshot(snapshot, draft)?;
        *self.snapshot_mark.lock() = Some(mark.clone());
        *self.snapshot_sieve.lock() = sieve.into();

        database.sync_runs()?;
        let lists = database.range(keys::sealed_list(0)..keys::sealed_list(mark.index + 1));
        let done: Vec<_> =
            lists.map(|list| Ok((list?.0.to_vec(), None))).collect::<io::Result<_>>()?;
        let _only_writer = self.unwritten.lock();
        database.write(&Changes(done))?;
        Ok(Some(mark))
    }

    /// Returns the mark of what it copied. Only a snapshot with no base has its runs packed.
    fn copy_into(
        &self,
        draft: &mut Draft,
        base: Option<&Snapshot>,
        sift: impl Fn(&[u8], Bytes) -> io::Result<Option<Bytes>>,
    ) -> io::Result<Option<Mark>> {
        let database = self.database();
        let (mark, runs_bytes): (Mark, _) = {
            let mut unwritten = self.unwritten.lock();
            self.checkpoint_with(&mut unwritten)?;
            let Some(mark) = database.read(&keys::MARK)? else { return Ok(None) };
            for pair in database.range(keys::MUTABLE) {
                pair.and_then(|(key, value)| draft.put(&key, &value))?;
            }
            (mark, database.runs_bytes()?)
        };
        let sift = |key: &[u8], value| self.unless_closing().and_then(|()| sift(key, value));
        if let Some(base) = base {
            each_sealed_in(&database, base.mark.index + 1..mark.index + 1, |key, value| {
                sift(key, value)?.map_or(Ok(()), |value| draft.put(key, &value))
            })?;
            return Ok(Some(mark));
        }
        let (mut packer, mut found_bytes) = (Packer::new(|key, value| draft.put(key, value)), 0);
        each_sealed_up_to(&database, mark.index, |key, value| {
            found_bytes += if keys::is_run(key) { (key.len() + value.len()) as u64 } else { 0 };
            sift(key, value)?.map_or(Ok(()), |value| packer.push(key, &value))
        })?;
        packer.flush()?;
        // A walk over the keys would not notice that one is missing.
        (found_bytes == runs_bytes).then_some(Some(mark)).ok_or_else(lost_run)
    }

    fn replace_snapshot(&self, snapshot: &mut Option<Snapshot>, draft: Draft) -> io::Result<()> {
        let committed = draft.commit()?;
        *self.snapshot_sieve.lock() = Arc::default();
        if let Some(old) = snapshot.replace(committed.clone()) {
            old.give_way_to(&committed);
        }
        Ok(())
    }

    pub(super) fn unless_closing(&self) -> io::Result<()> {
        match self.is_closing.load(Ordering::Relaxed) {
            true => Err(io::Error::other("the node is stopping")),
            false => Ok(()),
        }
    }

    /// Leaves out erased text that no scrub has reached yet, so that it does not spread.
    pub fn read_snapshot(&self) -> io::Result<Option<(Mark, impl Read + Send + use<S>)>> {
        let Some(snapshot) = &*self.snapshot.lock() else { return Ok(None) };
        let sieve = self.snapshot_sieve.lock().clone();
        let sift = move |pair: io::Result<Pair>| {
            let (key, value) = pair?;
            Ok(sieve.sift(&key, value)?.map(|value| (key, value)))
        };
        let pairs = snapshot.pairs()?.map(sift).filter_map(Result::transpose);
        Ok(Some((snapshot.mark.clone(), Encoded::new(pairs)?)))
    }

    pub fn stage_snapshot(&self, stream: impl Read) -> io::Result<Staged> {
        let pairs = Reader::new(io::BufReader::new(stream), "the snapshot received")?;
        let mut draft = Draft::new(&self.snapshot_folder, None)?;
        for pair in pairs {
            pair.and_then(|(key, value)| draft.put(&key, &value))?;
        }
        Ok(Staged(draft))
    }

    /// Replaces the whole state with a staged snapshot.
    pub fn install(&self, staged: Staged) -> io::Result<()> {
        let mut snapshot = self.snapshot.lock();
        self.replace_snapshot(&mut snapshot, staged.0)?;
        self.restart_from(snapshot.as_ref())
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

/// The sealed pairs that the checkpoints at these applied indexes wrote.
pub(super) fn each_sealed_in(
    database: &Database,
    indexes: Range<u64>,
    mut visit: impl FnMut(&[u8], Bytes) -> io::Result<()>,
) -> io::Result<()> {
    for list in database.range(keys::sealed_list(indexes.start)..keys::sealed_list(indexes.end)) {
        for key in codec::decode::<Vec<Bytes>>(&list?.1)? {
            match database.get(&key)? {
                Some(value) => visit(&key, value)?,
                None if keys::is_run(&key) => return Err(lost_run()),
                // An idempotency key may have expired since.
                None => {}
            }
        }
    }
    Ok(())
}

/// Every sealed pair, but for those that checkpoints after `index` add while this runs.
fn each_sealed_up_to(
    database: &Database,
    index: u64,
    mut visit: impl FnMut(&[u8], Bytes) -> io::Result<()>,
) -> io::Result<()> {
    let (mut later, mut unseen_lists) = (HashSet::<Bytes>::new(), keys::sealed_list(index + 1));
    for pair in database.range(keys::SEALED) {
        let (key, value) = pair?;
        // A checkpoint is atomic, so once a pair is there, so is the list that names it.
        for list in database.range(unseen_lists.clone()..keys::sealed_list(u64::MAX)) {
            let (list_key, list) = list?;
            later.extend(codec::decode::<Vec<Bytes>>(&list)?);
            unseen_lists = [&list_key[..], &[0]].concat();
        }
        if !later.contains(&key[..]) {
            visit(&key, value)?;
        }
    }
    Ok(())
}

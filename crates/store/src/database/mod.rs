//! One group's sled database with its file of [`runs`], and whether they can be trusted.
//!
//! sled's flush does not reach the disk, and its recovery passes over damage in silence. So every
//! write also updates a fingerprint, and a database is reused only if a scan matches it. Otherwise
//! a new one is built from the snapshot, in a folder of its own.

mod runs;

use std::fs;
use std::io;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sled::IVec;

use self::runs::{Place, Runs};
use crate::files::{file_name, keep_only, write_durably};
use crate::snapshot::stream::{Reader, Writer};
use crate::table::Changes;
use crate::{codec, damaged, keys};

/// By the size of pages on disk. In memory, one of short pairs takes several times that.
const CACHE_BYTES: u64 = 2 << 20;
/// sled evicts from each of its cache's 256 parts only at every 64th access to that part. Left
/// alone, it would keep 16,000 pages whatever their size, which may be gigabytes. So whenever
/// this many bytes have passed, the page at hand is read that often.
const EVICT_AFTER_BYTES: usize = 16 << 10;
const ACCESSES_PER_EVICTION: usize = 64;
/// A stream of one pair, whose key names the folder in use.
const STAMP_FILE: &str = "current";

/// Sums that can follow the pairs one change at a time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Fingerprint {
    /// These two cover every pair but the runs and the fingerprint itself.
    checksums: u64,
    size_bytes: u64,
    /// Runs have their own checksums, and lie with no gap, so their total shows a missing one.
    runs_bytes: u64,
    runs: u64,
}

impl Fingerprint {
    fn replace(&mut self, key: &[u8], old: Option<&[u8]>, new: Option<&[u8]>) {
        for (value, sign) in [(old, -1), (new, 1)] {
            let Some(value) = value else { continue };
            let mut checksum = crc32fast::Hasher::new();
            checksum.update(key);
            checksum.update(value);
            let (checksum, size) =
                (i64::from(checksum.finalize()), (key.len() + value.len()) as i64);
            self.checksums = self.checksums.wrapping_add_signed(sign * checksum);
            self.size_bytes = self.size_bytes.wrapping_add_signed(sign * size);
        }
    }
}

/// It has one writer at a time.
#[derive(Debug, Clone)]
pub struct Database {
    sled: sled::Db,
    runs: Arc<Runs>,
    parent: PathBuf,
    folder: String,
    bytes_since_eviction: Arc<AtomicUsize>,
}

impl Database {
    /// The database that the last run left in `parent`, if all but its runs is whole.
    pub fn reopen(parent: &Path) -> io::Result<Self> {
        let stamp = fs::read(parent.join(STAMP_FILE))?;
        let (folder, _) =
            Reader::new(&stamp[..], parent.display())?.next().transpose()?.unwrap_or_default();
        let folder = String::from_utf8(folder).map_err(damaged)?;
        unless_panicked(|| {
            let database = Self::open(parent, folder, false)?;
            database.verify_all_but_runs().map(|()| database)
        })
    }

    /// An empty database beside the one in use. It counts once it is adopted.
    pub fn create(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let folder = tempfile::Builder::new().prefix("sled-").tempdir_in(parent)?.keep();
        Self::open(parent, file_name(&folder), true)
    }

    fn open(parent: &Path, folder: String, create_new: bool) -> io::Result<Self> {
        let config = sled::Config::new().path(parent.join(&folder)).create_new(create_new);
        let sled = config.cache_capacity(CACHE_BYTES).flush_every_ms(None).open()?;
        let runs = Runs::open(&parent.join(&folder), create_new)?.into();
        Ok(Self {
            sled,
            runs,
            parent: parent.to_owned(),
            folder,
            bytes_since_eviction: Arc::default(),
        })
    }

    /// Nothing may write meanwhile.
    pub fn verify_all_but_runs(&self) -> io::Result<()> {
        unless_panicked(|| {
            let expected = self.fingerprint()?;
            let mut found = Fingerprint { checksums: 0, size_bytes: 0, ..expected };
            for pair in self.range(keys::MUTABLE).chain(self.range(keys::AFTER_RUNS)) {
                let (key, value) = pair?;
                found.replace(&key, None, Some(&value));
            }
            (found == expected).then_some(()).ok_or_else(|| damaged("sled fails its checksum"))
        })
    }

    /// Reads the runs that are there when it begins, for as long as `may_go_on` allows.
    pub fn verify_runs(&self, may_go_on: impl Fn() -> io::Result<()>) -> io::Result<()> {
        unless_panicked(|| {
            let (end, mut found_bytes) = (self.fingerprint()?.runs_bytes, 0);
            for pair in self.sled.range(keys::ALL_RUNS) {
                let (key, place) = may_go_on().and(pair.map_err(io::Error::from))?;
                self.keep_cache_bounded(&key, &place)?;
                let place = Place::decode(&place)?;
                if place.offset < end {
                    self.runs.read(&key, place)?;
                    found_bytes += u64::from(place.length);
                }
            }
            (found_bytes == end).then_some(()).ok_or_else(lost_run)
        })
    }

    /// Passes an error on. If it is damage, the next start builds a new database.
    pub fn disown_if_damaged(&self, error: io::Error) -> io::Error {
        if crate::is_damage(&error) {
            let _ = fs::remove_file(self.parent.join(STAMP_FILE));
        }
        error
    }

    /// Afterwards a power loss leaves the runs so far whole, and a start need not read them.
    pub fn sync_runs(&self) -> io::Result<()> {
        self.runs.sync()
    }

    /// Tells this database from those before and after it.
    pub fn name(&self) -> &str {
        &self.folder
    }

    /// Makes this the database in use, and deletes all else in its parent folder.
    pub fn adopt(&self) -> io::Result<()> {
        self.flush()?;
        self.sync_runs()?;
        let mut stamp = Writer::new(Vec::new())?;
        stamp.put(self.folder.as_bytes(), &[])?;
        write_durably(&self.parent, STAMP_FILE, &stamp.finish()?)?;
        self.delete_others(&[])
    }

    pub fn delete_others(&self, but: &[&str]) -> io::Result<()> {
        keep_only(&self.parent, |name| {
            [&self.folder, STAMP_FILE].contains(&name) || but.contains(&name)
        })
    }

    pub fn size_bytes(&self) -> io::Result<u64> {
        self.fingerprint().map(|sums| sums.size_bytes + sums.runs_bytes)
    }

    pub fn run_count(&self) -> io::Result<u64> {
        self.fingerprint().map(|sums| sums.runs)
    }

    /// With their keys.
    pub fn runs_bytes(&self) -> io::Result<u64> {
        self.fingerprint().map(|sums| sums.runs_bytes)
    }

    fn fingerprint(&self) -> io::Result<Fingerprint> {
        Ok(self.read(&keys::FINGERPRINT)?.unwrap_or_default())
    }

    pub fn get(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        self.sled.get(key)?.map(|stored| self.value(key, stored)).transpose()
    }

    fn value(&self, key: &[u8], stored: IVec) -> io::Result<Bytes> {
        self.keep_cache_bounded(key, &stored)?;
        match keys::is_run(key) {
            true => self.runs.read(key, Place::decode(&stored)?),
            false => Ok(Bytes::from_owner(stored)),
        }
    }

    pub fn read<T: serde::de::DeserializeOwned>(&self, key: &[u8]) -> io::Result<Option<T>> {
        self.get(key)?.map(|value| codec::decode(&value)).transpose()
    }

    pub fn range<K: AsRef<[u8]>>(
        &self,
        keys: Range<K>,
    ) -> impl Iterator<Item = io::Result<(IVec, Bytes)>> + use<K> {
        let database = self.clone();
        self.sled.range(keys).map(move |pair| {
            let (key, stored) = pair?;
            database.value(&key, stored).map(|value| (key, value))
        })
    }

    /// All or nothing, also after a crash. No key may be in it twice, and no run in it again.
    pub fn write(&self, changes: &Changes) -> io::Result<()> {
        let (mut batch, mut fingerprint) = (sled::Batch::default(), self.fingerprint()?);
        let (mut runs, mut in_sled) = (self.runs.append_at(fingerprint.runs_bytes)?, Vec::new());
        for (key, value) in &changes.0 {
            match value {
                Some(run) if keys::is_run(key) => {
                    batch.insert(key.as_slice(), &*runs.push(key, run)?.encode());
                    fingerprint.runs += 1;
                    continue;
                }
                Some(value) => batch.insert(key.as_slice(), value.as_ref()),
                None => batch.remove(key.as_slice()),
            }
            fingerprint.replace(key, self.get(key)?.as_deref(), value.as_deref());
            in_sled.push((key, value.as_deref().unwrap_or_default()));
        }
        fingerprint.runs_bytes = runs.flush()?;
        batch.insert(&keys::FINGERPRINT, codec::encode(&fingerprint).as_ref());
        self.sled.apply_batch(batch)?;
        // A full disk shows here, while the rows are still in memory.
        self.flush()?;
        in_sled.into_iter().try_for_each(|(key, value)| self.keep_cache_bounded(key, value))
    }

    /// Fills a database that is not adopted yet.
    pub fn fill(
        &self,
        pairs: impl IntoIterator<Item = io::Result<(impl AsRef<[u8]>, impl AsRef<[u8]>)>>,
    ) -> io::Result<()> {
        let mut fingerprint = self.fingerprint()?;
        let mut runs = self.runs.append_at(fingerprint.runs_bytes)?;
        for pair in pairs {
            let (key, value) = pair?;
            let (key, value) = (key.as_ref(), value.as_ref());
            if keys::is_run(key) {
                self.sled.insert(key, &*runs.push(key, value)?.encode())?;
                fingerprint.runs += 1;
            } else {
                fingerprint.replace(key, self.sled.insert(key, value)?.as_deref(), Some(value));
                self.keep_cache_bounded(key, value)?;
            }
        }
        fingerprint.runs_bytes = runs.flush()?;
        self.sled.insert(keys::FINGERPRINT, codec::encode(&fingerprint).as_ref())?;
        Ok(())
    }

    fn keep_cache_bounded(&self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if self.bytes_since_eviction.fetch_add(value.len(), Relaxed) + value.len()
            >= EVICT_AFTER_BYTES
        {
            self.bytes_since_eviction.store(0, Relaxed);
            (0..ACCESSES_PER_EVICTION).try_for_each(|_| self.sled.get(key).map(drop))?;
        }
        Ok(())
    }

    fn flush(&self) -> io::Result<()> {
        Ok(self.sled.flush().map(drop)?)
    }
}

pub fn lost_run() -> io::Error {
    damaged("sled has lost a run")
}

/// sled asserts on some kinds of damage.
pub fn unless_panicked<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(damaged("sled cannot read its files")))
}

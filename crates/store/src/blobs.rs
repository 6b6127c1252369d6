//! The bytes of a shard's files, each named by its project and its hash. All of it blocks.
//!
//! A blob is a [stream](crate::snapshot::stream) of equal chunks, keyed by their number. So any
//! part of it is read with one seek, and against its own checksum.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use data_encoding::HEXLOWER;
use hubbub_model::ProjectId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::files::{file_name, keep_only, replace_durably, sync_folder};
use crate::snapshot::stream::{HEADER_BYTES, PAIR_OVERHEAD_BYTES, Reader, Writer};
use crate::{damaged, is_damage};

pub const CHUNK_BYTES: usize = 256 << 10;
/// Left to the end, the sync of a large file would hold up the WAL's.
const CHUNKS_PER_SYNC: u64 = 8;
const SPARE_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlobId {
    pub project: ProjectId,
    pub sha256: String,
    pub size: u64,
}

impl BlobId {
    pub fn chunks(&self) -> u64 {
        self.size.div_ceil(CHUNK_BYTES as u64)
    }

    pub fn name(&self) -> String {
        format!("{}-{}-{}", self.project.0, self.size, self.sha256)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        let mut parts = name.splitn(3, '-');
        let (project, size) = (ProjectId(parts.next()?.parse().ok()?), parts.next()?.parse().ok()?);
        Some(Self { project, size, sha256: parts.next()?.to_owned() })
    }
}

pub struct Blobs {
    folder: PathBuf,
    /// Those that are whole as far as is known, with when someone last relied on that.
    held: Mutex<HashMap<BlobId, Instant>>,
    /// Those that no node has. Waiting for one would hold up the cluster for good.
    pub lost: Mutex<HashSet<BlobId>>,
    /// Keeps a deletion from taking a blob that has just been stored again.
    changing: Mutex<()>,
}

impl Blobs {
    pub fn open(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        folder.ancestors().skip(1).take(2).try_for_each(sync_folder)?;
        keep_only(folder, |name| BlobId::from_name(name).is_some())?;
        let ids = fs::read_dir(folder)?
            .flatten()
            .filter_map(|it| BlobId::from_name(&file_name(&it.path())));
        let held = Mutex::new(ids.map(|id| (id, Instant::now())).collect());
        Ok(Self { folder: folder.into(), held, lost: Mutex::default(), changing: Mutex::default() })
    }

    /// Does not block.
    pub fn has(&self, id: &BlobId) -> bool {
        self.held.lock().contains_key(id)
    }

    /// As `has`, and puts off its collection.
    pub fn rely_on(&self, id: &BlobId) -> bool {
        self.held.lock().get_mut(id).map(|relied| *relied = Instant::now()).is_some()
    }

    pub fn count(&self) -> usize {
        self.held.lock().len()
    }

    /// Those that nobody has relied on for this long.
    pub fn unused_for(&self, time: Duration) -> Vec<BlobId> {
        self.held
            .lock()
            .iter()
            .filter(|(_, at)| at.elapsed() >= time)
            .map(|(id, _)| id.clone())
            .collect()
    }

    /// A file must not take the room that the WAL needs.
    pub fn draft(&self, size: u64) -> io::Result<Draft> {
        let disk = fs2::statvfs(&self.folder)?;
        if disk.available_space() < size.saturating_add(SPARE_BYTES.min(disk.total_space() / 4)) {
            return Err(io::Error::new(
                io::ErrorKind::StorageFull,
                "its disk has no room for the file",
            ));
        }
        let writer = Writer::new(NamedTempFile::with_prefix_in("draft-", &self.folder)?)?;
        Ok(Draft { writer, hash: Sha256::new(), size: 0 })
    }

    /// Returns once the blob is synced.
    pub fn keep(
        &self,
        Draft { writer, hash, size }: Draft,
        project: ProjectId,
    ) -> io::Result<BlobId> {
        let id = BlobId { project, sha256: HEXLOWER.encode(&hash.finalize()), size };
        let file = writer.finish()?;
        let _turn = self.changing.lock();
        replace_durably(file, &self.folder, &id.name())?;
        self.held.lock().insert(id.clone(), Instant::now());
        self.lost.lock().remove(&id);
        Ok(id)
    }

    /// Stores bytes that have to be those of `id`.
    pub fn copy_from(&self, mut bytes: impl Read, id: &BlobId) -> io::Result<()> {
        let mut draft = self.draft(id.size)?;
        for _ in 0..id.chunks() {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            bytes.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
            draft.write(&chunk)?;
        }
        let is_right = self.keep(draft, id.project)? == *id;
        is_right
            .then_some(())
            .ok_or_else(|| damaged(format_args!("the file {} fails its hash", id.sha256)))
    }

    /// A damaged blob counts as missing from then on, so that it is fetched again.
    pub fn read_chunk(&self, id: &BlobId, index: u64) -> io::Result<Vec<u8>> {
        let path = self.folder.join(id.name());
        let read = || {
            let (mut file, mut header) = (File::open(&path)?, Vec::new());
            file.by_ref().take(HEADER_BYTES).read_to_end(&mut header)?;
            let pair_bytes = PAIR_OVERHEAD_BYTES + (size_of::<u64>() + CHUNK_BYTES) as u64;
            file.seek(SeekFrom::Start(HEADER_BYTES + index * pair_bytes))?;
            match Reader::new(header.chain(file), path.display())?.next().transpose()? {
                Some((key, chunk)) if key == index.to_be_bytes() => Ok(chunk),
                _ => Err(damaged(format_args!("{} lacks chunk {index}", path.display()))),
            }
        };
        read().inspect_err(|error| {
            if is_damage(error) && self.held.lock().remove(id).is_some() {
                tracing::error!(%error, "a file is damaged");
            }
        })
    }

    /// Unless someone has relied on it within `time`.
    pub fn delete_if_unused_for(&self, id: &BlobId, time: Duration) -> io::Result<()> {
        let _turn = self.changing.lock();
        let mut held = self.held.lock();
        if held.get(id).is_some_and(|relied| relied.elapsed() >= time) {
            held.remove(id);
            drop(held);
            fs::remove_file(self.folder.join(id.name()))?;
        }
        Ok(())
    }

    pub fn clear(&self) -> io::Result<()> {
        let _turn = self.changing.lock();
        self.held.lock().clear();
        keep_only(&self.folder, |name| BlobId::from_name(name).is_none())
    }
}

/// A blob being written. Dropping it deletes its file.
pub struct Draft {
    writer: Writer<NamedTempFile>,
    hash: Sha256,
    size: u64,
}

impl Draft {
    /// Every chunk but the last must be full.
    pub fn write(&mut self, chunk: &[u8]) -> io::Result<()> {
        let index = self.size / CHUNK_BYTES as u64;
        if !self.size.is_multiple_of(CHUNK_BYTES as u64) || chunk.len() > CHUNK_BYTES {
            return Err(damaged("a file's chunks are uneven"));
        }
        self.writer.put(&index.to_be_bytes(), chunk)?;
        self.hash.update(chunk);
        self.size += chunk.len() as u64;
        match (index + 1).is_multiple_of(CHUNKS_PER_SYNC) {
            true => self.writer.output().as_file().sync_data(),
            false => Ok(()),
        }
    }
}

//! Keeps a project's vectors across restarts. All of it blocks.
//!
//! ```text
//! file   = "hubbubve" format:u32 vector_bytes:u32 model:[u8; 32] record*
//! record = text_hash:[u8; 16] vector crc32:u32
//! ```
//!
//! Numbers are little-endian. A vector is filed under the text that it was made from, so it can
//! never be taken for another's. Nothing is synced: what is lost or damaged is embedded again.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use parking_lot::RwLock;
use sha2::{Digest, Sha256};

use super::MemoryIndex;
use super::vectors::Origin;

const MAGIC_AND_FORMAT: &[u8; 12] = b"hubbubve\x01\0\0\0";
const HEADER_BYTES: usize = 48;
const HASH_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 4;
const VECTOR_BYTES_MAX: usize = 1 << 16;
/// The index is locked for this many records at a time.
const RECORDS_AT_ONCE: usize = 256;

pub struct VectorFile {
    path: PathBuf,
    /// Whose vectors the file has, and where its last whole record ends.
    written: Option<(Origin, u64)>,
}

fn hash(text: &str) -> [u8; HASH_BYTES] {
    let digest = Sha256::digest(text);
    std::array::from_fn(|at| digest[at])
}

fn origin(header: &[u8]) -> Option<Origin> {
    let (size, model) = header.strip_prefix(MAGIC_AND_FORMAT)?.split_first_chunk()?;
    let vector_bytes = Some(u32::from_le_bytes(*size) as usize).filter(|it| *it < VECTOR_BYTES_MAX);
    Some(Origin { model: model.try_into().ok()?, vector_bytes: vector_bytes? })
}

impl VectorFile {
    /// Gives the index the vectors that the file has for it, unless it has another model's.
    pub fn open(path: PathBuf, index: &RwLock<MemoryIndex>) -> Self {
        let written = File::open(&path).ok().and_then(|file| load(BufReader::new(file), index));
        Self { path, written }
    }

    /// Adds the vectors that were made since the last save.
    pub fn save(&mut self, index: &RwLock<MemoryIndex>) -> io::Result<()> {
        let (origin, slots) = {
            let vectors = &mut index.write().vectors;
            (vectors.origin, std::mem::take(&mut vectors.unsaved))
        };
        // After a failure, the next save writes it all.
        match self.written.take() {
            Some((written, end)) if Some(written) == origin => {
                let mut file = File::options().write(true).open(&self.path)?;
                file.seek(SeekFrom::Start(end))?;
                self.append(file, written, &Vec::from_iter(slots), index)
            }
            _ => self.write_anew(index),
        }
    }

    /// Leaves nothing of forgotten entries in it.
    pub fn write_anew(&mut self, index: &RwLock<MemoryIndex>) -> io::Result<()> {
        self.written = None;
        let (origin, slots) = {
            let index = index.read();
            (index.vectors.origin, Vec::from_iter(index.slots()))
        };
        self.path.parent().map(fs::create_dir_all).transpose()?;
        let draft = self.path.with_extension("new");
        let mut file = File::create(&draft)?;
        if let Some(origin) = origin {
            let size = (origin.vector_bytes as u32).to_le_bytes();
            file.write_all(&[&MAGIC_AND_FORMAT[..], &size, &origin.model].concat())?;
            self.append(file, origin, &slots, index)?;
        }
        fs::rename(draft, &self.path).inspect_err(|_| self.written = None)
    }

    fn append(
        &mut self,
        file: File,
        origin: Origin,
        slots: &[usize],
        index: &RwLock<MemoryIndex>,
    ) -> io::Result<()> {
        let mut file = BufWriter::new(file);
        for slots in slots.chunks(RECORDS_AT_ONCE) {
            let records = index.read().records(origin, slots);
            file.write_all(&records)?;
        }
        self.written = Some((origin, file.stream_position()?));
        Ok(())
    }
}

impl MemoryIndex {
    fn records(&self, origin: Origin, slots: &[usize]) -> Vec<u8> {
        let mut records = Vec::new();
        for &slot in slots.iter().filter(|_| self.vectors.origin == Some(origin)) {
            if let (Some(text), Some(vector)) = (self.text(slot), self.vectors.get(slot)) {
                let start = records.len();
                records.extend(hash(&text).iter().chain(vector));
                records.extend(crc32fast::hash(&records[start..]).to_le_bytes());
            }
        }
        records
    }
}

fn load(mut file: impl Read, index: &RwLock<MemoryIndex>) -> Option<(Origin, u64)> {
    let mut header = [0; HEADER_BYTES];
    let origin = file.read_exact(&mut header).ok().and_then(|()| origin(&header))?;
    let missing = {
        let mut index = index.write();
        let wanted = index.vectors.origin.unwrap_or(origin);
        index.expect_from(wanted);
        (wanted == origin).then(|| Vec::from_iter(index.vectors.missing.iter().copied()))?
    };
    let mut slots = HashMap::<_, Vec<usize>>::new();
    for slot in missing {
        index.read().text(slot).inspect(|text| slots.entry(hash(text)).or_default().push(slot));
    }
    let mut record = vec![0; HASH_BYTES + origin.vector_bytes + CHECKSUM_BYTES];
    let mut end = HEADER_BYTES as u64;
    while file.read_exact(&mut record).is_ok() {
        end += record.len() as u64;
        let (checked, checksum) = record.split_last_chunk::<CHECKSUM_BYTES>()?;
        let (text_hash, vector) = checked.split_first_chunk::<HASH_BYTES>()?;
        if crc32fast::hash(checked).to_le_bytes() == *checksum {
            let vectors = &mut index.write().vectors;
            let slots = slots.remove(text_hash).filter(|_| vectors.origin == Some(origin));
            slots.into_iter().flatten().for_each(|slot| _ = vectors.fill(slot, vector));
        }
    }
    Some((origin, end))
}

#[cfg(test)]
mod tests {
    use hubbub_model::memory::Change;

    use super::*;

    const TEXTS: [&str; 3] = ["one", "two", "three"];
    const ORIGIN: Origin = Origin { model: [7; 32], vector_bytes: 8 };

    fn vector(slot: usize) -> [u8; 8] {
        [b'A' + slot as u8; 8]
    }

    /// Opens the file, saves the vectors that it lacked, and says which those were.
    fn complete(path: &std::path::Path) -> (VectorFile, RwLock<MemoryIndex>, Vec<usize>) {
        let index = RwLock::new(MemoryIndex::of(&TEXTS));
        let mut file = VectorFile::open(path.to_owned(), &index);
        index.write().expect_from(ORIGIN);
        let lacked = Vec::from_iter(index.read().vectors.missing.clone());
        for &slot in &lacked {
            index.write().vectors.fill(slot, &vector(slot));
            index.write().vectors.unsaved.insert(slot);
            file.save(&index).unwrap();
        }
        assert_eq!(index.read().vectors.bytes, [0, 1, 2].map(vector).concat());
        (file, index, lacked)
    }

    #[test]
    fn damage_anywhere_costs_only_embedding_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("vectors");
        complete(&path);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for (damaged, is_cut) in [(&flipped[..], false), (&whole[..at], true)] {
                fs::write(&path, damaged).unwrap();
                let lacked = complete(&path).2.len();
                assert!(lacked == 1 || (lacked > 1 && (is_cut || at < HEADER_BYTES)), "at {at}");
                assert_eq!(complete(&path).2, [0; 0], "at {at}");
            }
        }
    }

    #[test]
    fn a_forgotten_entry_s_vector_leaves_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("vectors");
        let (mut file, index, _) = complete(&path);
        index.write().change(Change::Forgotten, 2, "");
        file.write_anew(&index).unwrap();
        assert!(!fs::read(&path).unwrap().windows(8).any(|bytes| bytes == vector(1)));
        assert_eq!(complete(&path).2, [1]);
    }
}

//! Tells a WAL that lost acknowledged writes from one whose last write was torn.
//!
//! raft-engine cuts its last file at the first bad checksum, and ignores files before a gap. So
//! every batch carries its number, and after each sync that number goes to a small file of its
//! own. That file is not synced: after a power loss it may say too little, but never too much.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::Path,
};

use crate::healing::damage;

const FILE: &str = "synced";

/// What the WAL holds at least.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub batches: u64,
    /// A bit for each group that has a vote.
    pub voters: u64,
}

impl Extent {
    fn to_bytes(self) -> Vec<u8> {
        let mut bytes = [self.batches.to_le_bytes(), self.voters.to_le_bytes()].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let ([batches, voters], _) = bytes.as_chunks() else { return None };
        let extent =
            Self { batches: u64::from_le_bytes(*batches), voters: u64::from_le_bytes(*voters) };
        (extent.to_bytes() == bytes).then_some(extent)
    }
}

pub struct Witness {
    file: File,
    pub extent: Extent,
}

impl Witness {
    /// Fails if the WAL once held more than `found`.
    pub fn open(folder: &Path, must_exist: bool, found: Extent) -> io::Result<Self> {
        let path = folder.join(FILE);
        let seen = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Extent::from_bytes(&read?),
        };
        match seen {
            None if must_exist => return Err(damage("the WAL is missing or incomplete")),
            Some(seen) if seen.batches > found.batches || seen.voters & !found.voters != 0 => {
                return Err(damage("the WAL has lost writes that were acknowledged"));
            }
            _ => {}
        }
        let file = File::options().create(true).write(true).truncate(false).open(path)?;
        let mut witness = Self { file, extent: found };
        if seen.is_none() {
            witness.record()?;
            witness.file.sync_all()?;
            #[cfg(unix)]
            File::open(folder)?.sync_all()?;
        }
        Ok(witness)
    }

    pub fn record(&mut self) -> io::Result<()> {
        self.file.rewind()?;
        self.file.write_all(&self.extent.to_bytes())
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.file.sync_data();
    }
}

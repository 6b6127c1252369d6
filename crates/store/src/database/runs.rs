//! The file that holds the bytes of a database's runs, one after another. sled holds their places.
//!
//! sled rewrites a page whenever a neighbour changes, and reads all that it has when it opens.
//! Runs never change, so here they are written once, and a start need not read them.

use std::fs::File;
use std::io;
use std::path::Path;

use bytes::Bytes;
use positioned_io::{ReadAt, WriteAt};

use crate::files::sync_in_steps;
use crate::{codec, damaged};

const FILE: &str = "runs";

/// Where a run lies, behind a copy of its key.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    pub offset: u64,
    pub length: u32,
    checksum: u32,
}

impl Place {
    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        codec::decode(bytes).map(|(offset, length, checksum)| Self { offset, length, checksum })
    }

    pub fn encode(self) -> Bytes {
        codec::encode(&(self.offset, self.length, self.checksum))
    }
}

#[derive(Debug)]
pub struct Runs(File);

impl Runs {
    pub fn open(folder: &Path, create: bool) -> io::Result<Self> {
        File::options().read(true).write(true).create_new(create).open(folder.join(FILE)).map(Self)
    }

    pub fn read(&self, key: &[u8], place: Place) -> io::Result<Bytes> {
        let mut bytes = vec![0; place.length as usize];
        self.0.read_exact_at(place.offset, &mut bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => damaged("the file of runs is cut short"),
            _ => error,
        })?;
        if crc32fast::hash(&bytes) != place.checksum || !bytes.starts_with(key) {
            return Err(damaged("a run fails its checksum"));
        }
        Ok(Bytes::from(bytes).split_off(key.len()))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    /// Gathers runs that go after the first `offset` bytes. What a crash left there is overwritten.
    pub fn append_at(&self, offset: u64) -> io::Result<Appender> {
        Ok(Appender { file: self.0.try_clone()?, offset, gathered: Vec::new() })
    }
}

pub struct Appender {
    file: File,
    offset: u64,
    gathered: Vec<u8>,
}

impl Appender {
    const WRITE_BYTES: usize = 256 << 10;

    pub fn push(&mut self, key: &[u8], run: &[u8]) -> io::Result<Place> {
        if self.gathered.len() >= Self::WRITE_BYTES {
            self.flush()?;
        }
        let start = self.gathered.len();
        self.gathered.extend_from_slice(key);
        self.gathered.extend_from_slice(run);
        let bytes = &self.gathered[start..];
        let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        Ok(Place { offset: self.offset + start as u64, length, checksum: crc32fast::hash(bytes) })
    }

    /// Returns where the runs now end.
    pub fn flush(&mut self) -> io::Result<u64> {
        self.file.write_all_at(self.offset, &self.gathered)?;
        let end = self.offset + self.gathered.len() as u64;
        sync_in_steps(&self.file, self.offset..end)?;
        self.offset = end;
        self.gathered.clear();
        Ok(self.offset)
    }
}

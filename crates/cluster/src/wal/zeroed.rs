//! Files whose room is set aside by writing zeros.
//!
//! Room that is only allocated is marked as unwritten, and a sync must then change that mark too.
//! Over zeros it writes the data alone, in about half the time.

use std::{
    io::{self, Seek, SeekFrom, Write},
    path::Path,
    sync::Arc,
};

use raft_engine::env::{DefaultFileSystem, FileSystem, Permission, WriteExt};

static ZEROS: [u8; 32 << 10] = [0; _];
/// After a larger batch, writing everything twice would cost more than the marks do.
const SMALL_BATCH_BYTES: usize = 128 << 10;

type Handle = <DefaultFileSystem as FileSystem>::Handle;

pub struct Zeroed;

pub struct ZeroedWriter {
    file: <DefaultFileSystem as FileSystem>::Writer,
    last_write_bytes: usize,
}

impl FileSystem for Zeroed {
    type Handle = Handle;
    type Reader = <DefaultFileSystem as FileSystem>::Reader;
    type Writer = ZeroedWriter;

    fn create<P: AsRef<Path>>(&self, path: P) -> io::Result<Handle> {
        DefaultFileSystem.create(path)
    }

    fn open<P: AsRef<Path>>(&self, path: P, permission: Permission) -> io::Result<Handle> {
        DefaultFileSystem.open(path, permission)
    }

    fn delete<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        DefaultFileSystem.delete(path)
    }

    fn rename<P: AsRef<Path>>(&self, from: P, to: P) -> io::Result<()> {
        DefaultFileSystem.rename(from, to)
    }

    fn new_reader(&self, handle: Arc<Handle>) -> io::Result<Self::Reader> {
        DefaultFileSystem.new_reader(handle)
    }

    fn new_writer(&self, handle: Arc<Handle>) -> io::Result<ZeroedWriter> {
        Ok(ZeroedWriter { file: DefaultFileSystem.new_writer(handle)?, last_write_bytes: 0 })
    }
}

impl WriteExt for ZeroedWriter {
    fn truncate(&mut self, offset: usize) -> io::Result<()> {
        self.file.truncate(offset)
    }

    fn allocate(&mut self, offset: usize, size: usize) -> io::Result<()> {
        self.file.allocate(offset, size)?;
        if self.last_write_bytes > SMALL_BATCH_BYTES {
            return Ok(());
        }
        let place = self.file.stream_position()?;
        self.file.seek(SeekFrom::Start(offset as u64))?;
        let mut lengths = (0..size).step_by(ZEROS.len()).map(|done| ZEROS.len().min(size - done));
        let zeroed = lengths.try_for_each(|length| self.file.write_all(&ZEROS[..length]));
        self.file.seek(SeekFrom::Start(place)).and(zeroed)
    }
}

impl Write for ZeroedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.last_write_bytes = bytes.len();
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for ZeroedWriter {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        self.file.seek(place)
    }
}

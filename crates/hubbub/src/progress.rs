//! How far a long transfer has come.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::terminal;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// A line on stderr now and then, which reads as well in a log as in a terminal.
pub struct Progress {
    verb: &'static str,
    pub bytes: u64,
    total_bytes: Option<u64>,
    reported: Instant,
}

impl Progress {
    pub fn new(verb: &'static str, total_bytes: Option<u64>) -> Self {
        Self { verb, bytes: 0, total_bytes, reported: Instant::now() }
    }

    pub fn advance(&mut self, bytes: usize) {
        self.bytes += bytes as u64;
        let is_done = bytes > 0 && Some(self.bytes) == self.total_bytes;
        if is_done || self.reported.elapsed() >= PROGRESS_INTERVAL {
            self.report();
        }
    }

    pub fn report(&mut self) {
        let total = self.total_bytes.map(|total| format!(" of {}", size(total)));
        terminal::note(format!("{} {}{}", self.verb, size(self.bytes), total.unwrap_or_default()));
        self.reported = Instant::now();
    }
}

pub fn size(bytes: u64) -> String {
    match bytes >> 20 {
        0..10 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        mebibytes => format!("{mebibytes} MiB"),
    }
}

/// A file whose reading shows progress.
pub struct Watched(File, Progress);

impl Watched {
    pub fn open(path: &Path, verb: &'static str) -> io::Result<Self> {
        let file = File::open(path)?;
        let progress = Progress::new(verb, Some(file.metadata()?.len()));
        Ok(Self(file, progress))
    }
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1.advance(*count))
    }
}

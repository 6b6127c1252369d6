//! Changing files so that a power loss leaves the old state or the new.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use tempfile::NamedTempFile;

/// Replaces a file with one that only its owner can read.
pub fn write_durably(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    replace_durably(file, folder, name)
}

pub fn replace_durably(file: NamedTempFile, folder: &Path, name: &str) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(folder.join(name))?;
    sync_folder(folder)
}

/// Syncs a growing file every few MiB. One sync of a large file would hold up those of the WAL.
pub fn sync_in_steps(file: &File, written: Range<u64>) -> io::Result<()> {
    const STEP_BYTES: u64 = 4 << 20;
    if written.start / STEP_BYTES == written.end / STEP_BYTES { Ok(()) } else { file.sync_data() }
}

pub fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows cannot open a folder, and makes a rename durable by itself.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

pub fn keep_only(folder: &Path, keep: impl Fn(&str) -> bool) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        match (keep(&file_name(&path)), path.is_dir()) {
            (true, _) => {}
            (false, true) => fs::remove_dir_all(path)?,
            (false, false) => fs::remove_file(path)?,
        }
    }
    Ok(())
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

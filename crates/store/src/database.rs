//! One group's sled database, and whether it can be trusted.
//!
//! sled's flush does not reach the disk, so after a power loss its files may have holes. A database
//! is therefore reused only if it was closed with a real sync, or if the machine has not restarted
//! since it was opened. Otherwise a new one is built from the snapshot, in a folder of its own.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::table::Changes;
use crate::{FORMAT, codec};

const CACHE_BYTES: u64 = 8 << 20;
const STAMP_FILE: &str = "current";

/// Names the folder in use, and says under what condition its files are whole.
#[derive(Serialize, Deserialize)]
struct Stamp {
    format: u32,
    folder: String,
    synced: bool,
    boot_id: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Database {
    pub(crate) sled: sled::Db,
    parent: PathBuf,
    folder: String,
}

impl Database {
    /// The database that the last run left in `parent`, if it can be trusted.
    pub(crate) fn reopen(parent: &Path) -> io::Result<Self> {
        let stamp: Stamp = codec::decode(&fs::read(parent.join(STAMP_FILE))?)?;
        crate::refuse_newer(stamp.format, parent.display())?;
        if !stamp.synced && (stamp.boot_id.is_none() || stamp.boot_id != boot_id()) {
            return Err(io::Error::other("the machine may have lost power while it was open"));
        }
        Self::open(parent, stamp.folder, false)
    }

    /// An empty database beside the one in use. It counts once it is adopted.
    pub(crate) fn create(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let folder = tempfile::Builder::new().prefix("sled-").tempdir_in(parent)?.keep();
        Self::open(parent, file_name(&folder), true)
    }

    fn open(parent: &Path, folder: String, create_new: bool) -> io::Result<Self> {
        let config = sled::Config::new().path(parent.join(&folder)).create_new(create_new);
        let sled = config.cache_capacity(CACHE_BYTES).flush_every_ms(None).open()?;
        Ok(Self { sled, parent: parent.to_owned(), folder })
    }

    /// Makes this the database in use, and deletes every other.
    pub(crate) fn adopt(&self) -> io::Result<()> {
        self.sled.flush()?;
        self.stamp(false)?;
        keep_only(&self.parent, |name| name == self.folder || name == STAMP_FILE)
    }

    pub(crate) fn write(&self, changes: &Changes) -> io::Result<()> {
        let mut batch = sled::Batch::default();
        for (key, value) in &changes.0 {
            match value {
                Some(value) => batch.insert(key.as_slice(), value.as_ref()),
                None => batch.remove(key.as_slice()),
            }
        }
        Ok(self.sled.apply_batch(batch)?)
    }

    /// Nothing may be written after this.
    pub(crate) fn close(&self) -> io::Result<()> {
        self.sled.flush()?;
        sync_tree(&self.parent.join(&self.folder))?;
        self.stamp(true)
    }

    fn stamp(&self, synced: bool) -> io::Result<()> {
        let stamp =
            Stamp { format: FORMAT, folder: self.folder.clone(), synced, boot_id: boot_id() };
        let mut file = tempfile::NamedTempFile::new_in(&self.parent)?;
        file.write_all(&codec::encode(&stamp))?;
        replace_durably(file, &self.parent, STAMP_FILE)
    }
}

/// Differs after every restart of a Linux machine. Other systems rebuild after any crash.
fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Puts a finished temporary file in place, so that a power loss leaves the old or the new.
pub fn replace_durably(file: tempfile::NamedTempFile, folder: &Path, name: &str) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(folder.join(name))?;
    sync_folder(folder)
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows cannot open a folder, and makes a rename durable by itself.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

pub(crate) fn keep_only(folder: &Path, keep: impl Fn(&str) -> bool) -> io::Result<()> {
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

fn sync_tree(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            sync_tree(&path)?;
        } else {
            File::options().write(true).open(path)?.sync_all()?;
        }
    }
    sync_folder(folder)
}

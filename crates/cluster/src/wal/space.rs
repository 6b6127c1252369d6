//! Notices that the disk is filling up, in time to refuse writes rather than fail them.
//!
//! A reserve file is given up at that point, which leaves room for the votes and the few entries
//! that keep reads going even if something else has taken the last byte.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use fs2::FileExt;
use parking_lot::Mutex;
use tokio::sync::watch;

/// The disk is full with less than this free, or an eighth of a small one.
const FREE_BYTES_MIN: u64 = 64 << 20;
/// Enough for a start, in which each group's sled takes half a MiB. Never more than the above.
const RESERVE_BYTES: u64 = 8 << 20;

pub struct Space {
    folder: PathBuf,
    pub is_full: watch::Sender<bool>,
    /// Whether a write is waiting for room.
    is_stalled: Mutex<bool>,
}

impl Space {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), is_full: watch::Sender::new(false), is_stalled: false.into() }
    }

    pub fn set_stalled(&self, is_stalled: bool) {
        *self.is_stalled.lock() = is_stalled;
        self.check();
    }

    pub fn has_room_for(&self, bytes: u64) -> bool {
        fs2::available_space(&self.folder).is_ok_and(|free| free > bytes)
    }

    pub fn check(&self) {
        let is_stalled = self.is_stalled.lock();
        let Ok(disk) = fs2::statvfs(&self.folder) else { return };
        let free_min = FREE_BYTES_MIN.min(disk.total_space() / 8);
        let (reserve, reserve_bytes) = (self.folder.join("reserve"), free_min.min(RESERVE_BYTES));
        let was_full = *self.is_full.borrow();
        // The margin keeps the reserve's own size from flipping the state back and forth.
        let needed = if was_full { free_min + reserve_bytes * 3 / 2 } else { free_min };
        let is_full = *is_stalled || disk.available_space() < needed;
        if is_full {
            let _ = fs::remove_file(reserve);
        } else if !reserve.exists() {
            let _: io::Result<()> =
                File::create(reserve).and_then(|file| file.allocate(reserve_bytes));
        }
        if is_full != was_full {
            self.is_full.send_replace(is_full);
            match is_full {
                true => tracing::error!(folder = %self.folder.display(), "the disk is full"),
                false => tracing::info!("the disk has room again"),
            }
        }
    }
}

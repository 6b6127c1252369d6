//! A node's folder.
//!
//! | Entry | Holds |
//! | --- | --- |
//! | `lock` | Keeps a second process out. |
//! | `node.json` | Who the node is. |
//! | `wal/` | The Raft logs. |
//! | `groups/` | The machines' files. |
//! | `replicated` | Exists while other nodes could rebuild this one. Empty, so it cannot rot. |
//! | `damage.txt` | Exists from when damage is found until the files are set aside. |
//! | `damaged/` | The files that were set aside. |

mod folder;
mod identity;
mod restore;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub(crate) use self::{
    folder::Folder,
    identity::{Identity, random_id},
};
use crate::{
    GroupId, StartError,
    healing::{damage, is_damage},
    wal::{Disk, EngineDisk, Key, Zeroed},
};

/// Opens the WAL in a folder, and is told whether there has to be one already.
pub(crate) type OpenDisk = Box<dyn Fn(&Path, bool) -> io::Result<Arc<dyn Disk>> + Send + Sync>;

/// A data folder, locked for as long as this value lives.
pub struct DataDir {
    pub(crate) folder: Folder,
    pub(crate) identity: Identity,
    pub(crate) disk: Arc<dyn Disk>,
    open_disk: OpenDisk,
    lock: File,
}

impl DataDir {
    /// Creates the folder if need be, locks it and verifies the WAL. Damaged files are
    /// [set aside](Self::set_aside). Blocks.
    pub fn open(path: &Path) -> Result<Self, StartError> {
        let open_disk = |wal: &Path, must_exist| {
            Ok(Arc::new(EngineDisk::open(wal, must_exist, Arc::new(Zeroed))?) as _)
        };
        Self::open_with(path, Box::new(open_disk))
    }

    pub(crate) fn open_with(path: &Path, open_disk: OpenDisk) -> Result<Self, StartError> {
        let folder = Folder(path.into());
        let lock = folder.lock()?;
        let reason = match folder.noted_damage() {
            Some(reason) => reason,
            None => match load(&folder, &open_disk) {
                Ok((identity, disk)) => {
                    return Ok(Self { folder, identity, disk, open_disk, lock });
                }
                Err(StartError::Storage { cause, .. }) if is_damage(&cause) => cause.to_string(),
                Err(error) => return Err(error),
            },
        };
        Self::start_over(folder, &reason, open_disk, lock)
    }

    /// For damage found while opening a machine. Drop every machine first.
    ///
    /// Moves the WAL and [`groups_path`](Self::groups_path) out of the way, so that the node joins
    /// its cluster again as a new, empty member. If other nodes cannot rebuild this one, it changes
    /// nothing and fails with [`StartError::Damaged`]. Blocks.
    pub fn set_aside(self, reason: &str) -> Result<Self, StartError> {
        let Self { folder, disk, open_disk, lock, .. } = self;
        drop(disk);
        Self::start_over(folder, reason, open_disk, lock)
    }

    fn start_over(
        folder: Folder,
        reason: &str,
        open_disk: OpenDisk,
        lock: File,
    ) -> Result<Self, StartError> {
        match folder.condemn(reason) {
            StartError::Rebuild { .. } => {}
            refusal => return Err(refusal),
        }
        tracing::warn!(reason, "setting damaged files aside, to rebuild from the other nodes");
        let cluster_id = Identity::load(&folder).ok().flatten().and_then(|old| old.cluster_id);
        let identity = Identity::new(cluster_id);
        let renew = || {
            folder.set_aside()?;
            let disk = open_disk(&folder.wal(), false)?;
            identity.save(&folder)?;
            folder.forget_damage().map(|()| disk)
        };
        let disk = renew().map_err(StartError::storage(&folder.0))?;
        Ok(Self { folder, identity, disk, open_disk, lock })
    }

    /// Whether a node is running in the folder. Blocks.
    pub fn is_in_use(path: &Path) -> bool {
        Folder(path.into()).is_locked()
    }

    /// Whether the folder is a node's, and no other node has its data. Blocks.
    pub fn holds_lone_node(path: &Path) -> bool {
        let folder = Folder(path.into());
        folder.identity().exists() && !folder.is_replicated()
    }

    pub fn path(&self) -> &Path {
        &self.folder.0
    }

    /// Where the machines keep their files. The folder may not exist yet.
    pub fn groups_path(&self) -> PathBuf {
        self.folder.groups()
    }
}

fn load(folder: &Folder, open_disk: &OpenDisk) -> Result<(Identity, Arc<dyn Disk>), StartError> {
    let known = Identity::load(folder)?;
    // The WAL comes first, so that an identity without one is always a loss.
    let disk = open_disk(&folder.wal(), known.is_some());
    let disk = disk.map_err(StartError::storage(folder.wal()))?;
    let mut identity = known.unwrap_or_else(|| Identity::new(None));
    identity.starts += 1;
    if known.is_none() && GroupId::all().any(|group| disk.get(group, Key::Vote).is_some()) {
        return Err(StartError::storage(&folder.0)(damage("node.json is missing")));
    }
    identity.save(folder).map_err(StartError::storage(folder.identity()))?;
    Ok((identity, disk))
}

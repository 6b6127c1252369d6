//! A node's folder: a lock that keeps a second process out, and `node.json`, which says who it is.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{NodeId, StartError};

/// Covers `node.json`, the WAL's entries and the marks.
const FORMAT: u32 = 1;
const IDENTITY_FILE: &str = "node.json";

/// A data folder, locked for as long as this value lives.
#[derive(Debug)]
pub struct DataDir {
    path: PathBuf,
    pub(crate) identity: Identity,
    _lock: File,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Identity {
    format: u32,
    pub node_id: NodeId,
    pub cluster_id: Option<u64>,
    /// The new cluster's size, while this node is founding it. A restart finishes the job.
    pub founding: Option<usize>,
}

impl DataDir {
    /// Creates the folder if need be, and locks it. Blocks.
    pub fn open(path: &Path) -> Result<Self, StartError> {
        let lock = create(path).map_err(StartError::storage(path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StartError::Locked(path.into()),
            TryLockError::Error(cause) => StartError::storage(path)(cause),
        })?;
        let file = path.join(IDENTITY_FILE);
        let identity = match fs::read(&file) {
            Ok(json) => parse(&file, &json)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let identity = Identity {
                    format: FORMAT,
                    node_id: random_id(),
                    cluster_id: None,
                    founding: None,
                };
                identity.save(path).map_err(StartError::storage(file))?;
                identity
            }
            Err(error) => return Err(StartError::storage(file)(error)),
        };
        Ok(Self { path: path.into(), identity, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Identity {
    /// Replaces the file atomically and durably. Blocks.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        let draft = folder.join("node.json.new");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec_pretty(self)?)?;
        file.sync_all()?;
        fs::rename(draft, folder.join(IDENTITY_FILE))?;
        #[cfg(unix)]
        File::open(folder)?.sync_all()?;
        Ok(())
    }
}

/// 53 bits, which any JSON reader keeps exact.
pub(crate) fn random_id() -> u64 {
    rand::random_range(1..1 << 53)
}

fn create(path: &Path) -> io::Result<File> {
    let mut folder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(path)?;
    File::options().create(true).write(true).truncate(false).open(path.join("lock"))
}

fn parse(file: &Path, json: &[u8]) -> Result<Identity, StartError> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let damaged = |error: serde_json::Error| StartError::storage(file)(error.into());
    let Header { format } = serde_json::from_slice(json).map_err(damaged)?;
    if format > FORMAT {
        return Err(StartError::NewerFormat { path: file.into(), found: format, known: FORMAT });
    }
    serde_json::from_slice(json).map_err(damaged)
}

//! `node.json`: who the node is, and which cluster it belongs to.

use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::Folder;
use crate::{NodeId, StartError, healing::damage};

/// Covers `node.json`, the WAL's entries and the marks.
const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Identity {
    format: u32,
    pub node_id: NodeId,
    pub cluster_id: Option<u64>,
    /// The new cluster's size, while this node is founding it. A restart finishes the job.
    pub founding: Option<usize>,
    /// Tells gossip which run is the latest, without trusting a clock.
    pub starts: u64,
    checksum: u32,
}

impl Identity {
    pub(super) fn new(cluster_id: Option<u64>) -> Self {
        let node_id = random_id();
        Self { format: FORMAT, node_id, cluster_id, founding: None, starts: 0, checksum: 0 }
    }

    pub(super) fn load(folder: &Folder) -> Result<Option<Self>, StartError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let path = folder.identity();
        let json = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(StartError::storage(&path))?,
        };
        if let Ok(Header { format: found }) = serde_json::from_slice(&json)
            && found > FORMAT
        {
            return Err(StartError::NewerFormat { path, found, known: FORMAT });
        }
        match serde_json::from_slice::<Self>(&json) {
            Ok(identity) if identity.checksum == identity.sum() => Ok(Some(identity)),
            _ => Err(StartError::storage(path)(damage("node.json fails its checksum"))),
        }
    }

    /// Blocks until it is durable.
    pub fn save(&self, folder: &Folder) -> io::Result<()> {
        folder.save_identity(&serde_json::to_vec_pretty(&Self { checksum: self.sum(), ..*self })?)
    }

    fn sum(&self) -> u32 {
        crc32fast::hash(&crate::codec::encode::<Vec<u8>>(&Self { checksum: 0, ..*self }))
    }
}

/// 53 bits, which any JSON reader keeps exact.
pub fn random_id() -> u64 {
    rand::random_range(1..1 << 53)
}

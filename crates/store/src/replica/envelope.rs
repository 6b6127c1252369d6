//! A command as it stands in the Raft log, with what makes it deterministic and safe to repeat.

use std::io;

use bytes::Bytes;
use hubbub_model::{Moment, RequestId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::State;
use crate::codec;

const IN_MEMORY: u8 = 0;
const READS_DISK: u8 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope<C> {
    /// The proposer's clock.
    pub at: Moment,
    pub request: Option<RequestId>,
    pub key: Option<IdempotencyKey>,
    pub command: C,
}

impl<C: Serialize + DeserializeOwned> Envelope<C> {
    /// The first byte says whether applying it may read the disk.
    pub fn encode<S: State<Command = C>>(&self) -> Bytes {
        let reads_disk = self.key.is_some() || S::reads_disk(&self.command);
        codec::encode_tagged(if reads_disk { READS_DISK } else { IN_MEMORY }, self)
    }

    pub(super) fn decode(bytes: &[u8]) -> io::Result<Self> {
        codec::decode(bytes.get(1..).unwrap_or_default())
    }
}

pub(super) fn reads_disk(envelope: &[u8]) -> bool {
    envelope.first() != Some(&IN_MEMORY)
}

/// A caller's own key, and what it was first used for. Only hashes are kept.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct IdempotencyKey {
    pub(super) hash: u128,
    pub(super) content: u128,
}

impl IdempotencyKey {
    /// `owner` keeps different speakers' keys apart.
    pub fn new(owner: &impl Serialize, key: &str, content: &impl Serialize) -> Self {
        Self { hash: digest(&(owner, key)), content: digest(content) }
    }
}

fn digest(value: &impl Serialize) -> u128 {
    let hash = Sha256::digest(codec::encode(value));
    hash.iter().take(16).fold(0, |number, byte| number << 8 | u128::from(*byte))
}

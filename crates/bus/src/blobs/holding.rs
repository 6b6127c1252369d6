//! A node's answers about the blobs on its own disk.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hubbub_cluster::GroupId;
use hubbub_store::blobs::Draft;
use hubbub_store::{codec, is_damage};
use parking_lot::Mutex;

use super::Ask;
use crate::node::Node;

const DRAFTS_MAX: usize = 256;
/// A draft whose sender has died is deleted after this long.
const DRAFT_IDLE_MAX: Duration = Duration::from_secs(120);

/// The blobs that are arriving, each with when it was last written to.
#[derive(Default)]
pub struct Drafts(Mutex<HashMap<u64, (Draft, Instant)>>);

impl Drafts {
    fn take(&self, number: u64) -> io::Result<Draft> {
        let found = self.0.lock().remove(&number);
        found.map(|(draft, _)| draft).ok_or_else(|| io::Error::other("it has given the upload up"))
    }

    fn put(&self, number: u64, draft: Draft) {
        self.0.lock().insert(number, (draft, Instant::now()));
    }

    /// Blocks.
    pub fn discard_idle(&self) {
        let is_idle = |_: &u64, (_, at): &mut (Draft, Instant)| at.elapsed() > DRAFT_IDLE_MAX;
        // Deleting their files can wait until the lock is free.
        let _idle: Vec<_> = self.0.lock().extract_if(is_idle).collect();
    }
}

impl Node {
    /// Blocks.
    pub fn answer_about_blobs(&self, group: GroupId, request: &[u8]) -> io::Result<Bytes> {
        let (blobs, drafts) = (&self.replicas.annex(group).blobs, &self.drafts);
        match codec::decode(request)? {
            Ask::Begin { .. } if drafts.0.lock().len() >= DRAFTS_MAX => {
                return Err(io::Error::other(format!("it is taking {DRAFTS_MAX} uploads already")));
            }
            Ask::Begin { draft, size } => drafts.put(draft, blobs.draft(size)?),
            Ask::Write { draft: number, chunk } => {
                let mut draft = drafts.take(number)?;
                if self.cluster.is_disk_full() {
                    return Err(io::Error::other("its disk is full"));
                }
                draft.write(&chunk)?;
                drafts.put(number, draft);
            }
            Ask::Keep { draft, project } => {
                return Ok(codec::encode(&blobs.keep(drafts.take(draft)?, project)?));
            }
            Ask::Discard { draft } => drop(drafts.take(draft)),
            Ask::RelyOn(id) => return Ok(codec::encode(&blobs.rely_on(&id))),
            Ask::Read(id, index) => {
                let chunk = match blobs.has(&id).then(|| blobs.read_chunk(&id, index)).transpose() {
                    Err(error) if is_damage(&error) => None,
                    read => read?,
                };
                return Ok(codec::encode(&chunk.map(Bytes::from)));
            }
        }
        Ok(codec::encode(&()))
    }
}

//! Moving the bytes of files between nodes. They never enter the log.
//!
//! The node that takes an upload writes each chunk to every replica of the shard at once. The
//! leader commits the file's record only after a majority has said that it holds the bytes. A
//! replica that lacks some fetches them later, in `upkeep`.

mod holding;
mod transfer;

use bytes::Bytes;
use hubbub_model::ProjectId;
use hubbub_store::blobs::BlobId;
use serde::{Deserialize, Serialize};

pub use self::holding::Drafts;
pub use self::transfer::{Unread, wrong_size};

/// What one node asks of another about a shard's blobs. A draft's number is drawn at random.
#[derive(Debug, Serialize, Deserialize)]
enum Ask {
    Begin {
        draft: u64,
        size: u64,
    },
    Write {
        draft: u64,
        chunk: Bytes,
    },
    /// Gives the `BlobId`, once the blob is synced.
    Keep {
        draft: u64,
        project: ProjectId,
    },
    Discard {
        draft: u64,
    },
    /// Whether it is here. If so, it is not collected for a while.
    RelyOn(BlobId),
    /// Gives a chunk, or `None` if the blob is not here.
    Read(BlobId, u64),
}

//! The records of files. None is committed before its bytes are on a majority.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hubbub_cluster::{GroupId, Refusal};
use hubbub_model::Error;
use hubbub_model::file::FileId;
use hubbub_store::blobs::BlobId;
use hubbub_store::codec::{encode_outcome, encode_refusal};
use hubbub_store::shard::{Action, File, Stage, Voice};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};

use super::{Served, Site};
use crate::node::Node;
use crate::request::Once;

/// An older word that a blob is there counts for nothing, since it may have been collected since.
const SURVEY_TIMEOUT: Duration = Duration::from_secs(3);
const BLOBS_PER_PAGE: usize = 50_000;

impl Site {
    pub async fn add_file(
        self: Arc<Self>,
        voice: Voice,
        once: Once,
        file: File,
    ) -> Result<Bytes, Refusal> {
        let _ = self.see(&voice);
        self.propose_if_stored(file.blob(), once, Action::AddFile(voice, file)).await
    }

    pub async fn commit_file(
        self: Arc<Self>,
        voice: Voice,
        once: Once,
        id: FileId,
    ) -> Result<Bytes, Refusal> {
        self.group().read_barrier().await?;
        let blob = match self.look(|project| project.readable_file(id, &voice).cloned()) {
            Ok(file @ File { stage: Stage::Stored(_), .. }) => file.blob(),
            Ok(File { stage: Stage::Committed, .. }) => None,
            // Refused here, since its bytes might arrive before the command is applied.
            Ok(file) => return Ok(encode_refusal(file.not_stored())),
            Err(error) => return Ok(encode_refusal(error)),
        };
        self.propose_if_stored(blob, once, Action::CommitFile(voice, id)).await
    }

    async fn propose_if_stored(
        &self,
        blob: Option<BlobId>,
        once: Once,
        action: Action,
    ) -> Result<Bytes, Refusal> {
        if let Some(blob) = blob {
            let began = Instant::now();
            let is_stored =
                timeout(SURVEY_TIMEOUT, self.node.is_on_majority(self.group_id, &blob)).await;
            if is_stored != Ok(true) || began.elapsed() > SURVEY_TIMEOUT {
                let advice = "The file's bytes are not on a majority of nodes yet. Retry.";
                return Ok(encode_refusal(Error::unavailable(advice)));
            }
        }
        self.propose(once, action).await
    }

    pub async fn file(self: Arc<Self>, voice: Voice, id: FileId) -> Served<File> {
        self.see(&voice)?;
        Ok(self.look(|project| project.readable_file(id, &voice)?.require_committed().cloned())?)
    }

    pub async fn unneeded(self: Arc<Self>, mut blobs: Vec<BlobId>) -> Served<Vec<BlobId>> {
        // Any command does: once it is applied, so is every record that was on its way.
        self.submit(Action::CollectUploads).await.map_err(|_| Refusal::Unknown)??;
        let needed =
            spawn_blocking(move || self.look(|project| project.blobs().collect::<HashSet<_>>()));
        let needed = needed.await.map_err(|_| Refusal::Unknown)?;
        blobs.retain(|id| !needed.contains(id));
        Ok(blobs)
    }
}

pub async fn page_of_blobs(
    node: Arc<Node>,
    group: GroupId,
    after: Option<BlobId>,
) -> Result<Bytes, Refusal> {
    node.cluster.group(group).read_barrier().await?;
    let page = spawn_blocking(move || {
        let state = node.replicas.shard(group).state();
        let later: BTreeSet<_> = state.blobs().filter(|id| Some(id) > after.as_ref()).collect();
        encode_outcome(Ok(later.into_iter().take(BLOBS_PER_PAGE).collect::<Vec<_>>()))
    });
    page.await.map_err(|_| Refusal::Unknown)
}

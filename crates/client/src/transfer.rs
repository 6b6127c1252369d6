//! Files and backups, which are streamed.

use std::path::Path;

use futures::TryStreamExt;
use hubbub_model::file::FileId;
use hubbub_model::ops::{FileInfo, Upload};
use hubbub_model::{Error, Result};
use reqwest::header::{CONTENT_LENGTH, RANGE};
use reqwest::{Body, Response};
use tokio_util::io::ReaderStream;

use crate::Client;
use crate::node::Node;
use crate::retry::{Effect, Failure, MARGIN};

const PIECE_BYTES: usize = 256 << 10;
const FILES_ROUTE: &str = "/api/files/";

impl Client {
    /// Begins to download a backup of the whole cluster.
    pub async fn backup(&self) -> Result<Download<'_>> {
        self.download("/api/backup", 0).await
    }

    /// Begins to download a file, from the byte `offset` on.
    pub async fn file(&self, id: FileId, offset: u64) -> Result<Download<'_>> {
        self.download(&format!("{FILES_ROUTE}{id}"), offset).await
    }

    async fn download(&self, route: &str, offset: u64) -> Result<Download<'_>> {
        let mut attempts = self.attempts(Effect::Read);
        loop {
            let node = attempts.node();
            let mut request = self.authorized(node.get(route));
            if offset > 0 {
                request = request.header(RANGE, format!("bytes={offset}-"));
            }
            let answer = tokio::time::timeout(MARGIN, node.begin(request)).await;
            if let Some(reply) = attempts.conclude(answer.unwrap_or(Err(Failure::Hung))).await? {
                return Ok(Download { node, reply });
            }
        }
    }

    /// Sends a begun upload's bytes. Each try gets a new `progress`, which hears of every piece.
    pub async fn put_file<P: FnMut(usize) + Send + 'static>(
        &self,
        upload: &Upload,
        (path, size): (&Path, u64),
        progress: impl Fn() -> P,
    ) -> Result<FileInfo> {
        let route = &upload.put_url[upload.put_url.find(FILES_ROUTE).unwrap_or(0)..];
        // Sending the same bytes twice does no harm, and nothing counts before the commit.
        let mut attempts = self.attempts(Effect::Read);
        loop {
            let unreadable =
                |why| Error::invalid_argument(format!("Cannot read {}: {why}.", path.display()));
            let file = tokio::fs::File::open(path).await.map_err(unreadable)?;
            let (node, mut progress) = (attempts.node(), progress());
            let pieces = ReaderStream::with_capacity(file, PIECE_BYTES)
                .inspect_ok(move |it| progress(it.len()));
            let request =
                node.put(route).header(CONTENT_LENGTH, size).body(Body::wrap_stream(pieces));
            if let Some(stored) = attempts.conclude(node.upload(request).await).await? {
                return Ok(stored);
            }
        }
    }
}

/// A long reply that is arriving.
pub struct Download<'a> {
    node: &'a Node,
    reply: Response,
}

impl Download<'_> {
    /// `None` is the end.
    pub async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        self.node.next_chunk(&mut self.reply).await.map_err(|_| {
            let url = &self.node.url;
            Error::unavailable(format!("{url} broke off its reply. Its log says why. Try again."))
        })
    }
}

//! The raw bytes of files, in and out, in memory that does not grow with their size.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use hubbub_cluster::GroupId;
use hubbub_model::file::{FileId, no_such_file};
use hubbub_model::ops::{Common, FileInfo};
use hubbub_model::{Code, Error, Result, Scope};
use hubbub_store::blobs::CHUNK_BYTES;
use hubbub_store::shard::{File, ProjectRef};

use super::Call;
use super::signing::{self, Method, Signature};
use crate::node::Node;
use crate::request::{Ask, Request};
use crate::{Caller, now};

/// What lets a request read a file.
pub enum FileAccess<'a> {
    Caller(&'a Caller),
    /// The `signature` of a signed URL.
    Signature(&'a str),
}

/// A file that may be read.
pub struct Download {
    node: Arc<Node>,
    group: GroupId,
    file: File,
}

impl Download {
    pub(crate) async fn open(node: &Arc<Node>, id: FileId, access: FileAccess<'_>) -> Result<Self> {
        let (group, file) = match access {
            FileAccess::Caller(caller) => {
                caller.scopes.require(Scope::FilesRead)?;
                Call { node, caller, common: Common::default() }.file(id).await?
            }
            FileAccess::Signature(text) => {
                signed(node, id, text, Method::Get).await.map(|(group, _, file)| (group, file))?
            }
        };
        Ok(Self { node: node.clone(), group, file })
    }

    pub fn info(&self) -> FileInfo {
        self.file.info()
    }

    /// Each part is checked against its checksum before it is given out.
    pub fn bytes(&self, range: Range<u64>) -> BoxStream<'static, Result<Bytes>> {
        bytes_of(&self.node, self.group, &self.file, range)
    }
}

pub(super) fn bytes_of(
    node: &Node,
    group: GroupId,
    file: &File,
    range: Range<u64>,
) -> BoxStream<'static, Result<Bytes>> {
    const CHUNK: u64 = CHUNK_BYTES as u64;
    let Some(blob) = file.blob().filter(|_| !range.is_empty()) else {
        return stream::empty().boxed();
    };
    let indexes = range.start / CHUNK..range.end.div_ceil(CHUNK);
    let chunks = node.read_blob(group, blob, indexes.start).map_err(Error::from);
    let cut = move |(index, chunk): (u64, Result<Bytes>)| {
        let chunk = chunk?;
        let within = |at: u64| at.saturating_sub(index * CHUNK).min(chunk.len() as u64) as usize;
        Ok(chunk.slice(within(range.start)..within(range.end)))
    };
    stream::iter(indexes).zip(chunks).map(cut).boxed()
}

impl Call<'_> {
    /// An id implies its project.
    pub(super) async fn target_of(&self, id: FileId) -> Result<super::Target> {
        let project = |grant: hubbub_store::control::Grant<'_>| {
            self.target_in((
                id.project,
                grant.reachable(id.project).ok_or_else(|| no_such_file(id))?,
            ))
        };
        match self.caller.project(&self.common)? {
            Some(_) => self.target().await,
            None => self.granted(project).await,
        }
    }

    pub(super) async fn file(&self, id: FileId) -> Result<(GroupId, File)> {
        let target = self.target_of(id).await?;
        Ok((target.group, self.read(target, Ask::File(id)).await?))
    }
}

async fn signed(
    node: &Node,
    id: FileId,
    text: &str,
    method: Method,
) -> Result<(GroupId, ProjectRef, File)> {
    let signature: Signature = text.parse()?;
    let found = async {
        let place = node.look_up(|control| {
            let grant = control.grant(signature.token, now())?;
            let project = grant.reachable(id.project).ok_or_else(signing::invalid)?;
            Ok((GroupId(project.shard), ProjectRef { id: id.project, name: project.name.clone() }))
        });
        let (group, project) = place.await?;
        let file: File =
            node.read(group, &Request::AnyFile(project.clone(), id), Duration::ZERO).await?;
        signature.verify(&file, method).map(|()| (group, project, file))
    };
    match found.await {
        Err(error) if error.code == Code::Unavailable => Err(error),
        Ok(found) if now() < signature.expires_at => Ok(found),
        _ => Err(signing::invalid()),
    }
}

pub(crate) async fn put(
    node: &Node,
    id: FileId,
    signature: &str,
    size: Option<u64>,
    bytes: BoxStream<'_, Result<Bytes>>,
) -> Result<FileInfo> {
    let (group, project, file) = signed(node, id, signature, Method::Put).await?;
    if let Some(size) = size.filter(|size| *size != file.size) {
        return Err(crate::blobs::wrong_size(size, file.size));
    }
    let replicas = (group, node.cluster.whereabouts(group).replicas);
    let blob = node.store_blob(replicas, id.project, file.size, bytes).await?;
    node.write(group, &Request::FileStored(project, id, blob.sha256)).await
}

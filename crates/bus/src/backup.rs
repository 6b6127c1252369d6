//! Streaming a backup from a running cluster, and making a new cluster's folder out of one.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, iter};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use hubbub_cluster::{DataDir, GroupId, StartError};
use hubbub_model::{Error, Result, Scope};
pub use hubbub_store::backup::is_backup;
use hubbub_store::backup::{self, Encoder, Part};
use hubbub_store::blobs::BlobId;

use crate::blobs::Unread;
use crate::leader::COMMIT_DELAY;
use crate::node::Node;
use crate::replicas::Replicas;
use crate::request::Request;
use crate::{Caller, now};

/// The control group goes last, so that it has every account and project that a shard names.
fn groups_in_order() -> impl Iterator<Item = GroupId> {
    GroupId::shards().chain(iter::once(GroupId::CONTROL))
}

pub(crate) async fn stream(
    node: &Arc<Node>,
    caller: &Caller,
) -> Result<BoxStream<'static, io::Result<Bytes>>> {
    caller.scopes.require(Scope::Admin)?;
    // Cursors that moved before the call are in the log by the end of this.
    tokio::time::sleep(2 * COMMIT_DELAY).await;

    let (owner, token) = (node.clone(), caller.token);
    let parts = move |group| snapshot(owner.clone(), group).chain(blobs(owner.clone(), group));
    let pieces = stream::iter(groups_in_order()).flat_map(parts).boxed();
    let owner = node.clone();
    let frames =
        stream::try_unfold((pieces, Some(Encoder::new())), move |(mut pieces, encoder)| {
            let node = owner.clone();
            async move {
                let Some(mut encoder) = encoder.transpose()? else { return Ok(None) };
                let piece = pieces.try_next().await?;
                let is_live = node.look_up(|control| control.grant(token, now()).map(drop));
                is_live.await.map_err(io::Error::other)?;
                let (bytes, encoder) = match piece {
                    Some((part, piece)) => (encoder.encode(&part, &piece)?, Some(Ok(encoder))),
                    None => (encoder.finish()?, None),
                };
                Ok(Some((bytes.into(), (pieces, encoder))))
            }
        });
    let node = node.clone();
    let report = move |error: &io::Error| {
        tracing::error!(%error, "a backup failed");
        node.suspicion.notify_one();
    };
    Ok(frames.inspect_err(report).boxed())
}

type Pieces = BoxStream<'static, io::Result<(Part, Bytes)>>;

fn snapshot(node: Arc<Node>, group: GroupId) -> Pieces {
    let pieces = async move { node.cluster.fetch_snapshot(group).await.map_err(io::Error::other) };
    let part = Part { group: group.0, blob: None };
    pieces.try_flatten_stream().map_ok(move |piece| (part.clone(), piece)).boxed()
}

/// Listed after the snapshot was taken, so that none of its files is left out.
fn blobs(node: Arc<Node>, group: GroupId) -> Pieces {
    if group == GroupId::CONTROL {
        return stream::empty().boxed();
    }
    let lister = node.clone();
    let pages = stream::try_unfold(None, move |after| {
        let node = lister.clone();
        async move {
            let page: Vec<BlobId> = node
                .read(group, &Request::Blobs(after), Duration::ZERO)
                .await
                .map_err(io::Error::other)?;
            io::Result::Ok(
                page.last()
                    .cloned()
                    .map(|last| (stream::iter(page).map(io::Result::Ok), Some(last))),
            )
        }
    });
    pages.try_flatten().and_then(move |id| blob(node.clone(), group, id)).try_flatten().boxed()
}

async fn blob(node: Arc<Node>, group: GroupId, id: BlobId) -> io::Result<Pieces> {
    let mut chunks = node.read_blob(group, id.clone(), 0);
    let first = chunks.try_next().await;
    // One file that is beyond saving, or was just erased, must not cost the backup of all else.
    if first == Err(Unread::Lost) {
        tracing::warn!(%group, sha256 = id.sha256, "the backup lacks a file that no node has");
        return Ok(stream::empty().boxed());
    }
    let part = Part { group: group.0, blob: Some(id) };
    let all = stream::iter([first.map(Option::unwrap_or_default)]).chain(chunks);
    Ok(all
        .map_ok(move |chunk| (part.clone(), chunk))
        .map_err(|why| io::Error::other(Error::from(why)))
        .boxed())
}

/// Checks that a backup is whole. `name` is what errors call it. Blocks.
pub fn verify_backup(bytes: impl Read, name: &str) -> io::Result<()> {
    let groups = backup::verify(bytes, name)?;
    match groups_in_order().map(|group| group.0).eq(groups) {
        true => Ok(()),
        false => Err(io::Error::other(format!("{name} does not hold every group"))),
    }
}

/// Makes an empty or new folder that of a one-node cluster with the backup's data. After a
/// failure the folder is empty again. Blocks.
pub fn restore(bytes: impl Read, name: &str, data_dir: &Path) -> Result<(), StartError> {
    // A new file system has `lost+found`.
    let entries = || {
        let all = fs::read_dir(data_dir).into_iter().flatten().flatten();
        all.filter(|entry| entry.file_name() != "lost+found").map(|entry| entry.path())
    };
    if entries().next().is_some() {
        return Err(StartError::NotEmpty(data_dir.into()));
    }
    let dir = DataDir::open(data_dir)?;
    install(bytes, name, dir).inspect_err(|_| {
        entries().for_each(|path| _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(path)));
    })
}

fn install(bytes: impl Read, name: &str, mut dir: DataDir) -> Result<(), StartError> {
    let path = dir.path().to_owned();
    let replicas = Replicas::open(&dir).map_err(|cause| StartError::Storage { path, cause })?;
    let machines = replicas.machines(&Arc::default());
    dir.restore(&machines, || {
        backup::read(bytes, name, |Part { group, blob }, bytes| {
            match (machines.get(usize::from(group)), blob) {
                (Some(machine), None) => machine.stage_snapshot(bytes)?.install(),
                (Some(_), Some(id)) if group > 0 => {
                    replicas.annex(GroupId(group)).blobs.copy_from(bytes, &id)
                }
                _ => Err(io::Error::other(format!("{name} has an unknown group, {group}"))),
            }
        })
    })
}

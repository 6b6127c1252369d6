//! Streaming a backup from a running cluster, and making a new cluster's folder out of one.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::{fs, iter};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use hubbub_cluster::{DataDir, GroupId, StartError};
use hubbub_model::{Result, Scope};
pub use hubbub_store::backup::is_backup;
use hubbub_store::backup::{self, Encoder};

use crate::leader::COMMIT_DELAY;
use crate::node::Node;
use crate::replicas::Replicas;
use crate::{Caller, now};

/// The control group goes last, so that it has every account and project that a shard names.
fn groups_in_order() -> impl Iterator<Item = GroupId> {
    GroupId::all().skip(1).chain(iter::once(GroupId::CONTROL))
}

pub(crate) async fn stream(
    node: &Arc<Node>,
    caller: &Caller,
) -> Result<BoxStream<'static, io::Result<Bytes>>> {
    caller.scopes.require(Scope::Admin)?;
    // Cursors that moved before the call are in the log by the end of this.
    tokio::time::sleep(2 * COMMIT_DELAY).await;

    let (owner, token) = (node.clone(), caller.token);
    let fetch = move |group: GroupId| {
        let cluster = owner.cluster.clone();
        async move {
            let pieces = cluster.fetch_snapshot(group).await.map_err(io::Error::other)?;
            io::Result::Ok(pieces.map_ok(move |piece| (group, piece)))
        }
    };
    let pieces = stream::iter(groups_in_order()).then(fetch).try_flatten().boxed();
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
                    Some((group, piece)) => (encoder.encode(group.0, &piece)?, Some(Ok(encoder))),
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
        backup::read(bytes, name, |group, snapshot| {
            let unknown = || io::Error::other(format!("{name} has an unknown group, {group}"));
            machines
                .get(usize::from(group))
                .ok_or_else(unknown)?
                .stage_snapshot(snapshot)?
                .install()
        })
    })
}

//! Gets the model once a project has memory, and keeps every entry embedded.

use std::collections::HashMap;
use std::time::Duration;

use hubbub_cluster::GroupId;
use hubbub_model::ProjectId;
use hubbub_store::shard::{Project, ProjectRef};
use tokio::time::{Instant, sleep, timeout};

use crate::background;
use crate::memory::ModelSource;
use crate::node::Node;

const TICK: Duration = Duration::from_secs(1);
/// Lets writes gather, so that a stream of them does not start a thread each.
const PAUSE: Duration = Duration::from_millis(20);
const FAILURE_PAUSE: Duration = Duration::from_secs(5);
/// A model that cannot be had is tried again after the first if a call misses it, else the second.
const RETRY_MIN: Duration = Duration::from_secs(2);
const RETRY_MAX: Duration = Duration::from_secs(60);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

pub async fn run(node: &Node) {
    // Until then the WAL is being replayed, and the saved vectors are ahead of the entries.
    while node.readiness().is_err() {
        sleep(5 * PAUSE).await;
    }
    tokio::join!(get_model(node), embed(node));
}

/// The projects that have memory, with its revision.
fn memories(node: &Node) -> Vec<(GroupId, ProjectRef, u64)> {
    let of_shard = |group| {
        let with_revision = |it: &Project| (group, it.reference(), it.memory().revision());
        let state = node.replicas.shard(group).state();
        let projects = state.live_projects().filter(|it| it.memory().revision() > 0);
        projects.map(with_revision).collect::<Vec<_>>()
    };
    GroupId::shards().flat_map(of_shard).collect()
}

async fn get_model(node: &Node) {
    let (embedder, model) = (&node.embedder, &node.embedder.options.source);
    if *model == ModelSource::None {
        return;
    }
    while memories(node).is_empty() {
        let _ = timeout(TICK, embedder.is_missed.notified()).await;
    }
    let (mut last_cause, mut patience) = (String::new(), RETRY_MIN);
    while let Err(cause) = embedder.load().await.map_err(|error| error.to_string()) {
        if cause != last_cause {
            tracing::warn!(
                %model, %cause, "recall works on words alone until the model is to be had"
            );
            last_cause = cause;
        }
        sleep(RETRY_MIN).await;
        let _ = timeout(patience - RETRY_MIN, embedder.is_missed.notified()).await;
        patience = RETRY_MAX.min(2 * patience);
    }
    tracing::info!(%model, "the embedding model is loaded");
}

async fn embed(node: &Node) {
    let mut reported = HashMap::<ProjectId, Instant>::new();
    loop {
        let (model, mut is_done) = (node.embedder.model(), true);
        for (group, project, revision) in memories(node) {
            let index = node.replicas.annex(group).memory.of(&project);
            if !index.is_behind(revision, model.as_deref()) {
                continue;
            }
            let (replica, model) = (node.replicas.shard(group).clone(), model.clone());
            let turn = background::run(move || {
                index.catch_up(&replica);
                // A stop does not wait for this thread, and must be able to close the replica.
                drop(replica);
                index.embed_and_save(model.as_deref())
            });
            let ProjectRef { id, name: project } = project;
            match turn.await {
                Ok((embedded, 0)) => {
                    tracing::debug!(%project, embedded, "memory is indexed");
                    reported
                        .remove(&id)
                        .inspect(|_| tracing::info!(%project, "memory is embedded"));
                }
                Ok((_, passages_left)) => {
                    is_done = false;
                    if reported.get(&id).is_none_or(|at| at.elapsed() >= PROGRESS_INTERVAL) {
                        tracing::info!(%project, passages_left, "embedding memory");
                        reported.insert(id, Instant::now());
                    }
                }
                Err(error) => {
                    tracing::warn!(%project, %error, "cannot save the vectors of memory yet");
                    sleep(FAILURE_PAUSE).await;
                }
            }
        }
        if is_done {
            let _ = timeout(TICK, node.embedder.has_work.notified()).await;
            sleep(PAUSE).await;
        }
    }
}

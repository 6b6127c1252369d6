//! Keeps a shard's search index near the end of its rows.

use std::io;
use std::time::Duration;

use futures::future::join_all;
use hubbub_cluster::GroupId;
use hubbub_model::ProjectId;
use hubbub_store::shard::Project;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use crate::background;
use crate::node::Node;
use crate::search::UNINDEXED_ROWS_MAX;

const TICK: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// Fewer rows than this wait for the next round, since a search reads them itself.
const BATCH_ROWS_MIN: u64 = 128;
const ROUND: Duration = Duration::from_secs(30);
/// While rows arrive and no search waits, indexing works a quarter of the time at most. Even at
/// idle priority it slows the sends, with which it shares caches, the disk and often half a core.
const REST_PER_WORK: u32 = 3;
/// It does not rest this far behind, so even a lasting load keeps a search waiting only seconds.
const LAG_ROWS_MAX: u64 = 250_000;

pub async fn run(node: &Node) {
    // A batch takes tens of megabytes, so only so many shards work at once.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let turns = Semaphore::new(cores.div_ceil(2));
    join_all(GroupId::shards().map(|group| follow(node, group, &turns))).await;
}

async fn follow(node: &Node, group: GroupId, turns: &Semaphore) {
    let mut last_round = Instant::now();
    loop {
        let is_wanted =
            timeout(TICK, node.replicas.annex(group).search.wanted.notified()).await.is_ok();
        if node.cluster.is_disk_full() || (node.index_on_demand && !is_wanted) {
            continue;
        }
        let is_round = is_wanted || last_round.elapsed() >= ROUND;
        if is_round {
            last_round = Instant::now();
        }
        let rows_min = if is_round { 1 } else { BATCH_ROWS_MIN };
        if let Err(error) = catch_up(node, group, rows_min, turns).await {
            tracing::warn!(%group, %error, "cannot index rows yet");
            sleep(RETRY_PAUSE).await;
        }
    }
}

/// Projects take turns, until none is so far behind that a search would wait.
async fn catch_up(node: &Node, group: GroupId, rows_min: u64, turns: &Semaphore) -> io::Result<()> {
    let (replica, annex) = (node.replicas.shard(group), node.replicas.annex(group));
    let behind_by = |rows_min: u64| -> Vec<ProjectId> {
        let view = annex.search.view.borrow().clone().unwrap_or_default();
        let if_behind = |project: &Project| {
            let id = project.reference().id;
            let through_seq = view.through_seq(id).max(project.expired_seq());
            (project.last_seq() >= through_seq + rows_min).then_some(id)
        };
        replica.state().live_projects().filter_map(if_behind).collect()
    };
    let last_seqs = || replica.state().live_projects().map(Project::last_seq).sum::<u64>();
    let mut behind = behind_by(rows_min);
    if !behind.is_empty() && annex.search.view.borrow().is_none() {
        let annex = annex.clone();
        background::run(move || annex.search.open()).await?;
    }
    while !behind.is_empty() {
        let turn = tokio::select! {
            turn = turns.acquire() => Some(turn),
            () = annex.search.until_awaited() => None,
        };
        let (began, last_seqs_before) = (Instant::now(), last_seqs());
        let (replica, index) = (replica.clone(), annex.clone());
        behind = background::run(move || index.search.extend(replica, behind)).await?;
        drop(turn);
        let is_urgent = annex.search.is_awaited() || !behind_by(LAG_ROWS_MAX).is_empty();
        if last_seqs() != last_seqs_before && !is_urgent {
            let _ = timeout(REST_PER_WORK * began.elapsed(), annex.search.wanted.notified()).await;
        }
        if behind.is_empty() {
            behind = behind_by(UNINDEXED_ROWS_MAX + 1);
        }
    }
    Ok(())
}

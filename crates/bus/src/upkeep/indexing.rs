//! Keeps a shard's search index near the end of its rows.

use std::io;
use std::time::Duration;

use hubbub_cluster::GroupId;
use hubbub_model::ProjectId;
use hubbub_store::shard::Project;
use tokio::time::{Instant, sleep, timeout};

use crate::background;
use crate::node::Node;
use crate::search::UNINDEXED_ROWS_MAX;

const TICK: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// Fewer rows than this wait for the next round, since a search reads them itself.
const BATCH_ROWS_MIN: u64 = 128;
const ROUND: Duration = Duration::from_secs(30);
/// While rows arrive and no search waits, indexing works a quarter of the time at most. Even at idle
/// priority it slows the sends, with which it shares caches, the disk and often half a core.
const REST_PER_WORK: u32 = 3;

pub async fn run(node: &Node, group: GroupId) {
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
        if let Err(error) = catch_up(node, group, if is_round { 1 } else { BATCH_ROWS_MIN }).await {
            tracing::warn!(%group, %error, "cannot index rows yet");
            sleep(RETRY_PAUSE).await;
        }
    }
}

/// Projects take turns, until none is so far behind that a search would wait.
async fn catch_up(node: &Node, group: GroupId, rows_min: u64) -> io::Result<()> {
    let (replica, annex) = (node.replicas.shard(group), node.replicas.annex(group));
    let lags = || -> Vec<(ProjectId, u64)> {
        let view = annex.search.view.borrow().clone().unwrap_or_default();
        let lag = |project: &Project| {
            let id = project.reference().id;
            (id, project.last_seq().saturating_sub(view.through_seq(id).max(project.expired_seq())))
        };
        replica.state().live_projects().map(lag).collect()
    };
    let last_seqs = || replica.state().live_projects().map(Project::last_seq).sum::<u64>();
    let mut behind = lags();
    behind.retain(|(_, lag)| *lag >= rows_min);
    if !behind.is_empty() && annex.search.view.borrow().is_none() {
        let annex = annex.clone();
        background::run(move || annex.search.open()).await?;
    }
    while !behind.is_empty() {
        for &(project, _) in &behind {
            let (began, last_seqs_before) = (Instant::now(), last_seqs());
            let (replica, index) = (replica.clone(), annex.clone());
            background::run(move || index.search.extend(replica, project)).await?;
            if last_seqs() != last_seqs_before && !annex.search.is_awaited() {
                let _ =
                    timeout(REST_PER_WORK * began.elapsed(), annex.search.wanted.notified()).await;
            }
        }

        behind = lags();
        behind.retain(|(_, lag)| *lag > UNINDEXED_ROWS_MAX);
    }
    Ok(())
}

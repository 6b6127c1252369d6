//! Decides when this node rewrites a shard's files: to drop erased rows, or to join short runs.

use std::io;
use std::time::Duration;

use hubbub_cluster::GroupId;
use hubbub_model::Moment;
use hubbub_store::shard::Erased;
use hubbub_store::{Scrubbed, State, is_damage};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use crate::node::Node;
use crate::now;

const TICK: Duration = Duration::from_secs(1);
/// How often it looks for short runs.
const FRAGMENTS_EVERY_TICKS: u64 = 60;
const RETRY_PAUSE: Duration = Duration::from_secs(10);
/// Expired rows wait this long at most, or until they outnumber the live ones and the next figure.
const EXPIRED_WAIT_MAX: Duration = Duration::from_secs(24 * 60 * 60);
const EXPIRED_ROWS_MIN: u64 = 10_000;

pub async fn run(node: &Node) {
    let mut shards: Vec<_> = GroupId::shards().map(|group| (group, Instant::now())).collect();
    for tick in 1u64.. {
        sleep(TICK).await;
        let may_pack = tick.is_multiple_of(FRAGMENTS_EVERY_TICKS);
        for (group, not_before) in shards.iter_mut().filter(|(_, at)| *at <= Instant::now()) {
            let began = Instant::now();
            let pause = match scrub_if_due(node, *group, may_pack).await {
                // However often a shard's rows are redacted, its scrubs take only half of the time.
                Ok(()) => began.elapsed(),
                Err(error) => {
                    tracing::warn!(%group, %error, "cannot rewrite the shard's files yet");
                    if is_damage(&error) {
                        node.suspicion.notify_one();
                    }
                    RETRY_PAUSE
                }
            };
            *not_before = Instant::now() + pause;
        }
    }
}

async fn scrub_if_due(node: &Node, group: GroupId, may_pack: bool) -> io::Result<()> {
    let replica = node.replicas.shard(group);
    let (erased, live_rows) = {
        let state = replica.state();
        (state.erased(), state.live_rows())
    };
    if (erased == Erased::default() && !may_pack) || node.cluster.is_disk_full() {
        return Ok(());
    }
    let shard = replica.clone();
    let scrub = move || -> io::Result<_> {
        let last = shard.scrubbed();
        let is_due =
            is_due(&last, erased, live_rows, now()) || (may_pack && shard.is_fragmented()?);
        is_due.then(|| Ok((last, shard.scrub(now())?))).transpose()
    };
    let Some((last, scrubbed)) = spawn_blocking(scrub).await?? else { return Ok(()) };
    let has_erased = scrubbed.erased != last.erased;
    if has_erased {
        node.cluster.scrub(group).await?;
        let (annex, sieve) = (node.replicas.annex(group).clone(), replica.state().sieve());
        let shard = replica.clone();
        spawn_blocking(move || annex.search.erase(&sieve).and(annex.memory.erase(&shard)))
            .await??;
    }
    let shard = replica.clone();
    spawn_blocking(move || shard.note_scrubbed(&scrubbed)).await??;
    match has_erased {
        true => tracing::info!(%group, "erased rows have left this node's files"),
        false => tracing::info!(%group, "the shard's files are compacted"),
    }
    Ok(())
}

fn is_due(last: &Scrubbed, erased: Erased, live_rows: u64, now: Moment) -> bool {
    let expired_rows = erased.expired_rows.saturating_sub(last.erased.expired_rows);
    erased.on_request != last.erased.on_request
        || expired_rows >= live_rows.max(EXPIRED_ROWS_MIN)
        || (expired_rows > 0 && now.since(last.at) >= EXPIRED_WAIT_MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_scrubbed_at_once_and_expired_rows_when_it_pays_or_daily() {
        let due = |on_request, expired_rows, live_rows, now| {
            is_due(&Scrubbed::default(), Erased { on_request, expired_rows }, live_rows, now)
        };
        let (today, tomorrow) = (Moment(1), Moment(1).after(EXPIRED_WAIT_MAX));
        assert!(due(1, 0, 1_000_000, today));
        assert!(!due(0, 9_000, 0, today) && !due(0, 20_000, 30_000, today));
        assert!(due(0, 30_000, 30_000, today));
        assert!(due(0, 1, 30_000, tomorrow) && !due(0, 0, 30_000, tomorrow));
    }
}

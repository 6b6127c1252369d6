//! Keeps this node's copy of the control group provably recent.
//!
//! A round asks the control leader for its read index and waits to apply that far. Rounds run in
//! the background and on demand, one at a time, and all who wait share the next one.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use bytes::Bytes;
use hubbub_proto::Kind;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout, timeout_at},
};

use crate::{CallError, GroupId, node::Node};

const ROUND_INTERVAL: Duration = Duration::from_millis(500);
const FRESH_FOR: Duration = Duration::from_secs(2);
const ROUND_TIMEOUT: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

pub struct Freshness {
    epoch: Instant,
    /// Compared with the clock on each look, so that a process that was paused is stale at once.
    fresh_until_ms: AtomicU64,
    pub flips: watch::Sender<bool>,
    rounds_begun: AtomicU64,
    last_good_round: watch::Sender<u64>,
    wanted: Notify,
}

impl Freshness {
    pub fn new() -> Self {
        Self {
            epoch: Instant::now(),
            fresh_until_ms: AtomicU64::new(0),
            flips: watch::Sender::new(false),
            rounds_begun: AtomicU64::new(0),
            last_good_round: watch::Sender::new(0),
            wanted: Notify::new(),
        }
    }

    pub fn is_fresh(&self) -> bool {
        Instant::now() < self.fresh_until()
    }

    fn fresh_until(&self) -> Instant {
        self.epoch + Duration::from_millis(self.fresh_until_ms.load(Ordering::SeqCst))
    }

    fn renew(&self, round: u64, began: Instant) {
        self.fresh_until_ms
            .store((began + FRESH_FOR - self.epoch).as_millis() as u64, Ordering::SeqCst);
        self.announce();
        self.last_good_round.send_replace(round);
    }

    pub fn expire(&self) {
        self.fresh_until_ms.store(0, Ordering::SeqCst);
        self.announce();
    }

    fn announce(&self) {
        self.flips.send_if_modified(|announced| {
            let is_fresh = self.is_fresh();
            std::mem::replace(announced, is_fresh) != is_fresh
        });
    }

    async fn announce_expiry(&self) {
        let mut flips = self.flips.subscribe();
        loop {
            let _ = flips.wait_for(|&is_fresh| is_fresh).await;
            tokio::time::sleep_until(self.fresh_until()).await;
            self.announce();
        }
    }
}

pub async fn run(node: &Node) {
    let freshness = &node.freshness;
    let rounds = async {
        let mut changes = node.topology.subscribe();
        loop {
            let _ = changes.wait_for(|topology| topology.serves_through(node.id)).await;
            let (round, began) =
                (freshness.rounds_begun.fetch_add(1, Ordering::SeqCst) + 1, Instant::now());
            if node.read_control(ROUND_TIMEOUT).await.is_ok() {
                freshness.renew(round, began);
                let _ = timeout(ROUND_INTERVAL, freshness.wanted.notified()).await;
            } else {
                sleep(RETRY_PAUSE).await;
            }
        }
    };
    tokio::join!(rounds, freshness.announce_expiry());
}

impl Node {
    pub async fn catch_up(&self, patience: Duration) -> Result<(), CallError> {
        let freshness = &self.freshness;
        // A lone node forms within moments. Others may be waiting for nodes that nobody has
        // started.
        if self.is_alone() || self.topology.borrow().serves_through(self.id) {
            let begun_before = freshness.rounds_begun.load(Ordering::SeqCst);
            freshness.wanted.notify_one();
            let mut good_rounds = freshness.last_good_round.subscribe();
            if timeout(patience, good_rounds.wait_for(|&round| round > begun_before)).await.is_ok()
            {
                return Ok(());
            }
        }
        let cause = self
            .readiness()
            .err()
            .unwrap_or_else(|| "the control leader did not answer in time".into());
        Err(CallError::Unavailable(cause))
    }

    /// One round, whether or not the cluster has formed.
    pub async fn read_control(&self, patience: Duration) -> Result<(), CallError> {
        let deadline = Instant::now() + patience;
        let index: u64 =
            self.ask_leader(GroupId::CONTROL, Kind::ReadIndex, Bytes::new(), patience).await?;
        let wait = self.group(GroupId::CONTROL).replica().raft.wait(None);
        match timeout_at(deadline, wait.applied_index_at_least(Some(index), "control read")).await {
            Ok(Ok(_)) => Ok(()),
            _ => Err(CallError::Unavailable("this node is behind the control leader".into())),
        }
    }
}

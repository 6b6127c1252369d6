//! Carries a request to a group's leader, across failovers, and is truthful when it cannot.

use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use hubbub_proto::Kind;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use crate::{
    CallError, Group, GroupId, NodeId,
    codec::decode,
    net::{Lane, Reply, Undelivered},
    node::Node,
    raft::Leader,
};

/// Retries are paced between these. News of a leader ends a pause at once.
const PAUSE_MIN: Duration = Duration::from_millis(10);
const PAUSE_MAX: Duration = Duration::from_millis(50);
const INQUIRY_TIMEOUT: Duration = Duration::from_millis(500);
/// How long a leader with a full disk gets to hand over to a replica that has room.
const FULL_DISK_PATIENCE: Duration = Duration::from_millis(300);
/// A call that a leader has held for this long was parked there.
const PARKED_AFTER: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub struct CallOptions {
    /// Whether a lost answer leaves the outcome unknown. A write is retried, so it must be safe
    /// to apply twice.
    pub writes: bool,
    /// For finding a leader and getting its answer.
    pub timeout: Duration,
    /// How much longer the handler may park the call.
    pub wait: Duration,
}

impl Node {
    pub async fn call_leader(
        &self,
        group: GroupId,
        kind: Kind,
        request: impl Fn() -> Bytes + Send + Sync,
        options: CallOptions,
    ) -> Result<Bytes, CallError> {
        let group = self.group(group);
        let mut leaders = group.leader.subscribe();
        let start = Instant::now();
        let (mut deadline, parked_until) = (start + options.timeout, start + options.wait);
        let (mut pause, mut may_have_written) = (PAUSE_MIN, false);
        let failure = loop {
            let known = *leaders.borrow_and_update();
            let target = known.map_or(self.id, |leader| leader.node);
            let began = Instant::now();
            let answer_by = deadline.max(parked_until + options.timeout);
            let mut is_sent = false;
            let is_superseded =
                |now: &Option<Leader>| *now != known && now.is_some_and(|now| now.node != target);
            let outcome = tokio::select! {
                biased;
                outcome = self.attempt(group, target, kind, &request, deadline, &mut is_sent) => {
                    outcome
                }
                _ = leaders.wait_for(is_superseded) => Err("lost its leadership".into()),
                () = sleep_until(answer_by) => Err("did not answer in time".into()),
            };
            let problem = match outcome {
                Ok(Reply::Done(answer)) => return Ok(answer),
                Ok(Reply::Busy) => break format!("the leader of {} is overloaded", group.id),
                Ok(Reply::DiskFull) => {
                    if self.is_alone() || start.elapsed() > FULL_DISK_PATIENCE {
                        let name = self.topology().name(target);
                        break format!(
                            "the disk of node {name} is full; writes resume when it has room"
                        );
                    }
                    "has a full disk".into()
                }
                Ok(Reply::NotLeader(hint)) => {
                    hint.inspect(|&leader| group.hear_of(leader));
                    "cannot lead".into()
                }
                Ok(Reply::Failed(problem)) | Err(problem) => {
                    may_have_written |= is_sent;
                    problem
                }
            };
            let now = Instant::now();
            if is_sent && began < parked_until && now - began >= PARKED_AFTER && now < answer_by {
                deadline = now + options.timeout;
            }
            if *leaders.borrow_and_update() == known {
                group.missed.notify_one();
                let _ = timeout_at(deadline.min(now + pause), leaders.changed()).await;
                pause = (pause * 2).min(PAUSE_MAX);
            }

            if self.stop.is_cancelled() || Instant::now() >= deadline {
                let last_try = || format!("node {} {problem}", self.topology().name(target));
                let cause = self.readiness().err().unwrap_or_else(last_try);
                break format!("no leader of {} answered: {cause}", group.id);
            }
        };
        Err(if options.writes && may_have_written {
            CallError::OutcomeUnknown(failure)
        } else {
            CallError::Unavailable(failure)
        })
    }

    /// One of the cluster's own requests. They are all safe to repeat.
    pub async fn ask_leader<T: DeserializeOwned>(
        &self,
        group: GroupId,
        kind: Kind,
        request: Bytes,
        timeout: Duration,
    ) -> Result<T, CallError> {
        let options = CallOptions { writes: false, timeout, wait: Duration::ZERO };
        let answer = self.call_leader(group, kind, || request.clone(), options).await?;
        decode(&answer).map_err(|error| {
            CallError::Unavailable(format!("the leader's answer is unreadable: {error}"))
        })
    }

    /// Asks those who might know whenever a call misses the group's leader. A call itself goes only
    /// to a known leader, so a silent node that is asked holds up nobody. Never returns.
    pub async fn inquire(&self, group: &Group) {
        let ask = async |peer| {
            let session = self.peers.session(peer, Lane::Raft).await.ok()?;
            let leader = session.ask::<Option<Leader>>(Kind::WhoLeads, group.id, Bytes::new());
            leader.await.ok()?.map(|leader| group.hear_of(leader))
        };
        loop {
            group.missed.notified().await;
            let mut informed = self.topology().voters(group.id);
            if group.id == GroupId::CONTROL {
                informed.extend(self.directory().contacts().iter().map(|contact| contact.id));
            }
            informed.remove(&self.id);
            let _ = timeout(INQUIRY_TIMEOUT, join_all(informed.into_iter().map(ask))).await;
            sleep(PAUSE_MIN).await;
        }
    }

    /// An error is a phrase about the target. `is_sent` is set while the target may be acting.
    async fn attempt(
        &self,
        group: &Group,
        target: NodeId,
        kind: Kind,
        request: &(impl Fn() -> Bytes + Sync),
        connect_by: Instant,
        is_sent: &mut bool,
    ) -> Result<Reply, String> {
        if target == self.id {
            *is_sent = true;
            return Ok(self.lead(group, kind, request()).await);
        }
        let connected = timeout_at(connect_by, self.peers.session(target, Lane::Calls)).await;
        let session = connected.map_err(|_| "does not answer")??;
        *is_sent = true;
        session.call(kind, group.id, request()).await.or_else(|undelivered| {
            *is_sent = undelivered == Undelivered::Unanswered;
            if undelivered == Undelivered::Full {
                Ok(Reply::Busy)
            } else {
                Err("closed the connection".into())
            }
        })
    }
}

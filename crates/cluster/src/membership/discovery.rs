//! Gets this node into a cluster, and finds the others again when they go missing.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    time::Duration,
};

use hubbub_proto::{Greeting, Kind};
use openraft::{
    EmptyNode,
    errors::{InitializeError, RaftError},
};
use tokio::time::{Instant, sleep};

use super::{
    Topology,
    founding::{self, Candidate},
    survey::Survey,
};
use crate::{
    GroupId, NodeId, blocking,
    codec::encode,
    data_dir::{Identity, random_id},
    node::Node,
};

/// Rounds start this often, and slow down while nothing changes.
const PAUSE_MIN: Duration = Duration::from_millis(50);
const PAUSE_MAX: Duration = Duration::from_secs(2);
/// A node that is its own only seed has nobody to ask, but its old peers call it within this time.
const OLD_CLUSTER_WAIT: Duration = Duration::from_secs(3);
const JOIN_TIMEOUT: Duration = Duration::from_secs(2);
/// An obstacle is logged when it changes, but no more often than the first of these, and again
/// after the second.
const LOG_INTERVALS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));

/// Returns only if the node cannot write to its folder.
pub async fn run(node: &Node) -> io::Result<()> {
    let mut pause = PAUSE_MIN;
    let mut logged: Option<(Instant, Option<String>)> = None;
    loop {
        let obstacles = node.discover().await?;
        let obstacle = (!obstacles.is_empty()).then(|| obstacles.join("; "));
        let is_due = |(at, text): &(Instant, _)| {
            at.elapsed() > if *text == obstacle { LOG_INTERVALS.1 } else { LOG_INTERVALS.0 }
        };
        if let Some(text) = obstacle.as_ref().filter(|_| logged.as_ref().is_none_or(is_due)) {
            tracing::warn!("{text}");
            logged = Some((Instant::now(), obstacle.clone()));
        }
        *node.obstacle.lock() = obstacle;
        loop {
            pause = tokio::select! {
                () = sleep(pause) => pause.mul_f32(1.25).min(PAUSE_MAX),
                () = node.newcomer.notified() => PAUSE_MIN,
            };
            if !node.is_enrolled()
                || !node.topology().nodes.keys().all(|&id| node.directory().is_live(id))
            {
                break;
            }
            *node.obstacle.lock() = None;
        }
    }
}

impl Node {
    /// Whether the cluster's current record of this node is right.
    fn is_enrolled(&self) -> bool {
        self.freshness.is_fresh() && self.topology().nodes.get(&self.id) == Some(&self.member())
    }

    /// One round. Returns what is in the way.
    async fn discover(&self) -> io::Result<Vec<String>> {
        let mut survey = Survey::default();
        if let Some(transport) = &self.peers.transport {
            survey = self.survey(transport.as_ref()).await;
        }
        if self.directory().cluster_id.get().is_none() {
            match self.choose_cluster(&survey.answers) {
                Ok((cluster_id, founding)) => {
                    self.set_replicated(founding.is_none()).await?;
                    self.remember(cluster_id, founding).await?;
                }
                Err(wait) => return Ok([vec![wait], survey.problems].concat()),
            }
        }
        let Identity { cluster_id, founding, .. } = *self.identity.lock();
        if let (Some(cluster_id), Some(size)) = (cluster_id, founding) {
            self.found(size).await?;
            self.remember(cluster_id, None).await?;
            tracing::debug!(cluster_id, size, "founded a cluster");
        } else if !self.is_enrolled() {
            let request = encode(&(self.id, self.member()));
            let joined = self
                .ask_leader::<Result<(), String>>(
                    GroupId::CONTROL,
                    Kind::Join,
                    request,
                    JOIN_TIMEOUT,
                )
                .await;
            // A cluster without a leader is for readiness to report.
            survey.problems.extend(joined.ok().and_then(Result::err));
        }
        Ok(survey.problems)
    }

    /// The cluster to join, or a new one with its size.
    fn choose_cluster(
        &self,
        answers: &BTreeMap<NodeId, Greeting>,
    ) -> Result<(u64, Option<usize>), String> {
        if self.is_alone() {
            return Ok((random_id(), Some(1)));
        }
        if self.directory().own_address.get().is_none() {
            return Err(
                "cannot tell this node's own address until a seed resolves; --advertise sets it"
                    .into(),
            );
        }
        let clusters: BTreeSet<u64> =
            answers.values().filter_map(|answer| answer.cluster_id).collect();
        match clusters.first() {
            Some(_) if clusters.len() > 1 => {
                Err("the seeds lead to different clusters; correct --seeds".into())
            }
            Some(&cluster_id) => Ok((cluster_id, None)),
            None if self.folder.is_replicated() => {
                Err("waiting for a seed that belongs to this node's cluster".into())
            }
            None if answers.keys().all(|&id| id == self.id)
                && self.bootstrap_size == Some(1)
                && self.started.elapsed() < OLD_CLUSTER_WAIT =>
            {
                Err("waiting for a call from an earlier cluster before founding one".into())
            }
            None => {
                let own = self.greeting();
                let candidate = |(&id, greeting): (&NodeId, &Greeting)| {
                    let bootstrap_size = greeting.bootstrap_size.map(|size| size as usize);
                    (
                        id,
                        Candidate {
                            bootstrap_size,
                            seeds: greeting.seed_ids.iter().copied().collect(),
                        },
                    )
                };
                let view = answers.iter().chain([(&self.id, &own)]).map(candidate).collect();
                founding::decide(self.id, &view)
                    .map(|size| (random_id(), Some(size)))
                    .map_err(|wait| wait.to_string())
            }
        }
    }

    async fn remember(&self, cluster_id: u64, founding: Option<usize>) -> io::Result<()> {
        let (mut identity, folder) = (*self.identity.lock(), self.folder.clone());
        (identity.cluster_id, identity.founding) = (Some(cluster_id), founding);
        blocking::run(move || identity.save(&folder)).await?;
        *self.identity.lock() = identity;
        let _ = self.directory().cluster_id.set(cluster_id);
        self.cluster_known.notify_one();
        Ok(())
    }

    /// Makes every group a group of one. Safe to repeat after a crash.
    async fn found(&self, size: usize) -> io::Result<()> {
        let groups = self.groups.iter().map(async |group| {
            match group.replica().raft.initialize(BTreeMap::from([(self.id, EmptyNode {})])).await {
                Ok(()) | Err(RaftError::APIError(InitializeError::NotAllowed(_))) => {}
                Err(error) => return Err(io::Error::other(error)),
            }
            while group.read_barrier().await.is_err() {
                sleep(Duration::from_millis(2)).await;
            }
            Ok(())
        });
        futures::future::try_join_all(groups).await?;
        let topology = Topology::founded(self.id, self.member(), size);
        self.group(GroupId::CONTROL).propose_topology(topology).await.map_err(io::Error::other)
    }
}

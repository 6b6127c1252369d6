//! Ends what nobody has finished in time, in the shards that this node leads: claims and uploads.

use std::collections::HashMap;
use std::time::Duration;

use futures::future::join_all;
use hubbub_cluster::GroupId;
use hubbub_store::shard::{Action, Project};
use tokio::time::{Instant, sleep};

use super::propose;
use crate::leader::Leader;
use crate::node::Node;
use crate::now;

const TICK: Duration = Duration::from_secs(1);
/// Holders could not call during an outage, so after one they get this long to show that they live.
const GRACE: Duration = Duration::from_secs(5 * 60);
const COMMANDS_PER_TICK_MAX: usize = 1000;

pub async fn run(node: &Node, leader: &Leader) {
    let timeout = node.limits.claim_timeout;
    let mut leading_since = HashMap::<GroupId, Instant>::new();
    loop {
        sleep(TICK).await;
        leading_since.retain(|group, _| node.leads(*group) && node.cluster.is_fresh());
        let (now, mut due) = (now(), Vec::new());
        for group in GroupId::shards().filter(|group| node.leads(*group)) {
            let is_settled = leading_since.entry(group).or_insert_with(Instant::now).elapsed()
                >= GRACE.min(timeout);
            let actions = |project: &Project| {
                let (since, id) = (now.before(timeout), project.reference().id);
                let abandoned = project.abandoned(since, |agent| leader.last_call(id, agent));
                let reopenings = abandoned
                    .into_iter()
                    .filter(|_| is_settled)
                    .map(|task| Action::Reopen(task, since));
                reopenings
                    .chain(project.has_overdue_uploads(now).then_some(Action::CollectUploads))
                    .collect::<Vec<_>>()
            };
            for project in node.replicas.shard(group).state().live_projects() {
                due.extend(
                    actions(project)
                        .into_iter()
                        .map(|action| ((group, project.reference()), action)),
                );
            }
        }
        due.truncate(COMMANDS_PER_TICK_MAX);
        join_all(due.into_iter().map(|(place, action)| propose(node, place, action))).await;
    }
}

//! Carries owners' retentions and deletions from the control group to the shards that this node
//! leads. Both are safe to repeat, so a new leader just carries on.

use std::collections::HashMap;
use std::time::Duration;

use hubbub_cluster::GroupId;
use hubbub_model::{Moment, ProjectId};
use hubbub_store::control;
use hubbub_store::shard::{Action, ProjectRef};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::propose;
use crate::node::Node;
use crate::now;

const TICK: Duration = Duration::from_secs(1);
/// A row outlives its retention by a twentieth of that, or by this if it is less.
const LATENESS_MAX: Duration = Duration::from_secs(60);

type Place = (GroupId, ProjectRef);

pub async fn run(node: &Node) {
    let (mut trusted, mut ticked) = (now(), Instant::now());
    let mut last_expiry = HashMap::<ProjectId, Instant>::new();
    loop {
        sleep(TICK).await;
        trusted = follow(trusted, now(), std::mem::replace(&mut ticked, Instant::now()).elapsed());

        for place in undeleted(node) {
            propose(node, place, Action::Delete).await;
        }

        last_expiry.retain(|_, at| at.elapsed() < LATENESS_MAX);
        let is_due = |((_, project), keep): &(Place, Duration)| {
            last_expiry.get(&project.id).is_none_or(|at| at.elapsed() >= *keep / 20)
        };
        // The owner may have just raised the retention on another node.
        if !retentions(node).iter().any(is_due) || node.catch_up().await.is_err() {
            continue;
        }
        let due: Vec<_> = retentions(node).into_iter().filter(is_due).collect();
        for (place, keep) in due {
            last_expiry.insert(place.1.id, Instant::now());
            expire(node, place, trusted.before(keep)).await;
        }
    }
}

/// The clock, unless it has jumped ahead: a wrong date must not erase a project's history at once.
fn follow(trusted: Moment, clock: Moment, elapsed: Duration) -> Moment {
    clock.min(trusted.after(2 * elapsed))
}

fn if_led_here(node: &Node, id: ProjectId, project: &control::Project) -> Option<Place> {
    let group = GroupId(project.shard);
    node.leads(group).then(|| (group, ProjectRef { id, name: project.name.clone() }))
}

fn retentions(node: &Node) -> Vec<(Place, Duration)> {
    let led = |(id, project, keep)| Some((if_led_here(node, id, project)?, keep));
    node.replicas.control.state().retentions().filter_map(led).collect()
}

fn undeleted(node: &Node) -> Vec<Place> {
    let led = |(id, project)| if_led_here(node, id, project);
    let mut places: Vec<_> =
        node.replicas.control.state().deleted_projects().filter_map(led).collect();
    places.retain(|(group, project)| {
        !node.replicas.shard(*group).state().with_project(project, |it| it.is_deleted())
    });
    places
}

async fn expire(node: &Node, (group, project): Place, before: Moment) {
    let (replica, asked) = (node.replicas.shard(group).clone(), project.clone());
    if let Ok(Ok(Some(seq))) = spawn_blocking(move || replica.expiring(&asked, before)).await {
        propose(node, (group, project), Action::Expire(seq, before)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_is_followed_at_once_only_backward() {
        let after_a_second = |clock| follow(Moment(5000), Moment(clock), TICK).0;
        assert_eq!([6000, 1000, u64::MAX].map(after_a_second), [6000, 1000, 7000]);
    }
}

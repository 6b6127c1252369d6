//! Frees the claims and paths of accounts that have left, in the shards that this node leads. That
//! covers a removed member, a disabling that was cut short, and a claim that raced one.

use std::time::Duration;

use hubbub_cluster::GroupId;
use tokio::time::sleep;

use crate::node::Node;
use crate::request::Request;

const TICK: Duration = Duration::from_secs(1);

pub async fn run(node: &Node) {
    loop {
        sleep(TICK).await;
        for group in GroupId::shards().filter(|group| node.leads(*group)) {
            for dismissal in due(node, group) {
                let _ = node.write::<()>(group, &dismissal).await;
            }
        }
    }
}

fn due(node: &Node, group: GroupId) -> Vec<Request> {
    let mut due = Vec::new();
    for project in node.replicas.shard(group).state().live_projects() {
        let place = project.reference();
        let is_member = |account| node.replicas.control.state().is_member(place.id, account);
        let departed = project.departed_holders(is_member).into_iter();
        due.extend(departed.map(|account| Request::Dismiss(place.clone(), account)));
    }
    due
}

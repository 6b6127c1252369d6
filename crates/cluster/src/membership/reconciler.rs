//! Each group's leader moves the group's members, and then its own leadership, toward the plan.

use std::time::Duration;

use bytes::Bytes;
use hubbub_proto::Kind;
use openraft::{ChangeMembers, EmptyNode};
use tokio::time::{sleep, timeout};

use super::roster::Step;
use crate::{Group, NodeId, net::Lane, node::Node};

const BUSY_POLL: Duration = Duration::from_millis(25);
/// How soon a returning node gets its leaderships back.
const IDLE_POLL: Duration = Duration::from_secs(1);
const ASK_TIMEOUT: Duration = Duration::from_millis(500);
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn run(node: &Node, group: &Group) {
    let (mut leadership, mut changes) = (group.leadership(), node.topology.subscribe());
    let mut retiring = node.retiring.subscribe();
    let mut pause = BUSY_POLL;
    loop {
        let _ = leadership.wait_for(Option::is_some).await;
        changes.mark_unchanged();
        let changed = change_members(node, group).await || move_leadership(node, group).await;
        if changed {
            pause = BUSY_POLL;
            continue;
        }
        pause = tokio::select! {
            () = sleep(pause) => pause.mul_f32(1.5).min(IDLE_POLL),
            _ = changes.changed() => BUSY_POLL,
            _ = retiring.changed() => BUSY_POLL,
        };
    }
}

/// Says whether it changed anything.
async fn change_members(node: &Node, group: &Group) -> bool {
    let next_change = || {
        let topology = node.topology();
        let step =
            group.roster().next_step(&topology.voters(group.id), &topology.holders(group.id));
        match step {
            _ if topology.version == 0 => None,
            Step::AddLearners(ids) => Some(ChangeMembers::AddNodes(
                ids.into_iter().map(|id| (id, EmptyNode {})).collect(),
            )),
            Step::SetVoters(ids) => Some(ChangeMembers::ReplaceAllVoters(ids)),
            Step::RemoveLearners(ids) => Some(ChangeMembers::RemoveNodes(ids)),
            Step::Wait | Step::Done => None,
        }
    };
    // An old copy of the plan could shrink the group back to what it once was.
    if next_change().is_none() || node.read_control(ASK_TIMEOUT).await.is_err() {
        return false;
    }
    let Some(change) = next_change() else { return false };
    tracing::debug!(group = %group.id, ?change, "changing members");
    let changed = group.raft.change_membership(change, true).await;
    changed
        .inspect_err(|error| tracing::debug!(group = %group.id, %error, "members not changed"))
        .is_ok()
}

/// Says whether the leadership moved.
async fn move_leadership(node: &Node, group: &Group) -> bool {
    let Some(preferred) =
        node.topology().plan.get(group.id.index()).map(|placement| placement.leader)
    else {
        return false;
    };
    let roster = group.roster();
    let must_leave = *node.retiring.borrow() || !roster.voters.contains(&node.id);
    for successor in roster.successors(preferred) {
        // A leader stops serving once it begins a transfer, so it asks first.
        if (must_leave || successor == preferred) && is_willing(node, group, successor).await {
            let _ = group.raft.trigger().transfer_leader(successor).await;
            return timeout(ASK_TIMEOUT, group.leadership().wait_for(Option::is_none))
                .await
                .is_ok();
        }
    }
    false
}

async fn is_willing(node: &Node, group: &Group, peer: NodeId) -> bool {
    let Some(session) = node.peers.session_now(peer, Lane::Raft) else { return false };
    matches!(
        timeout(ASK_TIMEOUT, session.ask(Kind::Willing, group.id, Bytes::new())).await,
        Ok(Ok(true))
    )
}

pub async fn hand_over(node: &Node) {
    node.retiring.send_replace(true);
    let handed_over = node.groups.iter().map(async |group| {
        group.raft.runtime_config().elect(false);
        if group.term().is_some() && !group.roster().successors(node.id).is_empty() {
            let _ = group
                .leader
                .subscribe()
                .wait_for(|leader| leader.is_some_and(|leader| leader.node != node.id))
                .await;
        }
    });
    let _ = timeout(HAND_OVER_TIMEOUT, futures::future::join_all(handed_over)).await;
}

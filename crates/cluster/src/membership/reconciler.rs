//! Each group's leader moves the group's members, and then its own leadership, toward the plan.

use std::time::Duration;

use bytes::Bytes;
use hubbub_proto::Kind;
use openraft::{ChangeMembers, EmptyNode};
use tokio::time::{sleep, timeout};

use super::{Roster, roster::Step};
use crate::{Group, GroupId, NodeId, codec::encode, net::Lane, node::Node};

const BUSY_POLL: Duration = Duration::from_millis(25);
/// How soon a returning node gets its leaderships back.
const IDLE_POLL: Duration = Duration::from_secs(1);
const ASK_TIMEOUT: Duration = Duration::from_millis(500);
/// Several rounds of gossip.
const UNCALLED_MAX: Duration = Duration::from_secs(3);
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn run(node: &Node, group: &Group) {
    let (mut leadership, mut changes) = (group.leadership(), node.topology.subscribe());
    let (mut retiring, mut is_full) =
        (node.host.retiring.subscribe(), node.host.disk.is_full().clone());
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
            Ok(()) = is_full.changed() => BUSY_POLL,
        };
    }
}

/// Tells the nodes without a replica of a new leader, sooner than gossip would.
pub async fn announce(node: &Node, group: &Group) {
    let mut leadership = group.leadership();
    while leadership.changed().await.is_ok() {
        let Some(term) = *leadership.borrow_and_update() else { continue };
        for &peer in node.topology().nodes.keys().filter(|&&id| id != node.id) {
            if let Some(session) = node.peers.session_now(peer, Lane::Raft) {
                session.tell(Kind::Leading, group.id, encode(&term));
            }
        }
    }
}

/// Deletes this node's copy of a shard once the plan and the shard's leader are both done with it.
pub async fn discard_moved(node: &Node) {
    loop {
        sleep(IDLE_POLL).await;
        for group in node.groups.iter().filter(|group| group.id != GroupId::CONTROL) {
            let has_moved = || {
                let topology = node.topology();
                topology.formed && !topology.voters(group.id).contains(&node.id)
            };
            if has_moved() && !group.replica().is_empty() {
                let asked =
                    node.ask_leader::<Roster>(group.id, Kind::Report, Bytes::new(), ASK_TIMEOUT);
                let is_outside = asked.await.is_ok_and(|roster| !roster.members.contains(&node.id));
                if is_outside && has_moved() && group.term().is_none() {
                    group.unwanted.notify_one();
                }
            }
        }
    }
}

/// Says whether it changed anything.
async fn change_members(node: &Node, group: &Group) -> bool {
    let next_change = |roster: Roster| {
        let topology = node.topology();
        let step = roster.next_step(&topology.voters(group.id), &topology.holders(group.id));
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
    if next_change(group.roster()).is_none() {
        return false;
    }
    let whole = node.whole_replicas(group).await;
    // An old copy of the plan could shrink the group back to what it once was.
    if node.read_control(ASK_TIMEOUT).await.is_err() {
        return false;
    }
    let Some(change) = next_change(group.roster().among(&whole)) else { return false };
    tracing::debug!(group = %group.id, ?change, "changing members");
    let changed = group.replica().raft.change_membership(change, true).await;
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
    // Raft is content with a leader that only calls out, but nobody could forward to it.
    let is_unreachable = node.last_called.lock().elapsed() > UNCALLED_MAX;
    let must_leave =
        is_unreachable || !node.host.wants_to_lead() || !roster.voters.contains(&node.id);
    for successor in roster.successors(preferred) {
        // A leader stops serving once it begins a transfer, so it asks first.
        if (must_leave || successor == preferred)
            && is_willing(node, group, successor).await == Some(true)
        {
            let _ = group.replica().raft.trigger().transfer_leader(successor).await;
            return timeout(ASK_TIMEOUT, group.leadership().wait_for(Option::is_none))
                .await
                .is_ok();
        }
    }
    false
}

/// Whether the peer would lead the group, if it answers.
pub async fn is_willing(node: &Node, group: &Group, peer: NodeId) -> Option<bool> {
    let session = node.peers.session_now(peer, Lane::Raft)?;
    timeout(ASK_TIMEOUT, session.ask(Kind::Willing, group.id, Bytes::new())).await.ok()?.ok()
}

pub async fn hand_over(node: &Node) {
    node.retire();
    let handed_over = node.groups.iter().map(async |group| {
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

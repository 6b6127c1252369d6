//! The two waits that make a rolling restart safe: a node that has started is not counted until it
//! has caught up, and one that is told to stop stays while the others need it.

use std::time::Duration;

use futures::future::join_all;

use crate::{
    Group, GroupId,
    membership::{Roster, reconciler::is_willing},
    node::Node,
};

/// Several elections.
const MAJORITY_TIMEOUT: Duration = Duration::from_secs(3);

impl Node {
    /// A group in which this node should vote, but does not yet or is behind.
    pub async fn group_behind(&self) -> Option<GroupId> {
        let (rosters, topology) = (self.rosters().await, self.topology());
        let is_level = |roster: &Roster| {
            !roster.is_joint && (&roster.voters & &roster.caught_up).contains(&self.id)
        };
        GroupId::all()
            .filter(|&group| topology.voters(group).contains(&self.id))
            .find(|group| !rosters[group.index()].as_ref().is_some_and(is_level))
    }

    /// A group that is not healthy for another reason than this node. `None` too if staying would
    /// not help: the majority is lost already, or the rest of it is stopping as well.
    pub async fn group_in_need(&self) -> Option<GroupId> {
        let (rosters, topology) = (self.rosters().await, self.topology());
        if !self.freshness.is_fresh() && self.catch_up(MAJORITY_TIMEOUT).await.is_err() {
            return None;
        }
        for (group, roster) in self.groups.iter().zip(rosters) {
            let Some(mut roster) = roster else { return Some(group.id) };
            roster.caught_up.insert(self.id);
            if !roster.is_whole(&topology.voters(group.id)) && self.has_company(group, roster).await
            {
                return Some(group.id);
            }
        }
        None
    }

    /// Whether another caught-up voter means to stay.
    async fn has_company(&self, group: &Group, roster: Roster) -> bool {
        let others = roster.voters.intersection(&roster.caught_up).filter(|&&id| id != self.id);
        // One that gives no answer may only be slow.
        let answers = join_all(others.map(|&id| is_willing(self, group, id))).await;
        answers.into_iter().any(|answer| answer != Some(false))
    }
}

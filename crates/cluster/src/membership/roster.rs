//! A group's actual members, and the next safe step from there toward the plan. Pure.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::NodeId;

type Nodes = BTreeSet<NodeId>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    pub reporter: NodeId,
    /// Voters and learners.
    pub members: Nodes,
    pub voters: Nodes,
    /// A change of voters is half done, and `voters` is where it leads.
    pub is_joint: bool,
    pub caught_up: Nodes,
    /// How many of the leader's entries each member lacks, if any.
    pub lag: BTreeMap<NodeId, u64>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    AddLearners(Nodes),
    /// Those who lose their vote stay on as learners.
    SetVoters(Nodes),
    RemoveLearners(Nodes),
    /// A replica has to catch up first.
    Wait,
    Done,
}

impl Roster {
    /// Only these count as caught up.
    pub fn among(self, whole: &Nodes) -> Self {
        Self { caught_up: &self.caught_up & whole, ..self }
    }

    /// Whether the voters are the planned ones, and all caught up.
    pub fn is_whole(&self, planned: &Nodes) -> bool {
        !self.is_joint && self.voters == *planned && self.voters.is_subset(&self.caught_up)
    }

    pub fn next_step(&self, voters: &Nodes, holders: &Nodes) -> Step {
        let missing = holders - &self.members;
        // A leader leaves by handing over. Its successor removes it.
        let extra: Nodes =
            (&self.members - holders).into_iter().filter(|&id| id != self.reporter).collect();
        if self.is_joint {
            Step::SetVoters(self.voters.clone())
        } else if !missing.is_empty() {
            Step::AddLearners(missing)
        } else if self.voters != *voters {
            let keeps_majority = (voters & &self.caught_up).len() * 2 > voters.len();
            let is_safe = keeps_majority && (voters - &self.voters).is_subset(&self.caught_up);
            if is_safe { Step::SetVoters(voters.clone()) } else { Step::Wait }
        } else if !extra.is_empty() {
            Step::RemoveLearners(extra)
        } else {
            Step::Done
        }
    }

    /// Who could take over from the reporter now, `preferred` first.
    pub fn successors(&self, preferred: NodeId) -> Vec<NodeId> {
        let mut able: Vec<_> = (&self.voters & &self.caught_up)
            .into_iter()
            .filter(|&id| id != self.reporter)
            .collect();
        able.sort_by_key(|&id| id != preferred);
        able
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roster(members: &[NodeId], voters: &[NodeId], caught_up: &[NodeId]) -> Roster {
        let set = |ids: &[NodeId]| ids.iter().copied().collect();
        Roster {
            reporter: 1,
            members: set(members),
            voters: set(voters),
            is_joint: false,
            caught_up: set(caught_up),
            lag: BTreeMap::new(),
        }
    }

    #[test]
    fn a_replica_is_replaced_only_by_one_that_has_caught_up() {
        let step = |roster: Roster| roster.next_step(&[1, 2, 4].into(), &[1, 2, 4].into());
        assert_eq!(step(roster(&[1, 2, 3], &[1, 2, 3], &[1, 2])), Step::AddLearners([4].into()));
        assert_eq!(step(roster(&[1, 2, 3, 4], &[1, 2, 3], &[1, 2])), Step::Wait);
        assert_eq!(
            step(roster(&[1, 2, 3, 4], &[1, 2, 3], &[1, 2, 4])),
            Step::SetVoters([1, 2, 4].into())
        );
        assert_eq!(
            step(roster(&[1, 2, 3, 4], &[1, 2, 4], &[1, 2, 4])),
            Step::RemoveLearners([3].into())
        );
        assert_eq!(step(roster(&[1, 2, 4], &[1, 2, 4], &[1])), Step::Done);
    }

    #[test]
    fn no_step_leads_to_voters_without_a_working_majority() {
        assert_eq!(
            roster(&[1, 2, 3], &[1, 2, 3], &[1, 3]).next_step(&[1, 2].into(), &[1, 2].into()),
            Step::Wait
        );
    }
}

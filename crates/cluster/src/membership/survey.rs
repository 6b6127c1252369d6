//! One round of saying Hello: to the seeds, to known nodes, and to the nodes that those report.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    ops::RangeInclusive,
    time::Duration,
};

use futures::future::join_all;
use hubbub_proto::{Contact, Greeting, PROTOCOL, PROTOCOL_MIN};
use tokio::time::timeout;

use crate::{NodeId, net::Transport, node::Node};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Survey {
    /// From this node's cluster or from none. While this node is in none, from any.
    pub answers: BTreeMap<NodeId, Greeting>,
    /// What is wrong with the seeds, in words for an operator.
    pub problems: Vec<String>,
}

impl Node {
    pub fn greeting(&self) -> Greeting {
        let directory = self.directory();
        Greeting {
            protocol: PROTOCOL,
            protocol_min: PROTOCOL_MIN,
            node: Some(directory.own_contact()),
            cluster_id: directory.cluster_id.get().copied(),
            bootstrap_size: self.bootstrap_size.map(|size| u32::try_from(size).unwrap_or(u32::MAX)),
            seed_ids: self.seed_ids.lock().iter().copied().collect(),
            peers: directory.contacts(),
        }
    }

    /// Notes where the sender is, unless this node cannot work with it.
    pub fn meet(
        &self,
        protocols: RangeInclusive<u32>,
        cluster_id: Option<u64>,
        sender: Option<&Contact>,
    ) -> Result<NodeId, String> {
        check_protocols(PROTOCOL_MIN..=PROTOCOL, protocols)?;
        if cluster_id
            .zip(self.directory().cluster_id.get())
            .is_some_and(|(theirs, ours)| theirs != *ours)
        {
            return Err("belongs to another cluster".into());
        }
        let sender = sender.ok_or("does not say who it is")?;
        self.directory().learn(sender.clone());
        Ok(sender.id)
    }

    async fn hello(
        &self,
        transport: &dyn Transport,
        address: &str,
    ) -> Result<(NodeId, Greeting), String> {
        let answer = timeout(ANSWER_TIMEOUT, transport.hello(address, self.greeting())).await;
        let answer = answer.map_err(|_| "does not answer")??;
        Ok((
            self.meet(
                answer.protocol_min..=answer.protocol,
                answer.cluster_id,
                answer.node.as_ref(),
            )?,
            answer,
        ))
    }

    /// A seed has answered when all of its IPv4 addresses have, or all of its IPv6 ones, since a
    /// name such as `localhost` has both and a node listens on one.
    async fn ask_seed(
        &self,
        transport: &dyn Transport,
        seed: &str,
    ) -> (Vec<(NodeId, Greeting)>, Option<String>) {
        let resolved = timeout(ANSWER_TIMEOUT, transport.resolve(seed)).await;
        let addresses = match resolved.unwrap_or_else(|_| Err("does not resolve in time".into())) {
            Ok(addresses) => addresses,
            Err(problem) => return (Vec::new(), Some(problem)),
        };
        if let Some(own) = addresses.iter().find_map(|&address| transport.address_toward(address)) {
            let _ = self.directory().own_address.set(own.to_string());
        }
        let ask = async |address: SocketAddr| {
            (address, self.hello(transport, &address.to_string()).await)
        };
        let results = join_all(addresses.into_iter().map(ask)).await;
        let family =
            |is_ipv4| results.iter().filter(move |(address, _)| address.is_ipv4() == is_ipv4);
        let is_complete = |is_ipv4| {
            family(is_ipv4).count() > 0 && family(is_ipv4).all(|(_, result)| result.is_ok())
        };
        let problems: BTreeSet<&str> =
            results.iter().filter_map(|(_, result)| result.as_ref().err()).map(|p| &**p).collect();
        let problem = (!is_complete(true) && !is_complete(false))
            .then(|| Vec::from_iter(problems).join(", or "));
        (results.into_iter().filter_map(|(_, result)| result.ok()).collect(), problem)
    }

    pub(super) async fn survey(&self, transport: &dyn Transport) -> Survey {
        let mut survey = Survey::default();
        let seeds = join_all(self.seeds.iter().map(|seed| self.ask_seed(transport, seed))).await;
        for (seed, (answers, problem)) in self.seeds.iter().zip(seeds) {
            survey.answers.extend(answers);
            survey.problems.extend(problem.map(|problem| format!("seed {seed} {problem}")));
        }
        let all_answered = survey.problems.is_empty();
        *self.seed_ids.lock() = survey.answers.keys().copied().filter(|_| all_answered).collect();

        let mut asked = BTreeSet::new();
        loop {
            let reported = survey.answers.values().flat_map(|answer| answer.peers.iter().cloned());
            let addresses: Vec<String> = reported
                .chain(self.directory().contacts())
                .filter(|contact| {
                    contact.id != self.id && !survey.answers.contains_key(&contact.id)
                })
                .filter_map(|contact| {
                    asked.insert(contact.address.clone()).then_some(contact.address)
                })
                .collect();
            if addresses.is_empty() {
                return survey;
            }
            let results =
                join_all(addresses.iter().map(|address| self.hello(transport, address))).await;
            survey.answers.extend(results.into_iter().flatten());
        }
    }
}

/// Both sides reach the same verdict, and either may get to show it, so it names both versions.
fn check_protocols(own: RangeInclusive<u32>, other: RangeInclusive<u32>) -> Result<(), String> {
    if own.start() <= other.end() && other.start() <= own.end() {
        return Ok(());
    }
    let (older, newer) = (own.end().min(other.end()), own.end().max(other.end()));
    Err(format!(
        "runs an incompatible hubbub (protocols {older} and {newer}); upgrade one release at a time"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_work_together_only_if_their_protocols_overlap() {
        for (old, new, works) in [(1..=1, 1..=2, true), (1..=2, 2..=3, true), (1..=1, 2..=3, false)]
        {
            assert_eq!(check_protocols(old.clone(), new.clone()).is_ok(), works);
            assert_eq!(check_protocols(new, old).is_ok(), works);
        }
    }
}

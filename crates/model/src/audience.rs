//! Who may read a row. An empty audience means the whole project.

use crate::AgentId;

/// Whether a caller who reads as any of `reader` may see a row. A persona reads as itself, a human
/// as itself and all of its account's personas, and a bare account as nobody.
pub fn may_read(audience: &[AgentId], reader: &[AgentId]) -> bool {
    audience.is_empty() || audience.iter().any(|agent| reader.contains(agent))
}

/// The stored audience of a row that names `addressees` and answers a row with the audience
/// `inherited`. A reply may only narrow: each addressee must be the sender or pass [`may_read`].
pub fn of_new_row(sender: AgentId, addressees: &[AgentId], inherited: &[AgentId]) -> Vec<AgentId> {
    let mut audience = if addressees.is_empty() { inherited } else { addressees }.to_vec();
    if !audience.is_empty() {
        audience.push(sender);
        audience.sort_unstable();
        audience.dedup();
    }
    audience
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn agents() -> impl Strategy<Value = Vec<AgentId>> {
        prop::collection::vec((0..5u64).prop_map(AgentId), 0..4)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_reply_reaches_its_addressees_and_no_new_reader(
            sender in (0..5u64).prop_map(AgentId),
            addressees in agents(),
            inherited in agents(),
        ) {
            let insider = |agent: AgentId| agent == sender || may_read(&inherited, &[agent]);
            let addressees: Vec<_> =
                addressees.into_iter().filter(|agent| insider(*agent)).collect();
            let audience = of_new_row(sender, &addressees, &inherited);
            for agent in (0..6).map(AgentId) {
                let named = addressees.is_empty() || addressees.contains(&agent);
                let meant = agent == sender || (named && insider(agent));
                prop_assert_eq!(may_read(&audience, &[agent]), meant);
            }
        }
    }
}

//! Who is in the cluster, and who holds what.
//!
//! One node founds a cluster of one (`founding`), and every other node joins it by the same path
//! (`discovery`). The control leader records members in the [`Topology`] with a plan for their
//! replicas (`planner`, `placement`). Each group's leader moves its group toward that plan
//! (`reconciler`, `roster`). Addresses and liveness travel by `gossip`. An operator takes nodes
//! out through `shrinking`.

pub mod discovery;
mod founding;
pub mod gossip;
mod placement;
pub mod planner;
pub mod reconciler;
mod roster;
pub mod shrinking;
mod survey;
mod topology;

pub use self::{
    roster::Roster,
    topology::{Member, Standing, Topology},
};

/// The same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7802);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

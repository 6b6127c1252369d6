//! Replicated state machines for hubbub: one control group and [`SHARDS`] shard groups.
//!
//! The crate knows nothing of messages. The application supplies a [`Machine`] per group and one
//! [`Handler`]. [`Cluster::call_leader`] takes a request to the handler on a group's leader, which
//! writes through [`Group::submit`] and reads behind [`Group::read_barrier`].
//!
//! | Module | Job |
//! | --- | --- |
//! | `wal` | The Raft log of every group, with one sync for all. |
//! | `raft` | One openraft instance per group: batching, applying, replication, snapshots. |
//! | `net` | Streams of requests between nodes, over mutual TLS. |
//! | `membership` | Founding, joining, gossip, and where replicas and leaders go. |
//! | `data_dir` | The node's folder: its identity, setting damaged files aside, restoring. |
//! | `node` | Starts and stops the above. |
//!
//! The disk and the network sit behind `wal::Disk` and `net::Transport`, and all time is tokio's,
//! so that `simulation` can run the rest unchanged.

#![cfg_attr(not(test), forbid(unsafe_code))]

mod backup;
mod blocking;
mod cluster;
mod codec;
mod data_dir;
mod direct;
mod dispatch;
mod error;
mod freshness;
mod healing;
mod machine;
mod membership;
mod net;
mod node;
mod options;
mod raft;
mod restart;
mod routing;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod simulation;
mod status;
#[cfg(feature = "testing")]
pub mod testing;
mod vitals;
mod wal;

use std::fmt;

pub use cluster::Cluster;
pub use data_dir::DataDir;
pub use direct::Whereabouts;
pub use dispatch::Handler;
pub use error::{CallError, ChangeError, Refusal, StartError};
pub use machine::{Machine, Mark, StagedSnapshot};
pub use membership::Standing;
pub use net::Secret;
pub use options::{DEFAULT_PORT, Options, Peering};
pub use raft::Group;
pub use routing::CallOptions;
pub use status::{GroupStatus, NodeStatus, Status};
pub use vitals::{GroupVitals, Replication, Vitals};

/// How many shard groups a cluster has.
pub const SHARDS: u16 = 8;

/// The control group, or a shard from 1 to [`SHARDS`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct GroupId(pub u16);

impl GroupId {
    pub const CONTROL: Self = Self(0);

    /// The control group, then every shard.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..=SHARDS).map(Self)
    }

    pub fn shards() -> impl Iterator<Item = Self> + Clone {
        (1..=SHARDS).map(Self)
    }

    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::CONTROL { f.write_str("control") } else { write!(f, "shard-{}", self.0) }
    }
}

/// Random, and kept in the data folder: a node whose disk is wiped comes back as a stranger.
pub type NodeId = u64;

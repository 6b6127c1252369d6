//! One openraft instance per group, fitted to the WAL, the machine and the peers.
//!
//! An entry holds every command that was waiting when it was made. Membership holds ids alone, so
//! a node's address can change without a Raft write.

mod apply;
mod group;
mod network;
mod proposer;
mod replica;
mod snapshot;

use std::{fmt, sync::Arc};

use bytes::Bytes;
use openraft::{EmptyNode, EntryPayload, type_config::alias};
use serde::{Deserialize, Serialize};

pub use self::{
    apply::{Applied, Applier},
    group::{Group, Leader},
    replica::{HEARTBEAT_INTERVAL, Host, Replica},
    snapshot::SnapshotReader,
};
use crate::membership::Topology;

openraft::declare_raft_types!(pub Types: D = Proposal, R = Vec<Bytes>, Node = EmptyNode);

pub type Raft = openraft::Raft<Types, Applier>;
pub type Entry = alias::EntryOf<Types>;
pub type LogId = alias::LogIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;

#[derive(Clone, Serialize, Deserialize)]
pub enum Proposal {
    Commands(Arc<[Bytes]>),
    /// Takes effect only if its version is the next one.
    Topology(Arc<Topology>),
}

/// Leaves out the commands, which hold users' text.
impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Commands(commands) => write!(f, "{} commands", commands.len()),
            Self::Topology(topology) => write!(f, "topology {}", topology.version),
        }
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn commands(entry: &Entry) -> &[Bytes] {
    match &entry.payload {
        EntryPayload::Normal(Proposal::Commands(commands)) => commands,
        _ => &[],
    }
}

/// About what an entry takes in memory.
pub fn size_bytes(entry: &Entry) -> usize {
    size_of::<Entry>()
        + commands(entry).iter().map(|command| size_of::<Bytes>() + command.len()).sum::<usize>()
}

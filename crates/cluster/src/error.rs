//! Errors, named by what the caller may conclude from them.

use std::{io, net::SocketAddr, path::PathBuf};

/// Why a group's leader did not carry out a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("this node is not the leader; nothing was written")]
    NotLeader,
    #[error("a queue is full; nothing was written")]
    Busy,
    #[error("the disk is full; nothing was written")]
    DiskFull,
    #[error("the leader changed; the write may have happened")]
    Unknown,
}

/// Why a call got no answer from a group's leader.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// Certainly not written.
    #[error("{0}")]
    Unavailable(String),
    /// May have been written.
    #[error("{0}")]
    OutcomeUnknown(String),
}

/// Why a node was not drained, resumed or removed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChangeError {
    #[error("{0}")]
    UnknownNode(String),
    /// The step is not safe now.
    #[error("{0}")]
    Refused(String),
    /// The step is recorded, and goes on.
    #[error("replicas are still moving")]
    Unfinished,
    #[error(transparent)]
    Call(#[from] CallError),
}

/// Why a node cannot start. Each message is complete, so none has a `source`.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("another hubbub process is using {0}; stop it, or choose another --data-dir")]
    Locked(PathBuf),
    #[error(
        "{path} has format {found}, but this hubbub reads only up to {known}; run a newer hubbub"
    )]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    #[error("cannot use {path}: {cause}")]
    Storage { path: PathBuf, cause: io::Error },
    #[error("cannot listen for other nodes on {address}: {cause}; choose another --cluster-listen")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error(
        "{0} belongs to a cluster of several nodes; start it with --seeds and HUBBUB_CLUSTER_SECRET"
    )]
    NeedsPeers(PathBuf),
    /// Drop the machines, and begin again from [`DataDir::open`](crate::DataDir::open).
    #[error("{path} is damaged: {reason}; at its next start this node rebuilds from the others")]
    Rebuild { path: PathBuf, reason: String },
    #[error(
        "{path} is damaged: {reason}; no majority of other nodes has the data, \
         so restore a backup into an empty folder"
    )]
    Damaged { path: PathBuf, reason: String },
    #[error("{0} is in use already; restore into an empty folder")]
    NotEmpty(PathBuf),
    #[error("{0}")]
    Options(String),
}

impl StartError {
    pub(crate) fn storage(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Storage { path: path.into(), cause }
    }
}

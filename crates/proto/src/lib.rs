//! The gRPC services between hubbub nodes, generated from `proto/`.

tonic::include_proto!("hubbub.peer.v1");

/// Raised when nodes of this version can no longer work with those of the one before.
pub const PROTOCOL: u32 = 1;

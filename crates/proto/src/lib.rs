//! The gRPC services between hubbub nodes, generated from `proto/`.

tonic::include_proto!("hubbub.peer.v1");

/// Raised with every change to what nodes say to each other.
pub const PROTOCOL: u32 = 1;
/// The oldest protocol that this version can work with.
pub const PROTOCOL_MIN: u32 = 1;

//! The gRPC services between hubbub nodes.

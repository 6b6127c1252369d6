//! Raft groups, their log, gossip and the transport between hubbub nodes.

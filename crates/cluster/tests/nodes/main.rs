//! Whole nodes in one process, with the real WAL and real connections on loopback.

#![allow(clippy::unwrap_used)]

mod failover;
mod forming;
mod healing;
mod lifecycle;
mod membership;
mod site;

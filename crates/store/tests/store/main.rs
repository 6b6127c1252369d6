//! Seeded runs of a shard against a naive model, through everything that can happen to its files.

#![allow(clippy::unwrap_used, reason = "a helper that panics fails its test, which is its job")]

mod damage;
mod delivery;
mod fixture;
mod packing;
mod repeats;

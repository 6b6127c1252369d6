//! hubbub's promises, tested from outside: real processes, driven as users and harnesses drive them.
//! One binary holds every topic, because linking is the slow part of a test run.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a helper that panics fails its test, which is its job")]

mod accounts;
mod backup;
mod catalog;
mod catalog_cli;
mod cli;
mod cluster;
mod delivery;
mod erasing;
mod events;
mod failover;
mod faults;
mod files;
mod healing;
mod hooks;
mod identity;
mod install;
mod limits;
mod logs;
mod mcp;
mod membership;
mod memory;
mod metrics;
mod node;
mod overload;
mod people;
mod personas;
mod recall;
mod reservations;
mod resources;
mod rest;
mod restart;
mod search;
mod secrecy;
mod stdio;
mod support;
mod tasks;
mod terminal;
mod threads;
mod tls;
mod traces;

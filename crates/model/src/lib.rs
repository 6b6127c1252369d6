//! hubbub's vocabulary and rules: names, rows, audiences, cursors, limits, errors, and the
//! arguments and result of every operation. Nothing here does I/O, reads a clock or awaits.

pub mod arguments;
pub mod audience;
pub mod catalog;
mod connection;
mod cursor;
mod error;
pub mod file;
pub mod glob;
mod handle;
mod ids;
mod limits;
pub mod memory;
mod name;
pub mod ops;
mod page;
mod prompt;
mod request_id;
mod row;
pub mod schema;
mod scope;
mod seat;
pub mod suggest;
pub mod task;
pub mod thread;
mod time;
mod trace;
pub mod traffic;

pub use connection::{Connection, PROCESS_HEADER, ProcessId};
pub use cursor::{CursorKind, CursorSeal, Position};
pub use error::{Code, Error, Result};
pub use handle::{AgentRef, Handle};
pub use ids::{AccountId, AgentId, ProjectId, RoomId, TokenId};
pub use limits::Limits;
pub use name::Name;
pub use page::{EncodedRows, PageBuilder, PageSize, fitting_bytes, json_bytes};
pub use prompt::join_prompt;
pub use request_id::{REQUEST_HEADER, RequestId, RequestIds};
pub use row::Row;
pub use scope::{Scope, Scopes};
pub use seat::{SEAT_HEADER, Seat};
pub use time::{Moment, parse_age};
pub use trace::{TRACEPARENT, TraceContext};

/// Property tests draw from a fixed seed, so that a failure is the same on every machine.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7801),
        failure_persistence: None,
        ..Default::default()
    }
}

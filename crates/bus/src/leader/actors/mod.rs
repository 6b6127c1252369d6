//! A room's actor admits its sends and wakes its members' cursors. An agent's cursor actor parks
//! its pulls and commits its progress. One supervisor per node watches them all.
//!
//! Actors hold nothing that the store cannot give back, so any of them may stop at any moment.

mod children;
mod cursor;
mod room;
mod supervisor;

pub use self::children::{Child, Children};
pub use self::cursor::{COMMIT_DELAY, Cursor, Pull};
pub use self::room::{Room, Submission};
pub use self::supervisor::{Supervisor, Sweep};

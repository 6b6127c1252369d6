//! What runs beside a coding agent: the stdio front end, and what it knows of the place where the
//! agent works.

mod repository;
pub mod stdio;
mod workplace;

pub use workplace::{Workplace, git};

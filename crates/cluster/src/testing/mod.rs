//! What tests need: checks for a [`Machine`](crate::Machine), and a toy application.

mod suite;
mod toy;

pub use self::{
    suite::storage_suite,
    toy::{Toy, ToyNode},
};

//! Sentence embeddings on the CPU, from a BERT model in the layout of sentence-transformers.
//!
//! All of it blocks, and runs on the caller's thread alone. It is a crate of its own so that a
//! debug build can optimize it.

mod bert;
mod matrix;
mod model;
pub mod packed;
mod weights;

pub use self::model::{Fingerprint, Model, OPTIONAL_FILES, REQUIRED_FILES};

fn unusable(why: impl std::fmt::Display) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, why.to_string())
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7801);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

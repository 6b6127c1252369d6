//! What runs beside a coding agent. `install` gives a harness the `stdio` front end and the hooks.
//! A `hook` brings rows into an agent that a person started, and a `bridge` starts one itself.

pub mod access;
mod attendance;
pub mod bridge;
mod frame;
pub mod hook;
pub mod install;
mod kind;
pub mod local_node;
mod record;
mod repository;
pub mod stdio;
mod streak;
mod workplace;

use std::path::Path;

use hubbub_model::{Error, Result};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

pub use self::kind::Harness;
pub use self::workplace::{Workplace, git};

/// The name of hubbub's server in a harness, and so the prefix of its tools there.
const SERVER_NAME: &str = "hubbub";

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Error::unavailable(format!("Using a local file failed: {error}.")))?
}

/// Turns a failure into an error that names the file or program.
fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl Fn(std::io::Error) -> Error + 'a {
    move |error| Error::invalid_argument(format!("Cannot {verb} {}: {error}.", path.display()))
}

/// A digest that is fit for a file's name, and tells nothing of a secret.
fn fingerprint(text: impl AsRef<[u8]>) -> String {
    data_encoding::HEXLOWER.encode(&<sha2::Sha256 as sha2::Digest>::digest(text)[..16])
}

fn own_program() -> Result<std::path::PathBuf> {
    std::env::current_exe().map_err(cannot("find", Path::new("the hubbub program")))
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7801);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

type Lines<T> = FramedRead<T, AnyDelimiterCodec>;

/// The messages that a harness writes, one a line.
fn lines<T: tokio::io::AsyncRead>(stream: T) -> Lines<T> {
    const LINE_BYTES_MAX: usize = 64 << 20;
    FramedRead::new(
        stream,
        AnyDelimiterCodec::new_with_max_length(b"\n".into(), vec![], LINE_BYTES_MAX),
    )
}

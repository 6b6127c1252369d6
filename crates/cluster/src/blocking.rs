//! Work that waits for the disk, kept off the async runtime.
//!
//! A simulation has it done in place, since threads would keep a run from repeating exactly.

use std::io::{self, Read};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use tokio_util::io::{StreamReader, SyncIoBridge};

#[cfg(test)]
thread_local!(pub static IN_PLACE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

pub async fn run<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    #[cfg(test)]
    if IN_PLACE.get() {
        return work();
    }
    tokio::task::spawn_blocking(work).await?
}

/// A reader for use inside [`run`].
pub async fn reader(
    chunks: impl Stream<Item = Bytes> + Send + Unpin + 'static,
) -> Box<dyn Read + Send> {
    #[cfg(test)]
    if IN_PLACE.get() {
        return Box::new(io::Cursor::new(chunks.collect::<Vec<_>>().await.concat()));
    }
    Box::new(SyncIoBridge::new(StreamReader::new(chunks.map(io::Result::Ok))))
}

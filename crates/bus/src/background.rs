//! Long work that has to give way to calls.

use std::io;

use tokio::sync::oneshot;

/// Runs `work` on a thread of low priority. The threads that it starts inherit that.
pub async fn run<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (done, outcome) = oneshot::channel();
    std::thread::Builder::new().name("background".into()).spawn(move || {
        // Elsewhere this would lower the whole process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(12);
        let _ = done.send(work());
    })?;
    outcome.await.map_err(|_| io::Error::other("background work panicked"))?
}

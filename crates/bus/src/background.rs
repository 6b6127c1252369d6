//! Long work that has to give way to calls. Threads that it starts inherit its priority.

use std::{io, thread};

use tokio::sync::oneshot;

/// Runs `work` on a thread of low priority.
pub async fn run<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (done, outcome) = oneshot::channel();
    thread::Builder::new().name("background".into()).spawn(move || {
        lower(Priority::Low);
        let _ = done.send(work());
    })?;
    outcome.await.map_err(|_| panicked())?
}

/// Runs `work` on what others leave of the processors, and blocks until it is done. That may be
/// very little, so it must take no lock that a call needs.
pub fn when_idle<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let idle = thread::Builder::new().name("idle".into()).spawn_scoped(scope, || {
            lower(Priority::Idle);
            work()
        });
        idle?.join().map_err(|_| panicked())?
    })
}

fn panicked() -> io::Error {
    io::Error::other("background work panicked")
}

enum Priority {
    /// It gets a small share, and keeps its core until its slice ends.
    Low,
    /// It leaves its core the moment that another thread wants it.
    Idle,
}

#[cfg(target_os = "linux")]
fn lower(priority: Priority) {
    use thread_priority::{
        NormalThreadSchedulePolicy as Policy, ThreadPriority, ThreadSchedulePolicy,
    };
    /// On a scale up to 99. It makes a niceness of 11.
    const LOW: u8 = 20;
    let (policy, level) = match (priority, LOW.try_into()) {
        (Priority::Low, Ok(low)) => (Policy::Other, ThreadPriority::Crossplatform(low)),
        _ => (Policy::Idle, ThreadPriority::Min),
    };
    let (thread, policy) =
        (thread_priority::thread_native_id(), ThreadSchedulePolicy::Normal(policy));
    let _ = thread_priority::set_thread_priority_and_policy(thread, level, policy);
}

#[cfg(not(target_os = "linux"))]
fn lower(_: Priority) {}

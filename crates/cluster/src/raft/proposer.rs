//! Group commit with no timer: while one entry is on its way, the commands for the next gather.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use openraft::errors::{ClientWriteError, RaftError};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::{Proposal, Raft};
use crate::Refusal;

const QUEUE_COMMANDS_MAX: usize = 16_384;
const QUEUE_BYTES_MAX: usize = 32 << 20;
const ENTRY_COMMANDS_MAX: usize = 1024;
/// A single command may be larger.
const ENTRY_BYTES_MAX: usize = 512 << 10;
/// An entry that takes this long has probably lost its majority.
const STUCK_AFTER: Duration = Duration::from_secs(1);

type Done = Box<dyn FnOnce(Result<Bytes, Refusal>) + Send>;

#[derive(Default)]
pub struct Proposer {
    queue: Mutex<Queue>,
    submitted: Notify,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(Bytes, Done)>,
    bytes: usize,
    is_closed: bool,
}

/// The callers of an entry in flight. If it is dropped unanswered, its fate is unknown.
struct InFlight(Vec<Done>);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|done| done(Err(Refusal::Unknown)));
    }
}

impl Proposer {
    pub fn submit(&self, command: Bytes, done: Done) {
        let mut queue = self.queue.lock();
        let refusal = if queue.is_closed {
            Refusal::NotLeader
        } else if queue.waiting.len() >= QUEUE_COMMANDS_MAX
            || queue.bytes + command.len() > QUEUE_BYTES_MAX
        {
            Refusal::Busy
        } else {
            queue.bytes += command.len();
            queue.waiting.push_back((command, done));
            if queue.waiting.len() == 1 {
                drop(queue);
                self.submitted.notify_one();
            }
            return;
        };
        drop(queue);
        done(Err(refusal));
    }

    pub fn queued(&self) -> usize {
        self.queue.lock().waiting.len()
    }

    pub fn close(&self) {
        self.queue.lock().is_closed = true;
        self.refuse_waiting();
    }

    fn refuse_waiting(&self) {
        let waiting = {
            let mut queue = self.queue.lock();
            queue.bytes = 0;
            std::mem::take(&mut queue.waiting)
        };
        waiting.into_iter().for_each(|(_, done)| done(Err(Refusal::NotLeader)));
    }

    /// Behind a stuck entry a command's fate would be unknown too. Refused, it is certain.
    async fn refuse_once_stuck<T>(&self) -> T {
        tokio::time::sleep(STUCK_AFTER).await;
        loop {
            self.refuse_waiting();
            self.submitted.notified().await;
        }
    }

    pub async fn run(&self, raft: &Raft, mut leadership: watch::Receiver<Option<u64>>) {
        loop {
            while let Some((commands, mut callers)) = self.next_entry() {
                leadership.mark_unchanged();
                let written = tokio::select! {
                    biased;
                    written = write(raft, Proposal::Commands(commands.into())) => written,
                    _ = leadership.changed() => Err(Refusal::Unknown),
                    never = self.refuse_once_stuck() => never,
                };
                let callers = callers.0.drain(..);
                match written {
                    Ok(outcomes) => {
                        callers.zip(outcomes).for_each(|(done, outcome)| done(Ok(outcome)))
                    }
                    Err(refusal) => callers.for_each(|done| done(Err(refusal))),
                }
            }
            self.submitted.notified().await;
            // Tasks that are ready to run get their commands into this entry too.
            tokio::task::yield_now().await;
        }
    }

    fn next_entry(&self) -> Option<(Vec<Bytes>, InFlight)> {
        let mut queue = self.queue.lock();
        let (mut count, mut bytes) = (0, 0);
        for (command, _) in queue.waiting.iter().take(ENTRY_COMMANDS_MAX) {
            if count > 0 && bytes + command.len() > ENTRY_BYTES_MAX {
                break;
            }
            count += 1;
            bytes += command.len();
        }
        queue.bytes -= bytes;
        let (commands, callers) = queue.waiting.drain(..count).unzip();
        (count > 0).then(|| (commands, InFlight(callers)))
    }
}

pub async fn write(raft: &Raft, proposal: Proposal) -> Result<Vec<Bytes>, Refusal> {
    match raft.client_write(proposal).await {
        Ok(response) => Ok(response.data),
        Err(RaftError::APIError(ClientWriteError::ForwardToLeader(_))) => Err(Refusal::NotLeader),
        Err(_) => Err(Refusal::Unknown),
    }
}

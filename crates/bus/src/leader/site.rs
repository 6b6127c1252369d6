//! One project on its shard's leader.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hubbub_cluster::{Group, GroupId, Refusal};
use hubbub_model::{AgentId, Error, RoomId};
use hubbub_store::shard::{Action, Command, Notice, Progress, Project, ProjectRef};
use hubbub_store::{Reach, ReadError, Replica, Shard};
use parking_lot::Mutex;
use ractor::ActorCell;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::actors::{Child, Children, Cursor, Room};
use super::presence::Presences;
use super::rate::SendRates;
use super::{Leader, Served};
use crate::node::Node;
use crate::now;
use crate::request::{Once, seal_repeatable};

/// What one project may have in mailboxes and on its way into the log. It is a quarter of a shard's
/// queue, so a flood leaves room for the shard's other projects.
const ADMITTED_BYTES_MAX: usize = 8 << 20;
/// What a request counts for, besides its body.
const REQUEST_BYTES: usize = 2 << 10;
const DISK_READS_MAX: usize = 4;
const LAST_SEEN_INTERVAL: Duration = Duration::from_secs(60);

pub struct Site {
    pub node: Arc<Node>,
    pub group_id: GroupId,
    pub project: ProjectRef,
    pub presence: Presences,
    pub send_rates: Mutex<SendRates>,
    /// Changes with every new row, for reads of history that wait.
    pub new_rows: watch::Sender<()>,
    pub closed: CancellationToken,
    pub supervisor: ActorCell,
    rooms: Children<Room>,
    cursors: Children<Cursor>,
    admission: Arc<Semaphore>,
    disk_reads: Arc<Semaphore>,
}

impl Site {
    pub fn new(leader: &Leader, group_id: GroupId, project: ProjectRef) -> Self {
        Self {
            node: leader.node.clone(),
            group_id,
            project,
            presence: Presences::default(),
            send_rates: Mutex::new(SendRates::new(leader.node.limits.send_rate)),
            new_rows: watch::Sender::default(),
            closed: CancellationToken::new(),
            supervisor: leader.supervisor.get_cell(),
            rooms: Children::default(),
            cursors: Children::default(),
            admission: Arc::new(Semaphore::new(ADMITTED_BYTES_MAX)),
            disk_reads: Arc::new(Semaphore::new(DISK_READS_MAX)),
        }
    }

    pub fn group(&self) -> &Group {
        self.node.cluster.group(self.group_id)
    }

    pub fn room(self: &Arc<Self>, id: RoomId) -> Result<Arc<Child<Room>>, Refusal> {
        self.rooms.get_or_start(self, id)
    }

    pub fn cursor(self: &Arc<Self>, id: AgentId) -> Result<Arc<Child<Cursor>>, Refusal> {
        self.cursors.get_or_start(self, id)
    }

    /// ractor's mailboxes have no bound, so each message carries one of these.
    pub fn admit(&self, body_bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        let bytes = (body_bytes + REQUEST_BYTES).min(ADMITTED_BYTES_MAX);
        self.admission.clone().try_acquire_many_owned(bytes as u32).map_err(|_| Refusal::Busy)
    }

    /// Reads the project's records. `look` must not lock the shard again.
    pub fn look<T>(&self, look: impl FnOnce(&Project) -> T) -> T {
        self.node.replicas.shard(self.group_id).state().with_project(&self.project, look)
    }

    /// Reads rows from memory, or if they have left it, from sled on a thread that may block.
    pub async fn read_rows<T: Send + 'static>(
        &self,
        read: impl Fn(&Replica<Shard>, &ProjectRef, Reach) -> Result<T, ReadError> + Send + 'static,
    ) -> Served<T> {
        let replica = self.node.replicas.shard(self.group_id);
        let mut outcome = read(replica, &self.project, Reach::Memory);
        if let Err(ReadError::NeedsDisk) = outcome {
            let turn = self.disk_reads.clone().acquire_owned().await;
            let (replica, project) = (replica.clone(), self.project.clone());
            let reading = tokio::task::spawn_blocking(move || {
                // The read goes on even if its caller has left.
                let _turn = turn;
                read(&replica, &project, Reach::Disk)
            });
            outcome = reading.await.unwrap_or_else(|panic| Err(ReadError::Failed(panic.into())));
        }
        outcome.map_err(|error| match error {
            ReadError::Refused(error) => error.into(),
            failure => {
                tracing::error!(group = %self.group_id, ?failure, "cannot read rows");
                self.node.suspicion.notify_one();
                Error::unavailable("The leader cannot read its copy of these rows. Retry.").into()
            }
        })
    }

    pub fn command(&self, action: Action) -> Command {
        Command { project: self.project.clone(), action }
    }

    pub async fn propose(&self, once: Once, action: Action) -> Result<Bytes, Refusal> {
        let _admitted = self.admit(0)?;
        self.group().propose(once.seal::<Shard>(self.command(action))).await
    }

    /// Queues a command that is safe to repeat. It goes ahead even if nobody awaits the outcome.
    pub fn submit(&self, action: Action) -> oneshot::Receiver<Result<Bytes, Refusal>> {
        let (done, outcome) = oneshot::channel();
        let command = seal_repeatable(self.command(action));
        self.group().submit(command, Box::new(|it| drop(done.send(it))));
        outcome
    }

    /// The agent's progress as committed, and as known here.
    pub fn progress(&self, agent: AgentId) -> (Progress, Progress) {
        let committed = self.look(|project| project.progress(agent));
        (committed, committed.merge(self.presence.of(agent).progress))
    }

    pub fn commit_progress(&self, agent: AgentId) -> Option<impl Future + use<>> {
        let (committed, known) = self.progress(agent);
        (known != committed).then(|| self.submit(Action::Advance(agent, known)))
    }

    pub fn commit_all_progress(&self) -> Vec<impl Future + use<>> {
        self.presence.agents().into_iter().filter_map(|id| self.commit_progress(id)).collect()
    }

    pub fn announce(self: &Arc<Self>, notice: Notice) {
        if self.new_rows.receiver_count() > 0 {
            self.new_rows.send_replace(());
        }
        match notice {
            Notice::Room(_, room) if self.presence.has_listeners() => {
                _ = self.room(room).map(|room| room.nudge());
            }
            Notice::Room(..) => {}
            Notice::Agent(_, agent) => self.wake(agent),
        }
    }

    pub fn wake(self: &Arc<Self>, agent: AgentId) {
        self.presence.tell_watchers(agent);
        if self.presence.is_pulling(agent)
            && let Ok(cursor) = self.cursor(agent)
        {
            cursor.nudge();
        }
    }

    /// Commits presence that has fallen behind, and lets go of all that is idle.
    pub fn sweep(&self) {
        for agent in self.presence.agents() {
            self.presence.refresh_if_waiting(agent, self);
            let (committed, known) = self.progress(agent);
            if !known.has_read_as_far_as(committed)
                || now().since(committed.last_seen) >= LAST_SEEN_INTERVAL
            {
                self.commit_progress(agent);
            }
            self.presence.forget_if_idle(agent, committed);
        }
        self.presence.forget_ended_watches();
        self.rooms.stop_idle(|_| false);
        self.cursors.stop_idle(|agent| self.presence.is_pulling(agent));
        self.send_rates.lock().forget_idle(std::time::Instant::now());
    }

    pub fn close(&self) {
        self.closed.cancel();
        self.rooms.stop_all();
        self.cursors.stop_all();
    }
}

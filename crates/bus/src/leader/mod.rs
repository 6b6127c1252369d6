//! The second half of every call, on the leader of its group.
//!
//! Each project in use here has a [`Site`]: its room and cursor actors, and what the leader knows
//! of its agents beyond the log. None of it is needed after a failover, so it goes with the
//! leadership.

mod actors;
mod agents;
mod coordination;
mod files;
mod mail;
mod memory;
mod messages;
mod overview;
mod presence;
mod rate;
mod search;
mod setup;
mod site;
mod sites;
mod spans;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{BoxFuture, join_all};
use hubbub_cluster::{GroupId, Handler, Refusal};
use hubbub_model::{AgentId, Error, Moment, ProjectId};
use hubbub_store::shard::{Action, ProjectRef, Voice};
use hubbub_store::{Control, codec};
use ractor::Actor;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub use self::actors::COMMIT_DELAY;
use self::actors::{Supervisor, Sweep};
pub use self::memory::MemoryAsk;
pub use self::overview::OverviewAsk;
pub use self::setup::{SetupQuery, Standing};
use self::site::Site;
pub use self::sites::Sites;
pub use self::spans::about;
use crate::node::Node;
use crate::request::{Ask, Attempt, Request};

/// How long a stop waits for the last acknowledgements. Past it, their rows are repeated.
const LAST_COMMIT_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Leader {
    pub node: Arc<Node>,
    sites: Arc<Sites>,
    supervisor: ractor::ActorRef<Sweep>,
}

/// Why a request gets no result.
#[derive(Debug)]
enum Failure {
    /// The caller is told.
    Error(Error),
    /// The caller's node tries again, or tells the caller what is known.
    Refusal(Refusal),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refusal(refusal)
    }
}

type Served<T> = Result<T, Failure>;
type Answer = BoxFuture<'static, Result<Bytes, Refusal>>;

impl Leader {
    pub async fn start(node: Arc<Node>, sites: Arc<Sites>) -> io::Result<Arc<Self>> {
        let supervisor = Supervisor { restarts: node.instruments.actor_restarts.clone() };
        let spawned = Actor::spawn(None, supervisor, sites.clone()).await;
        let (supervisor, _) = spawned.map_err(io::Error::other)?;
        Ok(Arc::new(Self { node, sites, supervisor }))
    }

    /// Closes a group's sites whenever its leadership changes, and all of them at the end.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        let follow = async |group: GroupId| {
            let mut leadership = self.node.cluster.group(group).leadership();
            while let Some(Ok(())) = stop.run_until_cancelled(leadership.changed()).await {
                self.sites.close(group);
            }
            self.sites.close(group);
        };
        join_all(GroupId::all().map(follow)).await;
        let _ = self.supervisor.stop_and_wait(None, None).await;
    }

    /// When the agent last called, as far as is known beyond the log.
    pub fn last_call(&self, project: ProjectId, agent: AgentId) -> Moment {
        self.sites.get(project).map_or(Moment(0), |site| match site.presence.is_pulling(agent) {
            true => crate::now(),
            false => site.presence.of(agent).progress.last_call,
        })
    }

    pub fn open_pulls(&self) -> usize {
        self.sites.all().iter().map(|site| site.presence.open_pulls()).sum()
    }

    /// The rows that wait for online agents and for offline ones, in the shards led here.
    pub fn unread_rows(&self) -> (u64, u64) {
        let (mut online, mut offline, sites) = (0, 0, self.sites.by_project());
        for group in GroupId::shards().filter(|group| self.node.leads(*group)) {
            for project in self.node.replicas.shard(group).state().live_projects() {
                let site = sites.get(&project.reference().id);
                let presence = |agent| site.map(|it| it.presence.of(agent)).unwrap_or_default();
                for (unread, is_online) in project.backlogs(presence, crate::now()) {
                    *(if is_online { &mut online } else { &mut offline }) += unread;
                }
            }
        }
        (online, offline)
    }

    fn site(&self, group: GroupId, project: ProjectRef) -> Arc<Site> {
        self.sites.get_or_open(project.id, || Site::new(self, group, project))
    }

    /// Commits the acknowledgements and presence that are still only in memory.
    pub async fn commit_progress(&self) {
        let commits = self.sites.all().into_iter().flat_map(|site| site.commit_all_progress());
        let _ = tokio::time::timeout(LAST_COMMIT_TIMEOUT, join_all(commits)).await;
    }
}

#[cfg(test)]
impl Leader {
    /// Has the first room and every cursor with an open pull panic, in each project.
    pub fn panic_actors(&self) {
        for site in self.sites.all() {
            site.room(hubbub_model::RoomId::MAIN).unwrap().panic();
            let pulling = site.presence.listeners(None);
            pulling.into_iter().for_each(|agent| site.cursor(agent).unwrap().panic());
        }
    }

    pub fn is_anyone_pulling(&self) -> bool {
        self.sites.all().iter().any(|site| site.presence.open_pulls() > 0)
    }
}

impl Handler for Leader {
    fn handle(self: Arc<Self>, group: GroupId, request: Bytes) -> Answer {
        match codec::decode::<(Attempt, Request)>(&request) {
            Ok((_, Request::Control(once, command))) => Box::pin(async move {
                self.node.cluster.group(group).propose(once.seal::<Control>(command)).await
            }),
            Ok((attempt, Request::Shard(project, voice, ask))) => {
                serve(self.site(group, project), voice, ask, attempt)
            }
            Ok((_, Request::Dismiss(project, account))) => {
                Box::pin(self.site(group, project).dismiss(account))
            }
            Ok((_, Request::AnyFile(project, id))) => {
                read(self.site(group, project), async move |site| {
                    Ok(site.look(|it| it.any_file(id).cloned())?)
                })
            }
            Ok((_, Request::FileStored(project, id, sha256))) => {
                let outcome = self.site(group, project).submit(Action::FileStored(id, sha256));
                Box::pin(async move { outcome.await.unwrap_or(Err(Refusal::Unknown)) })
            }
            Ok((_, Request::Unneeded(project, blobs))) => {
                read(self.site(group, project), |site| site.unneeded(blobs))
            }
            Ok((_, Request::Blobs(after))) => {
                Box::pin(files::page_of_blobs(self.node.clone(), group, after))
            }
            Err(error) => {
                let error = Error::unavailable(format!("The leader cannot read this: {error}."));
                Box::pin(std::future::ready(Ok(codec::encode_refusal(error))))
            }
        }
    }

    fn handle_here(
        self: Arc<Self>,
        group: GroupId,
        request: Bytes,
    ) -> BoxFuture<'static, io::Result<Bytes>> {
        let answer = move || self.node.answer_about_blobs(group, &request);
        Box::pin(async { tokio::task::spawn_blocking(answer).await? })
    }
}

/// Each kind of request is boxed by itself, so that a send is not as large as the largest.
fn serve(site: Arc<Site>, voice: Voice, ask: Ask, attempt: Attempt) -> Answer {
    let wait = Duration::from_millis(attempt.wait_ms);
    match ask {
        Ask::Send(once, send) => Box::pin(site.send(voice, once, send, attempt)),
        Ask::Join { once, arguments, process, may_create_rooms } => {
            Box::pin(site.join(voice, once, arguments, process, may_create_rooms))
        }
        Ask::Leave(once, leave, process) => Box::pin(site.leave(voice, once, leave, process)),
        Ask::CreateRoom(once, create) => {
            Box::pin(async move { site.propose(once, Action::CreateRoom(voice, create)).await })
        }
        Ask::Redact(once, seq) => {
            Box::pin(async move { site.propose(once, Action::Redact(seq)).await })
        }
        Ask::Pull { cursor, size, process } => {
            read(site, move |site| site.pull(voice, process, cursor, size, wait))
        }
        Ask::Attend { cursor, process } => {
            read(site, move |site| site.attend(voice, cursor, process, wait))
        }
        Ask::PeekMail(cursor, process) => {
            read(site, move |site| site.peek_mail(voice, process, cursor, wait))
        }
        Ask::ReadAhead(after, size, process) => {
            read(site, move |site| site.read_ahead(voice, process, after, size, wait))
        }
        Ask::History(query) => read(site, move |site| site.history(voice, query, wait)),
        Ask::Row { room, seq, offset, size } => {
            read(site, move |site| site.row(voice, room, (seq, offset), size))
        }
        Ask::Overview(ask) => overview::serve(site, voice, ask),
        Ask::Peers { room, first_id, limit } => {
            read(site, move |site| site.peers(voice, room, first_id, limit))
        }
        Ask::Rooms { first_id, limit } => {
            read(site, move |site| site.rooms(voice, first_id, limit))
        }
        Ask::SetUp(once, change) => {
            Box::pin(async move { site.propose(once, Action::SetUp(voice, change)).await })
        }
        Ask::Setup(query) => setup::serve(site, voice, query),
        Ask::Tasks { selection, since, end, limit } => {
            read(site, move |site| site.tasks(voice, selection, (since, end), limit))
        }
        Ask::Search { query, room, from, since, page } => {
            read(site, move |site| site.search(voice, query, (room, from, since), page, wait))
        }
        Ask::Reserve(once, paths, terms) => {
            Box::pin(async move { site.propose(once, Action::Reserve(voice, paths, terms)).await })
        }
        Ask::Release { once, paths, force } => {
            Box::pin(
                async move { site.propose(once, Action::Release { voice, paths, force }).await },
            )
        }
        Ask::HeldElsewhere(files, seat) => {
            read(site, move |site| site.held_elsewhere(voice, files, seat))
        }
        Ask::Memory(ask) => memory::serve(site, voice, ask),
        Ask::AddFile(once, file) => Box::pin(site.add_file(voice, once, file)),
        Ask::CommitFile(once, id) => Box::pin(site.commit_file(voice, once, id)),
        Ask::File(id) => read(site, move |site| site.file(voice, id)),
    }
}

/// Runs a read behind a barrier, so that it sees every write acknowledged before it began. If the
/// leadership ends meanwhile, the caller's node takes it to the next leader.
fn read<T: Serialize, F: Future<Output = Served<T>> + Send>(
    site: Arc<Site>,
    read: impl FnOnce(Arc<Site>) -> F + Send + 'static,
) -> Answer {
    Box::pin(async move {
        site.group().read_barrier().await?;
        match site.closed.run_until_cancelled(read(site.clone())).await {
            Some(Ok(value)) => Ok(codec::encode_outcome(Ok(value))),
            Some(Err(Failure::Error(error))) => Ok(codec::encode_refusal(error)),
            Some(Err(Failure::Refusal(refusal))) => Err(refusal),
            None => Err(Refusal::NotLeader),
        }
    })
}

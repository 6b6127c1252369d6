//! The first half of every call, on the node that the caller reached.

#[macro_use]
mod audit;

mod accounts;
mod agents;
mod catalog;
mod cluster;
mod control;
mod erasing;
mod files;
mod hello;
mod mail;
mod memory;
mod messages;
mod overview;
mod pages;
mod personas;
mod projects;
mod reservations;
mod rooms;
mod rules;
mod search;
mod sign_ins;
mod signing;
mod tasks;
mod tokens;
mod transfers;

use std::time::Duration;

use futures::FutureExt;
use hubbub_cluster::GroupId;
use hubbub_model::ops::{Common, Join, Operation};
use hubbub_model::{CursorKind, EncodedRows, Error, Name, ProjectId, RequestId, Result, Seat};
use hubbub_store::IdempotencyKey;
use hubbub_store::control::{Grant, Project};
use hubbub_store::shard::{ProjectRef, Role, Voice};
use hubbub_telemetry::About;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

pub(crate) use self::transfers::put;
pub use self::transfers::{Download, FileAccess};
use crate::leader::about;
use crate::node::Node;
use crate::request::{Ask, Once, Request};
use crate::{Caller, now};

/// An operation that [`Bus::call`](crate::Bus::call) can perform.
pub trait Perform: Operation {
    #[doc(hidden)]
    fn perform(self, call: Call<'_>) -> impl Future<Output = Result<Self::Output>> + Send;

    #[doc(hidden)]
    fn perform_as_json(self, call: Call<'_>) -> impl Future<Output = Result<Json>> + Send {
        self.perform(call).map(|outcome| to_raw_value(&outcome?).map_err(unwritable))
    }
}

/// A result as JSON text. It is serialized once, and copied into whichever reply carries it.
pub type Json = Box<RawValue>;

/// The call itself has succeeded by now, so this must not say that nothing was written.
pub fn unwritable(error: serde_json::Error) -> Error {
    Error::outcome_unknown(format!("The result could not be written as JSON: {error}."))
}

pub struct Call<'a> {
    pub(crate) node: &'a Node,
    pub(crate) caller: &'a Caller,
    pub(crate) common: Common,
}

/// Where a call goes, and who speaks there.
#[derive(Clone)]
struct Target {
    group: GroupId,
    project: ProjectRef,
    voice: Voice,
}

impl Target {
    fn request(self, ask: Ask) -> Request {
        hubbub_telemetry::describe(|call| {
            About { project: call.project, agent: call.agent, .. } =
                about(&self.project.name, &self.voice);
        });
        Request::Shard(self.project, self.voice, ask)
    }
}

impl Call<'_> {
    /// Looks something up with the caller's token, if that is still live.
    async fn granted<T>(&self, find: impl Fn(Grant<'_>) -> Result<T>) -> Result<T> {
        self.node.look_up(|control| find(control.grant(self.caller.token, now())?)).await
    }

    async fn target(&self) -> Result<Target> {
        let name = self.caller.project(&self.common)?;
        let target = self
            .granted(|grant| Ok(self.target_in(grant.project(name)?)?.or_default(grant)))
            .await?;
        match &self.caller.connection.seat {
            Some(seat) if !target.voice.is_named() => {
                Box::pin(self.seated(target, Seat::clone(seat))).await
            }
            _ => Ok(target),
        }
    }

    fn target_in(&self, (id, project): (ProjectId, &Project)) -> Result<Target> {
        let account = self.caller.account;
        let handles = (project.handle_of(account), project.earlier_handles_of(account));
        let voice = self.caller.voice(self.common.agent.as_ref(), &project.name, handles)?;
        let group = GroupId(project.shard);
        Ok(Target { group, project: ProjectRef { id, name: project.name.clone() }, voice })
    }

    fn client_request(&self) -> Option<RequestId> {
        self.caller.connection.request.map(|id| id.of_token(self.caller.token))
    }

    /// The call's idempotency key. `speaker` keeps an account's agents apart.
    fn key<O: Operation>(&self, speaker: impl Serialize, operation: &O) -> Option<IdempotencyKey> {
        let key = self.common.idempotency_key.as_deref()?;
        Some(IdempotencyKey::new(&(self.caller.account, speaker), key, &(O::NAME, operation)))
    }

    async fn write<O: Operation>(
        &self,
        operation: O,
        ask: impl FnOnce(Once, O) -> Ask,
    ) -> Result<O::Output> {
        self.write_to(self.target().await?, operation, ask).await
    }

    async fn write_to<O: Operation, T: DeserializeOwned>(
        &self,
        target: Target,
        operation: O,
        ask: impl FnOnce(Once, O) -> Ask,
    ) -> Result<T> {
        let implicit = Name::AGENT;
        let persona = target.voice.persona().unwrap_or(&implicit);
        let persona = (target.voice.role != Role::Human).then_some(persona);
        // Two conversations that ask for a new name must not get the same one by choosing one key.
        let is_minting = O::NAME == Join::NAME && target.voice.persona().is_none();
        let asker = self.caller.connection.process.filter(|_| is_minting);
        let key = self.key((target.project.id, persona, asker), &operation);
        let (once, _in_flight) = self.node.once(target.group, self.client_request(), key);
        self.node.write(target.group, &target.request(ask(once, operation))).await
    }

    async fn read<T: DeserializeOwned>(&self, target: Target, ask: Ask) -> Result<T> {
        self.node.read(target.group, &target.request(ask), Duration::ZERO).await
    }

    /// A read that the leader may hold. It ends as soon as the caller loses access.
    async fn wait<T: DeserializeOwned>(
        &self,
        target: Target,
        ask: Ask,
        wait_ms: Option<u64>,
    ) -> Result<T> {
        let (node, wait) = (self.node, to_next_beat(self.node.limits.wait(wait_ms)));
        let (group, project) = (target.group, target.project.name.clone());
        let request = target.request(ask);
        if !wait.is_zero() {
            tokio::select! {
                biased;
                answer = node.read(group, &request, wait) => {
                    return self.time_left(&project).await.and(answer);
                }
                lost = self.access_lost(&project) => return Err(lost),
                () = node.draining.cancelled() => {}
            }
        }
        node.read(group, &request, Duration::ZERO).await
    }

    /// A wait for rows, which are traced as received.
    async fn receive<T: DeserializeOwned>(
        &self,
        target: Target,
        (ask, wait_ms): (Ask, Option<u64>),
        rows: fn(&T) -> &EncodedRows,
    ) -> Result<T> {
        let telemetry = &self.node.telemetry;
        let reader = telemetry.is_tracing().then(|| about(&target.project.name, &target.voice));
        let page = self.wait(target, ask, wait_ms).await?;
        if let Some(reader) = reader {
            telemetry.receive(&reader, rows(&page))?;
        }
        Ok(page)
    }

    /// How long the caller's access to the project lasts, if nobody ends it.
    async fn time_left(&self, project: &Name) -> Result<Duration> {
        self.granted(|grant| {
            grant.project(Some(project))?;
            Ok(grant.token.expires_at.map_or(Duration::MAX, |end| end.since(now())))
        })
        .await
    }

    async fn access_lost(&self, project: &Name) -> Error {
        let mut changes = self.node.replicas.access_changes.subscribe();
        let mut freshness = self.node.cluster.freshness();
        loop {
            match self.time_left(project).await {
                Err(lost) => return lost,
                Ok(time_left) => tokio::select! {
                    Ok(()) = changes.changed() => {}
                    Ok(()) = freshness.changed() => {}
                    () = tokio::time::sleep(time_left) => {}
                },
            }
        }
    }

    /// Where a page of a list starts, and how long it is.
    fn list_page(
        &self,
        (project, kind): (ProjectId, CursorKind),
        cursor: Option<&str>,
        limit: Option<usize>,
    ) -> Result<(u64, usize)> {
        let first_id = self.node.seal(project, kind).read_list(cursor)?;
        Ok((first_id, self.node.limits.page_rows("limit", limit)?))
    }
}

/// Long waits end together, ten times a second. Each would otherwise wake an idle node by itself.
fn to_next_beat(wait: Duration) -> Duration {
    const BEAT_MS: u64 = 100;
    const LONG: Duration = Duration::from_secs(10);
    let end_ms = now().after(wait).0;
    let delay_ms = if wait >= LONG { (BEAT_MS - end_ms % BEAT_MS) % BEAT_MS } else { 0 };
    wait + Duration::from_millis(delay_ms)
}

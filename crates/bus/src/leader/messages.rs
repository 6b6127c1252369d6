//! Sends and reads of rows, on their way to a room, a cursor or the store.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hubbub_cluster::Refusal;
use hubbub_model::ops::{Page, SendMessage};
use hubbub_model::{
    AccountId, AgentId, AgentRef, EncodedRows, Name, PageBuilder, PageSize, Position, ProcessId,
    RoomId, Row,
};
use hubbub_store::shard::{Action, History, HistoryQuery, Members, Purpose, Voice};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout, timeout_at};

use super::actors::{Pull, Submission};
use super::presence::{Wait, WaitKind};
use super::{Served, Site};
use crate::request::{Attempt, Once};

impl Site {
    /// Only the rate is decided here. Every other refusal comes from the log, so that a retry is
    /// answered like its first attempt.
    pub async fn send(
        self: Arc<Self>,
        voice: Voice,
        once: Once,
        arguments: SendMessage,
        Attempt { is_retry, trace, .. }: Attempt,
    ) -> Result<Bytes, Refusal> {
        let admitted = self.admit(arguments.body.len())?;
        let append = self.begin_append(trace, &voice, &arguments);
        let trace = append.as_ref().map(|append| append.context()).or(trace);
        let names_nobody = arguments.audience.is_empty()
            && arguments.assignee.is_none()
            && arguments.tags_add.is_empty();
        let mut members = if names_nobody {
            Members::default()
        } else {
            Box::pin(self.members_among(&arguments)).await
        };
        if arguments.reply_to.is_some() || arguments.subject_ref.is_some() {
            let control = self.node.replicas.control.state();
            members.former.extend(control.disabled_members(self.project.id));
        }
        let (room, agent) = self.look(|project| {
            let room = arguments.room.as_ref().and_then(|name| project.room_named(name).ok());
            (room, project.speaker(&voice, Purpose::Send).unwrap_or_default())
        });
        let counts_for = (!is_retry).then_some((voice.account, agent));
        let action = Action::Send { voice, arguments, members, trace };
        let (reply, outcome) = oneshot::channel();
        let room = self.room(room.unwrap_or(RoomId::MAIN))?;
        room.send(Submission { once, action, counts_for, admitted, reply });
        let (outcome, commit) = outcome.await.unwrap_or((Err(Refusal::Unknown), None));
        if let Some(mut append) = append {
            self.end_append(&mut append, &outcome, commit);
        }
        outcome
    }

    /// The members whom a send may mean. One may have been added a moment ago.
    async fn members_among(&self, send: &SendMessage) -> Members {
        let audience: Vec<AgentRef> = send.audience.iter().chain(&send.assignee).cloned().collect();
        let tags = send.tags_add.iter().filter_map(|tag| tag.parse().ok());
        let named: Vec<AgentRef> = tags.chain(audience.iter().cloned()).collect();
        let members = |mut former: Vec<AccountId>| {
            let control = self.node.replicas.control.state();
            former.retain(|account| !control.is_member(self.project.id, *account));
            let member = |name: &Name| {
                let account = control.member_named(self.project.id, name)?;
                control.is_member(self.project.id, account).then(|| (account, name.clone()))
            };
            Members {
                humans: named.iter().filter_map(|written| member(&written.name)).collect(),
                former,
            }
        };
        let known = members(self.look(|project| project.accounts_named_by(&audience)));
        if known.former.is_empty() && self.look(|project| project.knows_all(&audience, &known)) {
            return known;
        }
        let _ = self.node.catch_up().await;
        // A refusal suggests other agents, and must not name those who have gone.
        members(self.look(|project| project.accounts().collect()))
    }

    pub async fn pull(
        self: Arc<Self>,
        voice: Voice,
        process: Option<ProcessId>,
        cursor: Option<String>,
        size: PageSize,
        wait: Duration,
    ) -> Served<Page<EncodedRows>> {
        let agent = self.enrolled(voice).await?;
        self.require_holder(agent, process).await?;
        self.presence.note_call(agent);
        let from = self.acknowledge(agent, cursor.as_deref());
        self.page_from(agent, process, from, size, wait).await
    }

    /// The agent's mail after `from`, or else after the last acknowledged row.
    pub(super) async fn page_from(
        self: Arc<Self>,
        agent: AgentId,
        process: Option<ProcessId>,
        from: Option<Position>,
        size: PageSize,
        wait: Duration,
    ) -> Served<Page<EncodedRows>> {
        // Begun before the first read, so that no row can slip in unannounced between the two.
        let _wait = Wait::begin(&self, agent, WaitKind::Pull)?;
        let pull = async |may_park| {
            let (reply, page) = oneshot::channel();
            self.cursor(agent)?.send((Pull { from, size, may_park, reply }, self.admit(0)?));
            // An actor that stopped is started again by the retry.
            page.await.map_err(|_| Refusal::NotLeader)?
        };
        if !wait.is_zero()
            && let Ok(page) = timeout(wait, pull(true)).await
        {
            // The name may have been taken over during the wait.
            return self.require_holder(agent, process).await.map_err(Into::into).and(page);
        }
        pull(false).await
    }

    pub async fn history(
        self: Arc<Self>,
        voice: Voice,
        query: HistoryQuery,
        wait: Duration,
    ) -> Served<History> {
        let agent = self.see(&voice)?.filter(|_| !wait.is_zero());
        let _wait = agent.map(|agent| Wait::begin(&self, agent, WaitKind::Other)).transpose()?;
        let (until, asked) = (Instant::now() + wait, Arc::new((voice, query)));
        let mut new_rows = self.new_rows.subscribe();
        loop {
            let asked = asked.clone();
            let history = self
                .read_rows(move |shard, project, reach| {
                    shard.history(project, &asked.0, &asked.1, reach)
                })
                .await?;
            if !history.rows.is_empty()
                || Instant::now() >= until
                || timeout_at(until, new_rows.changed()).await.is_err()
            {
                return Ok(history);
            }
        }
    }

    pub async fn row(
        self: Arc<Self>,
        voice: Voice,
        room: Option<Name>,
        (seq, offset): (u64, usize),
        size: PageSize,
    ) -> Served<History> {
        self.see(&voice)?;
        let stored = self
            .read_rows(move |shard, project, reach| {
                shard.row(project, &voice, room.as_ref(), seq, reach)
            })
            .await?;
        let unread_by =
            Some(self.look_with_presence(|project, overlay| project.unread_by(&stored, overlay)));
        let rows =
            PageBuilder::rest_of(Row { unread_by: unread_by.clone(), ..stored.row }, offset, size)?;
        Ok(History { rows, next_seq: seq, truncated: false, expired: None, unread_by })
    }
}

//! Reads of an agent's mail that leave it unread.

use std::sync::Arc;
use std::time::Duration;

use hubbub_model::ops::{Mail, Page};
use hubbub_model::{AgentId, CursorKind, EncodedRows, PageSize, ProcessId};
use hubbub_store::shard::Voice;
use tokio::time::{Instant, timeout_at};

use super::{Served, Site};

impl Site {
    async fn held_agent(&self, voice: Voice, process: Option<ProcessId>) -> Served<AgentId> {
        let agent = self.enrolled(voice).await?;
        self.require_holder(agent, process).await?;
        Ok(agent)
    }

    pub async fn peek_mail(
        self: Arc<Self>,
        voice: Voice,
        process: Option<ProcessId>,
        cursor: Option<String>,
        wait: Duration,
    ) -> Served<Mail> {
        let agent = self.held_agent(voice.clone(), process).await?;
        // What waits is a watcher beside an idle agent, and no sign of work.
        if wait.is_zero() {
            self.presence.note_call(agent);
        }
        if cursor.is_some() {
            self.acknowledge(agent, cursor.as_deref());
        }
        let (until, voice) = (Instant::now() + wait, Arc::new(voice));
        let mut new_rows = self.presence.watch_mail(agent);
        loop {
            let acknowledged = self.progress(agent).1.acknowledged;
            // A hook asks again and again, and must not search a long backlog each time.
            let (voice, from) = (voice.clone(), self.presence.searched(agent, acknowledged));
            let (addressed_seq, searched) = self
                .read_rows(move |shard, project, reach| {
                    shard.first_addressed(project, (&voice, agent), from, reach)
                })
                .await?;
            if addressed_seq.is_none() {
                self.presence.searched(agent, searched);
            }
            let due = self.look(|project| project.ever_due(agent));
            if addressed_seq.is_none() && searched.count < due && searched != from {
                tokio::task::yield_now().await;
            } else if addressed_seq.is_some()
                || Instant::now() >= until
                || timeout_at(until, new_rows.changed()).await.is_err()
            {
                let unread = due.saturating_sub(acknowledged.count);
                return Ok(Mail { unread, addressed_seq, due });
            }
        }
    }

    pub async fn read_ahead(
        self: Arc<Self>,
        voice: Voice,
        process: Option<ProcessId>,
        after: Option<String>,
        size: PageSize,
        wait: Duration,
    ) -> Served<Page<EncodedRows>> {
        let agent = self.held_agent(voice, process).await?;
        self.presence.note_call(agent);
        let seal = self.node.seal(self.project.id, CursorKind::Pull(agent));
        let acknowledged = self.progress(agent).1.acknowledged;
        let from = after.and_then(|cursor| seal.read(&cursor)).filter(|position| {
            *position > acknowledged && self.look(|project| project.has_reached(agent, *position))
        });
        self.page_from(agent, process, from, size, wait).await
    }
}

//! An agent's cursor. A wake-up is only a hint: each read takes all of the agent's rooms and its
//! inbox up to one applied `seq`, so no row can be buried under a later one.

use std::sync::Arc;
use std::time::Duration;

use hubbub_model::ops::Page;
use hubbub_model::{AgentId, CursorKind, EncodedRows, PageSize, Position};
use hubbub_store::shard::{Progress, Pulled};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::{Instant, sleep_until};

use super::children::Behavior;
use crate::leader::{Served, Site};

/// Acknowledgements gather for this long, and go into the log as one.
pub const COMMIT_DELAY: Duration = Duration::from_millis(100);

pub struct Cursor {
    site: Arc<Site>,
    agent: AgentId,
    parked: Vec<Pull>,
    /// When the next commit takes the progress, if that is still to come.
    commit_at: Instant,
}

pub struct Pull {
    /// By default, after the last acknowledged row.
    pub from: Option<Position>,
    pub size: PageSize,
    pub may_park: bool,
    pub reply: oneshot::Sender<Served<Page<EncodedRows>>>,
}

impl Behavior for Cursor {
    type Id = AgentId;
    type Work = (Pull, OwnedSemaphorePermit);

    fn new(site: Arc<Site>, agent: AgentId) -> Self {
        Self { site, agent, parked: Vec::new(), commit_at: Instant::now() }
    }

    async fn work(&mut self, (pull, _admitted): Self::Work) {
        self.parked.retain(|parked| !parked.reply.is_closed());
        self.serve(pull, false).await;
        self.commit_soon();
    }

    async fn nudged(&mut self) {
        for pull in std::mem::take(&mut self.parked) {
            self.serve(pull, true).await;
        }
        self.commit_soon();
    }
}

impl Cursor {
    async fn serve(&mut self, pull: Pull, was_parked: bool) {
        if pull.reply.is_closed() {
            return;
        }
        let (site, agent, size) = (&self.site, self.agent, pull.size);
        let (_, progress) = site.progress(agent);
        let from = pull.from.unwrap_or(progress.acknowledged);
        let read = site
            .read_rows(move |shard, project, reach| shard.pull(project, agent, from, size, reach));
        let pulled = match read.await {
            Ok(Pulled { rows, expired: None, .. }) if rows.is_empty() && pull.may_park => {
                return self.parked.push(pull);
            }
            Ok(pulled) => pulled,
            Err(failure) => return drop(pull.reply.send(Err(failure))),
        };
        let is_new = |(seq, _): &&(u64, _)| *seq > progress.handed_seq;
        let redelivered = pulled.stamps.first().is_some_and(|first| !is_new(&first));
        if let Some(&(handed_seq, _)) = pulled.stamps.last() {
            let sent_at = pulled.stamps.iter().filter(is_new).map(|(_, at)| *at);
            site.node.instruments.delivered(sent_at, was_parked);
            site.presence.advance(agent, Progress { handed_seq, ..Progress::default() });
        }
        let cursor = site.node.seal(site.project.id, CursorKind::Pull(agent)).write(pulled.next);
        let page = Page::encoded(pulled.rows, cursor, pulled.truncated);
        let _ = pull.reply.send(Ok(Page { redelivered, expired: pulled.expired, ..page }));
    }

    fn commit_soon(&mut self) {
        if Instant::now() < self.commit_at {
            return;
        }
        let (committed, known) = self.site.progress(self.agent);
        if !known.has_read_as_far_as(committed) {
            self.commit_at = Instant::now() + COMMIT_DELAY;
            let (site, agent, commit_at) = (self.site.clone(), self.agent, self.commit_at);
            tokio::spawn(async move {
                sleep_until(commit_at).await;
                site.commit_progress(agent);
            });
        }
    }
}

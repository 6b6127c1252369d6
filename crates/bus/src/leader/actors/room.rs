//! A room. Its sends gather in the group's queue and go into the log as one entry, together with
//! those of the shard's other rooms.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use hubbub_cluster::Refusal;
use hubbub_model::RoomId;
use hubbub_store::shard::Action;
use hubbub_store::{Shard, codec};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::children::Behavior;
use crate::leader::Site;
use crate::leader::rate::Sender;
use crate::request::Once;

pub struct Room {
    site: Arc<Site>,
    id: RoomId,
}

pub struct Submission {
    pub once: Once,
    pub action: Action,
    /// Whose rate it counts against.
    pub counts_for: Option<Sender>,
    pub admitted: OwnedSemaphorePermit,
    pub reply: oneshot::Sender<TimedOutcome>,
}

/// With when the commit began and ended, if there was one.
type TimedOutcome = (Result<Bytes, Refusal>, Option<Range<Instant>>);

impl Behavior for Room {
    type Id = RoomId;
    type Work = Submission;

    fn new(site: Arc<Site>, id: RoomId) -> Self {
        Self { site, id }
    }

    async fn work(&mut self, Submission { once, action, counts_for, admitted, reply }: Submission) {
        let began = Instant::now();
        let admit = |sender| self.site.send_rates.lock().admit(sender, began);
        if let Some(Err(too_fast)) = counts_for.map(admit) {
            tracing::debug!(project = %self.site.project.name, "refused a send over the rate");
            let _ = reply.send((Ok(codec::encode_refusal(too_fast)), None));
            return;
        }
        let durations = self.site.node.instruments.commit_duration.clone();
        let done = move |outcome: Result<Bytes, Refusal>| {
            let commit = outcome.is_ok().then(|| began..Instant::now());
            if let Some(Range { start, end }) = commit {
                durations.record((end - start).as_secs_f64(), &[]);
            }
            drop((reply.send((outcome, commit)), admitted));
        };
        self.site.group().submit(once.seal::<Shard>(self.site.command(action)), Box::new(done));
    }

    /// The room has new rows.
    async fn nudged(&mut self) {
        let site = &self.site;
        let listeners =
            site.look(|project| site.presence.listeners(Some(project.members(self.id))));
        tracing::debug!(project = %site.project.name, cursors = listeners.len(), "new rows");
        listeners.into_iter().for_each(|agent| site.wake(agent));
    }
}

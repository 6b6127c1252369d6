//! Reads of tasks and reservations, and the end of those whose holder has left.

use std::sync::Arc;

use bytes::Bytes;
use hubbub_cluster::Refusal;
use hubbub_model::ops::{Reservations, Selection, Task};
use hubbub_model::{AccountId, Seat};
use hubbub_store::codec;
use hubbub_store::shard::{Action, Paths, Since, Voice};

use super::{Served, Site};
use crate::now;

impl Site {
    /// Also gives the newest activity that the caller may know of, in any task.
    pub async fn tasks(
        self: Arc<Self>,
        voice: Voice,
        selection: Selection,
        range: (Since, u64),
        limit: usize,
    ) -> Served<(Vec<(u64, Task)>, u64)> {
        self.see(&voice)?;
        self.look(|project| {
            let newest = project.task_feed(&voice, Selection::All, (Since::Seq(0), u64::MAX), 1)?;
            let tasks = project.task_feed(&voice, selection, range, limit)?;
            Ok((tasks, newest.first().map_or(0, |(seq, _)| *seq)))
        })
    }

    /// It catches up first, so it spares an account that is back, and refuses mail to one that is
    /// not.
    pub async fn dismiss(self: Arc<Self>, account: AccountId) -> Result<Bytes, Refusal> {
        let caught_up = self.node.catch_up().await;
        if caught_up.is_err()
            || self.node.replicas.control.state().is_member(self.project.id, account)
        {
            return Ok(codec::encode_outcome(caught_up));
        }
        self.submit(Action::Dismiss(account)).await.unwrap_or(Err(Refusal::Unknown))
    }

    pub async fn held_elsewhere(
        self: Arc<Self>,
        voice: Voice,
        files: Paths,
        seat: Seat,
    ) -> Served<Reservations> {
        self.see(&voice)?;
        Ok(self.look(|project| project.held_elsewhere(&voice, &files, &seat, now()))?)
    }
}

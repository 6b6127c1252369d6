//! Reads of tasks and reservations.

use std::sync::Arc;

use hubbub_model::Seat;
use hubbub_model::ops::{Reservations, Selection, Task};
use hubbub_store::shard::{Paths, Since, Voice};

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

//! A shard's search index on this node. It is opened on first use, and filled behind the sends.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use hubbub_model::ProjectId;
use hubbub_recall::{Document, TextIndex, View};
use hubbub_store::shard::{Sieve, StoredRow};
use hubbub_store::{ReadError, Replica, Shard};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::background;

/// A search reads this many rows itself. With more, it first waits for the index.
pub const UNINDEXED_ROWS_MAX: u64 = 2048;
/// How much text goes into one segment. A search or an erasure may have to wait for that much at
/// idle priority.
const BATCH_BYTES: usize = 4 << 20;

pub struct SearchIndex {
    folder: PathBuf,
    /// Held from reading rows to indexing them, so that an erasure cannot fall in between.
    index: Mutex<Option<TextIndex>>,
    /// `None` until the index is open. Its receivers are the searches that wait.
    pub view: watch::Sender<Option<Arc<View>>>,
    /// Told when a search waits for the index, or would have been quicker with it.
    pub wanted: Notify,
}

pub fn document(StoredRow { room, audience, row, .. }: &StoredRow) -> Document<'_> {
    Document { room: *room, audience, row }
}

impl SearchIndex {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            index: Mutex::default(),
            view: watch::Sender::default(),
            wanted: Notify::new(),
        }
    }

    pub fn is_awaited(&self) -> bool {
        self.view.receiver_count() > 0
    }

    pub async fn until_awaited(&self) {
        while !self.is_awaited() {
            self.wanted.notified().await;
        }
    }

    fn change(&self, change: impl FnOnce(&TextIndex) -> io::Result<()>) -> io::Result<()> {
        let mut slot = self.index.lock();
        // After a failure it stays closed, so that its next use checks the files.
        let index = slot.take().map_or_else(|| TextIndex::open(&self.folder), Ok)?;
        change(&index)?;
        self.view.send_replace(Some(index.view()));
        *slot = Some(index);
        Ok(())
    }

    /// Indexes one batch of the next rows of `projects`, and returns those that it did not get to.
    /// Unless a search waits, that takes only time that sends have no use for. Blocks.
    pub fn extend(
        &self,
        replica: Arc<Replica<Shard>>,
        mut projects: Vec<ProjectId>,
    ) -> io::Result<Vec<ProjectId>> {
        self.change(|index| {
            let (view, mut rows, mut bytes_left) = (index.view(), Vec::new(), BATCH_BYTES);
            while bytes_left > 0
                && let Some(project) = projects.pop()
            {
                let (next, bytes) =
                    match replica.rows_to_index(project, view.through_seq(project), bytes_left) {
                        Err(ReadError::Failed(error)) => return Err(error),
                        // Rows that expire during the read are gone at the next.
                        next => next.unwrap_or_default(),
                    };
                bytes_left = bytes_left.saturating_sub(bytes);
                rows.extend(next.into_iter().map(|row| (project, row)));
            }
            // A stop does not wait for this thread, and must be able to close the replica.
            drop(replica);
            let add = || index.add(rows.iter().map(|(project, row)| (*project, document(row))));
            match (rows.is_empty(), self.is_awaited()) {
                (true, _) => Ok(()),
                (false, true) => add(),
                (false, false) => background::when_idle(add),
            }
        })?;
        self.change(TextIndex::compact).map(|()| projects)
    }

    /// Blocks.
    pub fn open(&self) -> io::Result<()> {
        self.change(|_| Ok(()))
    }

    /// Blocks.
    pub fn erase(&self, sieve: &Sieve) -> io::Result<()> {
        let gone = sieve.projects().map(|(id, gone)| (id, gone.through_seq, &gone.redacted));
        self.change(|index| index.erase(gone))
    }

    /// Blocks.
    pub fn clear(&self) -> io::Result<()> {
        let mut slot = self.index.lock();
        *slot = None;
        self.view.send_replace(None);
        if self.folder.exists() { std::fs::remove_dir_all(&self.folder) } else { Ok(()) }
    }
}

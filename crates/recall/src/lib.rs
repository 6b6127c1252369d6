//! Ranked search over rows, and recall over [`memory`].
//!
//! A [`TextIndex`] holds a shard's rows up to some `seq` per project, and is filled behind the send
//! path. A [`Search`] takes the rows after that one by one and scores them as the index would, so
//! it misses none. Ranking uses only the statistics of rows that the whole project may read: the
//! order of results says nothing of a direct message or of another project.

mod index;
pub mod memory;
mod query;
mod search;
mod terms;

use hubbub_model::{AgentId, RoomId, Row};

pub use self::index::{TextIndex, View};
pub use self::query::Query;
pub use self::search::{Filter, Search};

/// A row, with the ids that a search filters by.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub room: RoomId,
    pub audience: &'a [AgentId],
    pub row: &'a Row,
}

impl Document<'_> {
    fn each_term(&self, mut visit: impl FnMut(&str)) {
        let row = self.row;
        let labels = [&row.subject]
            .into_iter()
            .flatten()
            .chain(&row.subject_ref)
            .chain(&row.task_id)
            .chain(&row.refs)
            .chain(&row.tags);
        let texts = labels.chain(row.files.iter().map(|file| &file.name)).chain([&row.body]);
        texts.filter(|_| !row.redacted).for_each(|text| terms::each(text, |term, _| visit(term)));
    }
}

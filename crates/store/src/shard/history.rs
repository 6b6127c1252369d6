//! Reading the past of a project or a room. It moves no cursor.

use std::io;
use std::ops::RangeInclusive;

use hubbub_model::ops::Expired;
use hubbub_model::{AgentId, EncodedRows, Error, Moment, Name, PageBuilder, PageSize, RoomId, Row};
use serde::{Deserialize, Serialize};

use super::project::Head;
use super::rows::{Rows, StoredRow, no_such_row};
use super::threads::label_hash;
use super::{Project, ProjectRef, Purpose, Shard, Voice};
use crate::log::{Chunks, Direction, LogId, Merge, Scan, Tags};
use crate::{Reach, ReadError, Replica};

/// From here up, a number may be a date such as 20270131, or a Unix time.
const DATE_AS_NUMBER_MIN: u64 = 19_700_101;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Since {
    /// The rows after this one.
    Seq(u64),
    /// The rows from this instant on.
    Instant(Moment),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HistoryQuery {
    pub room: Option<Name>,
    pub labels: Labels,
    pub since: Since,
    /// Start at the Nth newest row.
    pub last: Option<usize>,
    pub size: PageSize,
}

/// Only the rows that have all of these, each in its one spelling.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Labels {
    pub task_id: Option<String>,
    pub subject_ref: Option<String>,
    pub tag: Option<String>,
}

impl HistoryQuery {
    pub(super) fn wants(&self, row: &Row) -> bool {
        let Labels { task_id, subject_ref, tag } = &self.labels;
        self.room.as_ref().is_none_or(|room| *room == row.room)
            && (task_id.is_none() || *task_id == row.task_id)
            && (subject_ref.is_none() || *subject_ref == row.subject_ref)
            && tag.as_ref().is_none_or(|tag| row.tags.contains(tag))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    pub rows: EncodedRows,
    /// The next read starts after this.
    pub next_seq: u64,
    pub truncated: bool,
    pub expired: Option<Expired>,
    /// Of a row that was asked for by its `seq`.
    pub unread_by: Option<Vec<String>>,
}

/// The logs that hold what one caller may read of a room or of the project, each with its last seq.
pub(super) struct Visible {
    pub(super) readers: Vec<AgentId>,
    logs: Vec<(LogId, Tags, u64)>,
    /// The project's rows are those after the first of these, up to the second.
    pub(super) expired_seq: u64,
    last_seq: u64,
    expired_before: Moment,
}

impl Visible {
    fn new(project: &Project, readers: Vec<AgentId>, room: Option<RoomId>) -> Self {
        let tags = room.map_or(Tags::All, |room| Tags::Only(room.0));
        let direct = readers.iter().flat_map(|id| [LogId::Inbox(*id), LogId::Outbox(*id)]);
        let logs = (direct.map(|log| (log, tags)))
            .chain([(room.map_or(LogId::Public, LogId::Room), Tags::All)])
            .map(|(log, tags)| (log, tags, project.logs.head(log).last_seq))
            .collect();
        let Head { last_seq, expired_before, .. } = project.head;
        Self { readers, logs, expired_seq: project.expired_seq(), last_seq, expired_before }
    }

    /// Reads the narrowest index that the labels have instead. Its rows may be anyone's.
    pub(super) fn by_labels(
        &mut self,
        project: &Project,
        labels: &Labels,
    ) -> hubbub_model::Result<bool> {
        let log = match labels {
            Labels { task_id: Some(id), .. } => {
                LogId::Task(project.visible_task(id, &self.readers)?.0)
            }
            Labels { subject_ref: Some(label), .. } => LogId::Thread(label_hash(label)),
            Labels { tag: Some(label), .. } => LogId::Tag(label_hash(label)),
            _ => return Ok(false),
        };
        self.logs = vec![(log, Tags::All, project.logs.head(log).last_seq)];
        Ok(true)
    }

    /// Leaves only the readers' inboxes and outboxes.
    pub(super) fn keep_addressed(&mut self) {
        self.logs.retain(|(log, ..)| matches!(log, LogId::Inbox(_) | LogId::Outbox(_)));
    }

    /// The `seq` after which a read begins.
    pub(super) fn start(&self, chunks: Chunks<'_>, since: Since) -> Result<u64, ReadError> {
        match since {
            Since::Seq(seq) if seq > self.last_seq && seq >= DATE_AS_NUMBER_MIN => {
                Err(ReadError::Refused(Error::invalid_argument(format!(
                    "`since` {seq} is read as a seq, and there is no such row. For an instant, \
                     write 2027-01-31 or 2027-01-31T08:00:00Z."
                ))))
            }
            Since::Seq(seq) => Ok(seq),
            Since::Instant(at) => last_seq_before(chunks, at, self.expired_seq..=self.last_seq),
        }
    }

    pub(super) fn scan(&self, seqs: RangeInclusive<u64>, direction: Direction) -> Merge {
        let seqs = *seqs.start().max(&(self.expired_seq + 1))..=*seqs.end();
        let scans = self.logs.iter().filter(|(_, _, last_seq)| last_seq >= seqs.start());
        let scan = |&(log, tags, last_seq): &(LogId, Tags, u64)| {
            Scan::new(log, *seqs.start()..=last_seq.min(*seqs.end()), direction, tags)
        };
        Merge::new(scans.map(scan).collect())
    }

    fn row(&self, chunks: Chunks<'_>, seq: u64) -> Result<Option<StoredRow>, ReadError> {
        let found = self.scan(seq..=seq, Direction::Forward).next(chunks)?;
        found.map(|(log, entry)| Rows::new(chunks, &self.readers).get(log, entry)).transpose()
    }
}

impl Replica<Shard> {
    pub(super) fn visible(
        &self,
        project: &ProjectRef,
        voice: &Voice,
        room: Option<&Name>,
    ) -> hubbub_model::Result<Visible> {
        self.state().with_project(project, |project| {
            let readers = project.readers(voice, project.caller(voice)?);
            Ok(Visible::new(
                project,
                readers,
                room.map(|name| project.room_named(name)).transpose()?,
            ))
        })
    }

    pub fn history(
        &self,
        project: &ProjectRef,
        voice: &Voice,
        query: &HistoryQuery,
        reach: Reach,
    ) -> Result<History, ReadError> {
        let mut visible = self.visible(project, voice, query.room.as_ref())?;
        let is_labelled =
            self.state().with_project(project, |it| visible.by_labels(it, &query.labels))?;
        let chunks = Chunks { replica: self, project: project.id, reach };
        let mut after = visible.start(chunks, query.since)?;
        // An instant before the oldest row may have had rows after it.
        let mut reaches_expired = match query.since {
            Since::Seq(_) => after < visible.expired_seq,
            Since::Instant(at) => after == visible.expired_seq && at < visible.expired_before,
        };
        after = after.max(visible.expired_seq);
        if let Some(last) = query.last {
            let mut newest = visible.scan(after.saturating_add(1)..=u64::MAX, Direction::Backward);
            let mut found = 0;
            while found < last
                && let Some((log, entry)) = newest.next(chunks)?
            {
                let seq = entry.seq;
                if is_labelled
                    && !Rows::new(chunks, &visible.readers)
                        .if_readable(log, entry)?
                        .is_some_and(|it| query.wants(&it.row))
                {
                    continue;
                }
                (found, after) = (found + 1, seq - 1);
                reaches_expired &= found < last;
            }
        }
        let expired =
            reaches_expired.then_some(Expired { through_seq: visible.expired_seq, rows: None });
        let mut entries = visible.scan(after.saturating_add(1)..=u64::MAX, Direction::Forward);
        let (mut rows, mut page) =
            (Rows::new(chunks, &visible.readers), PageBuilder::new(query.size));
        let mut truncated = false;
        while !truncated && let Some((log, entry)) = entries.next(chunks)? {
            let seq = entry.seq;
            let fits = if is_labelled {
                let wanted = rows.if_readable(log, entry)?.filter(|it| query.wants(&it.row));
                let Some(StoredRow { row, .. }) = wanted else { continue };
                page.push(&row.to_json())?
            } else {
                rows.add_to(&mut page, log, entry)?.is_some()
            };
            (truncated, after) = (!fits, if fits { seq } else { after });
        }
        Ok(History { rows: page.finish(), next_seq: after, truncated, expired, unread_by: None })
    }

    /// One row, whole.
    pub fn row(
        &self,
        project: &ProjectRef,
        voice: &Voice,
        room: Option<&Name>,
        seq: u64,
        reach: Reach,
    ) -> Result<StoredRow, ReadError> {
        let chunks = Chunks { replica: self, project: project.id, reach };
        let found = self.visible(project, voice, room)?.row(chunks, seq)?;
        Ok(found.ok_or_else(|| no_such_row(seq))?)
    }

    /// The `seq` after which the unexpired rows since then begin. Blocks.
    pub fn seq_before(&self, project: &ProjectRef, since: Since) -> Result<u64, ReadError> {
        let nobody = self.state().with_project(project, |it| Visible::new(it, Vec::new(), None));
        let chunks = Chunks { replica: self, project: project.id, reach: Reach::Disk };
        Ok(nobody.start(chunks, since)?.max(nobody.expired_seq))
    }

    /// The last row that was stamped before `at`, if it has not expired yet. Blocks.
    pub fn expiring(&self, project: &ProjectRef, at: Moment) -> Result<Option<u64>, ReadError> {
        let seqs = self.state().with_project(project, |it| it.expired_seq()..=it.head.last_seq);
        let chunks = Chunks { replica: self, project: project.id, reach: Reach::Disk };
        Ok(Some(last_seq_before(chunks, at, seqs.clone())?).filter(|seq| seq > seqs.start()))
    }

    pub(super) fn row_to_answer(
        &self,
        project: &ProjectRef,
        voice: &Voice,
        seq: u64,
    ) -> io::Result<Option<StoredRow>> {
        let visible = self.state().with_project(project, |project| {
            let sender = project.speaker(voice, Purpose::Send).unwrap_or_default();
            Visible::new(project, project.readers(voice, sender), None)
        });
        match visible.row(Chunks { replica: self, project: project.id, reach: Reach::Disk }, seq) {
            Err(ReadError::Failed(error)) => Err(error),
            found => Ok(found.unwrap_or_default()),
        }
    }
}

/// Bisects the clock log for the last row that was stamped before `at`, among the answers `seqs`.
fn last_seq_before(
    chunks: Chunks<'_>,
    at: Moment,
    seqs: RangeInclusive<u64>,
) -> Result<u64, ReadError> {
    let first_kept = seqs.start() + 1;
    let (mut low, mut high) = seqs.into_inner();
    while low < high {
        let middle = (low + high).div_ceil(2);
        let mut ticks =
            Scan::new(LogId::Clock, first_kept..=middle, Direction::Backward, Tags::All);
        match ticks.next(chunks)? {
            Some(tick) if tick.tag >= at.0 => high = tick.seq - 1,
            _ => low = middle,
        }
    }
    Ok(low)
}

//! Reading the log as a person does: in either direction, through filters, and in sums.

use std::collections::{BTreeMap, HashSet, VecDeque};

use hubbub_model::ops::{Traffic, Unseen, UnseenInRoom};
use hubbub_model::task::Act;
use hubbub_model::traffic::Tally;
use hubbub_model::{AgentRef, Moment, Name, RoomId, Row};
use serde::{Deserialize, Serialize};

use super::history::Visible;
use super::rows::Rows;
use super::{HistoryQuery, ProjectRef, Shard, Since, StoredRow, Voice};
use crate::log::{Chunks, Direction, Home, LogId, Merge, Scan, Tags};
use crate::{Reach, ReadError, Replica};

/// The most readable rows that one call looks at, when no index leads to the wanted ones.
const EXAMINED_MAX: usize = 20_000;
const BATCH_ROWS: usize = 64;
const UNSEEN_MAX: u64 = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LogQuery {
    pub history: HistoryQuery,
    pub from: Option<AgentRef>,
    pub act: Option<Act>,
    /// In lower case.
    pub text: Option<String>,
    pub direct: bool,
    pub thread: Vec<u64>,
    pub before: Option<u64>,
    /// Makes the read go forward.
    pub after: Option<u64>,
}

impl LogQuery {
    fn is_indexed(&self) -> bool {
        self.from.is_none() && self.act.is_none() && self.text.is_none() && self.thread.is_empty()
    }

    fn wants(&self, row: &Row) -> bool {
        let texts = || row.subject.iter().chain([&row.body]).map(|text| text.to_lowercase());
        self.history.wants(row)
            && (!self.direct || !row.audience.is_empty())
            && (self.act.is_none() || self.act == row.act)
            && self.from.as_ref().is_none_or(|from| from.matches_written(&row.from))
            && self.text.as_ref().is_none_or(|wanted| texts().any(|text| text.contains(wanted)))
    }
}

/// The rows that a caller may read, one by one.
struct Walk<'a> {
    chunks: Chunks<'a>,
    visible: &'a Visible,
    entries: Merge,
    fetched: VecDeque<StoredRow>,
}

impl<'a> Walk<'a> {
    fn new(chunks: Chunks<'a>, visible: &'a Visible, entries: Merge) -> Self {
        Self { chunks, visible, entries, fetched: VecDeque::new() }
    }

    fn next(&mut self) -> Result<Option<StoredRow>, ReadError> {
        while self.fetched.is_empty() {
            let entries = std::iter::from_fn(|| self.entries.next(self.chunks).transpose());
            let mut batch = entries.take(BATCH_ROWS).collect::<Result<Vec<_>, _>>()?;
            if batch.is_empty() {
                break;
            }
            // Rows can only be fetched in rising order.
            let is_falling = !batch.is_sorted_by_key(|(_, entry)| entry.seq);
            batch.sort_by_key(|(_, entry)| entry.seq);
            let mut rows = Rows::new(self.chunks, &self.visible.readers);
            for (log, entry) in batch {
                match rows.if_readable(log, entry)? {
                    Some(row) if is_falling => self.fetched.push_front(row),
                    row => self.fetched.extend(row),
                }
            }
        }
        Ok(self.fetched.pop_front())
    }
}

impl Replica<Shard> {
    /// A page, oldest first, and the `seq` past which the next one lies.
    pub fn log_page(
        &self,
        project: &ProjectRef,
        voice: &Voice,
        query: &LogQuery,
        reach: Reach,
    ) -> Result<(Vec<StoredRow>, Option<u64>), ReadError> {
        if reach == Reach::Memory && !query.is_indexed() {
            return Err(ReadError::NeedsDisk);
        }
        let HistoryQuery { room, labels, since, size, .. } = &query.history;
        let mut visible = self.visible(project, voice, room.as_ref())?;
        if query.direct {
            visible.keep_addressed();
        }
        self.state().with_project(project, |it| visible.by_labels(it, labels))?;
        let chunks = Chunks { replica: self, project: project.id, reach };
        let first = visible.start(chunks, *since)?.max(query.after.unwrap_or(0)).saturating_add(1);
        let last = query.before.map_or(u64::MAX, |before| before.saturating_sub(1));
        let root = query.thread.iter().copied().min();
        let is_forward = query.after.or(root).is_some();
        let direction = if is_forward { Direction::Forward } else { Direction::Backward };
        let entries = visible.scan(first.max(root.unwrap_or(0))..=last, direction);
        let mut walk = Walk::new(chunks, &visible, entries);

        let mut thread: HashSet<u64> = query.thread.iter().copied().collect();
        let (mut rows, mut bytes, mut examined) = (Vec::new(), 0, 0);
        let (mut reached, mut next) = (None, None);
        while let Some(stored) = walk.next()? {
            if rows.len() >= size.rows || bytes >= size.bytes || examined == EXAMINED_MAX {
                next = reached;
                break;
            }
            let row = &stored.row;
            (reached, examined) = (Some(row.seq), examined + 1);
            if row.reply_to.is_some_and(|seq| thread.contains(&seq)) {
                thread.insert(row.seq);
            }
            if (thread.is_empty() || thread.contains(&row.seq)) && query.wants(row) {
                bytes += row.body.len();
                rows.push(stored);
            }
        }
        rows.sort_by_key(|stored| stored.row.seq);
        Ok((rows, next))
    }

    /// Blocks.
    pub fn traffic(
        &self,
        project: &ProjectRef,
        voice: &Voice,
        since: Since,
        now: Moment,
    ) -> Result<Traffic, ReadError> {
        let visible = self.visible(project, voice, None)?;
        let chunks = Chunks { replica: self, project: project.id, reach: Reach::Disk };
        let first = visible.start(chunks, since)?.saturating_add(1);
        let entries = visible.scan(first..=u64::MAX, Direction::Backward);
        let (mut walk, mut tally) = (Walk::new(chunks, &visible, entries), Tally::default());
        for _ in 0..EXAMINED_MAX {
            let Some(stored) = walk.next()? else { break };
            tally.add(stored.row);
        }
        Ok(tally.finish(now, walk.next()?.is_some()))
    }

    /// Counts entries, and decodes no row. Blocks.
    pub fn unseen(
        &self,
        project: &ProjectRef,
        voice: &Voice,
        seen: &BTreeMap<Name, u64>,
    ) -> Result<Unseen, ReadError> {
        let mut visible = self.visible(project, voice, None)?;
        let chunks = Chunks { replica: self, project: project.id, reach: Reach::Disk };
        let rooms: Vec<_> = self.state().with_project(project, |it| it.room_list(0).collect());
        let mut counts = BTreeMap::new();
        for (id, info) in rooms {
            let after = seen.get(&info.room).copied().unwrap_or(0).max(visible.expired_seq);
            let (log, seqs) = (LogId::Room(RoomId(id)), after.saturating_add(1)..=info.last_seq);
            let (mut entries, mut rows) = (Scan::new(log, seqs, Direction::Backward, Tags::All), 0);
            while rows < UNSEEN_MAX && entries.next(chunks)?.is_some() {
                rows += 1;
            }
            counts.insert(id, (after, UnseenInRoom { room: info.room, rows }));
        }
        visible.keep_addressed();
        let oldest = counts.values().map(|(after, _)| *after).min().unwrap_or(0);
        let mut addressed = visible.scan(oldest.saturating_add(1)..=u64::MAX, Direction::Backward);
        for _ in 0..EXAMINED_MAX {
            let Some((_, entry)) = addressed.next(chunks)? else { break };
            if Home(entry.tag).log() == LogId::Direct
                && let Some((after, unseen)) = counts.get_mut(&entry.tag)
                && entry.seq > *after
            {
                unseen.rows = UNSEEN_MAX.min(unseen.rows + 1);
            }
        }
        let rooms = counts.into_values().map(|(_, unseen)| unseen);
        Ok(Unseen { rooms: rooms.filter(|unseen| unseen.rows > 0).collect() })
    }
}

//! What a search index needs of a shard: all rows in order, and who is asking for which.

use hubbub_model::{AgentId, AgentRef, Error, Name, ProjectId, Result, RoomId, Row};

use super::rows::Rows;
use super::{Project, Shard, StoredRow, Voice};
use crate::log::{Chunks, Direction, LogId, Merge, Scan, Tags};
use crate::{Reach, ReadError, Replica};

/// A search's filters, as ids.
#[derive(Debug, Clone)]
pub struct Scope {
    pub readers: Vec<AgentId>,
    pub room: Option<RoomId>,
    /// Handles. None means any.
    pub senders: Vec<String>,
}

impl Project {
    pub fn last_seq(&self) -> u64 {
        self.head.last_seq
    }

    pub fn search_scope(
        &self,
        voice: &Voice,
        room: Option<&Name>,
        from: Option<&AgentRef>,
    ) -> Result<Scope> {
        let handles = |written: &AgentRef| {
            let mut handles: Vec<_> =
                self.matching(written).into_iter().map(|id| self.handle(id)).collect();
            handles
                .extend(Some(written.to_string()).filter(|name| name == super::sending::HUBBUB.1));
            Some(handles).filter(|handles| !handles.is_empty()).ok_or_else(|| {
                Error::not_found(format!(
                    "There is no \"{written}\" here. list_peers shows who there is."
                ))
            })
        };
        Ok(Scope {
            readers: self.readers(voice, self.caller(voice)?),
            room: room.map(|name| self.room_named(name)).transpose()?,
            senders: from.map(handles).transpose()?.unwrap_or_default(),
        })
    }
}

impl Replica<Shard> {
    /// The next rows after `seq`, whoever may read them, up to about `bytes_max`, with their size.
    /// Blocks.
    pub fn rows_to_index(
        &self,
        project: ProjectId,
        seq: u64,
        bytes_max: usize,
    ) -> Result<(Vec<StoredRow>, usize), ReadError> {
        let scans = self.state().logs(project).map_or_else(Vec::new, |logs| {
            let first = seq.max(logs.expired_seq) + 1;
            let scan = |log| {
                Scan::new(log, first..=logs.head(log).last_seq, Direction::Forward, Tags::All)
            };
            [LogId::Public, LogId::Direct].map(scan).into()
        });
        let chunks = Chunks { replica: self, project, reach: Reach::Disk };
        let (mut entries, mut rows) = (Merge::new(scans), Rows::new(chunks, &[]));
        let (mut found, mut bytes) = (Vec::new(), 0);
        while bytes < bytes_max
            && let Some((log, entry)) = entries.next(chunks)?
        {
            let stored = rows.whoever_may_read(log, entry)?;
            let Row { subject, refs, tags, audience, body, .. } = &stored.row;
            let texts = subject.iter().chain(refs).chain(tags).chain(audience).chain([body]);
            bytes += size_of::<StoredRow>() + texts.map(String::len).sum::<usize>();
            found.push(stored);
        }
        Ok((found, bytes))
    }
}

//! An agent's mail: its rooms and its inbox, merged in `seq` order up to one applied `seq`.

use hubbub_model::ops::Expired;
use hubbub_model::{AgentId, EncodedRows, Moment, PageBuilder, PageSize, Position};

use super::rows::Rows;
use super::{Project, ProjectRef, Shard};
use crate::log::{Chunks, Direction, LogId, Merge, Scan, Tags};
use crate::{Reach, ReadError, Replica};

#[derive(Debug)]
pub struct Pulled {
    pub rows: EncodedRows,
    /// The `seq` and the time of each.
    pub stamps: Vec<(u64, Moment)>,
    pub next: Position,
    pub truncated: bool,
    pub expired: Option<Expired>,
}

impl Project {
    /// The position after every row that is due to the agent so far.
    fn end_of_mail(&self, id: AgentId) -> Position {
        Position { seq: self.head.last_seq, count: self.ever_due(id) }
    }

    /// Whether a pull could have returned this position.
    pub fn has_reached(&self, id: AgentId, position: Position) -> bool {
        let end = self.end_of_mail(id);
        position.seq <= end.seq && position.count <= end.count
    }

    /// A scan of each log that has mail for the agent after `seq`. Quiet rooms cost no read.
    fn mail_after(&self, id: AgentId, seq: u64) -> Vec<Scan> {
        let stays = self.agent(id).subscriptions.iter().map(|stay| {
            (LogId::Room(stay.room), stay.after_seq.max(seq), stay.until_seq, Tags::Except(id.0))
        });
        stays
            .chain([(LogId::Inbox(id), seq, None, Tags::All)])
            .filter_map(|(log, after, until, tags)| {
                let until = until.unwrap_or_else(|| self.logs.head(log).last_seq);
                (after < until).then(|| Scan::new(log, after + 1..=until, Direction::Forward, tags))
            })
            .collect()
    }
}

impl Replica<Shard> {
    pub fn pull(
        &self,
        project: &ProjectRef,
        agent: AgentId,
        from: Position,
        size: PageSize,
        reach: Reach,
    ) -> Result<Pulled, ReadError> {
        let (end, expired_seq, scans) = self.state().with_project(project, |project| {
            let expired_seq = project.expired_seq();
            (
                project.end_of_mail(agent),
                expired_seq,
                project.mail_after(agent, from.seq.max(expired_seq)),
            )
        });
        let chunks = Chunks { replica: self, project: project.id, reach };
        let (mut next, mut expired) = (from, None);
        if from.seq < expired_seq && from.count < end.count {
            let kept = Merge::new(scans.clone()).count(chunks)?;
            if let missed @ 1.. = (end.count - from.count).saturating_sub(kept) {
                expired = Some(Expired { through_seq: expired_seq, rows: Some(missed) });
                next = Position { seq: expired_seq, count: from.count + missed };
            }
        }
        let readers = [agent];
        let (mut mail, mut rows) = (Merge::new(scans), Rows::new(chunks, &readers));
        let (mut page, mut stamps) = (PageBuilder::new(size), Vec::new());
        // The count says when the mail is exhausted, which saves stepping over the agent's own
        // rows.
        while next.count < end.count
            && let Some((log, entry)) = mail.next(chunks)?
        {
            let seq = entry.seq;
            let Some(at) = rows.add_to(&mut page, log, entry)? else {
                return Ok(Pulled { rows: page.finish(), stamps, next, truncated: true, expired });
            };
            stamps.push((seq, at));
            next = Position { seq, count: next.count + 1 };
        }
        // Not the project's last seq: that would tell of rows that the agent may not read.
        let next = Position { count: end.count, ..next };
        Ok(Pulled { rows: page.finish(), stamps, next, truncated: false, expired })
    }
}

//! Who has yet to read a row. Nothing is stored for this: cursors and stays in rooms tell it.

use hubbub_model::AgentId;

use super::agent::Subscription;
use super::{Overlay, Project, StoredRow};

const NAMED_MAX: usize = 100;

impl Project {
    pub fn unread_by(&self, stored: &StoredRow, overlay: &Overlay<'_>) -> Vec<String> {
        let seq = stored.row.seq;
        // A stay is kept until all of its rows are acknowledged.
        let spans_it = |stay: &Subscription| {
            stay.room == stored.room
                && stay.after_seq < seq
                && stay.until_seq.is_none_or(|until| until >= seq)
        };
        let agents = self.agents.from(0).map(|(id, agent)| (AgentId(id), agent));
        let due = agents.filter(|(id, agent)| match stored.audience.is_empty() {
            true => stored.notified.contains(id) || agent.subscriptions.iter().any(spans_it),
            false => stored.audience.contains(id),
        });
        let unread = due.filter(|(id, agent)| {
            agent.progress.merge((overlay.presence)(*id).progress).acknowledged.seq < seq
                && (overlay.is_member)(agent.account)
        });
        let handles = unread.map(|(id, _)| self.handle(id));
        handles.filter(|handle| *handle != stored.row.from).take(NAMED_MAX).collect()
    }
}

//! What a span is about: names and numbers, never text that an agent wrote.

use hubbub_model::ops::Sent;
use hubbub_model::task::Act;
use hubbub_model::{Name, Row};
use smol_str::SmolStr;

#[derive(Debug, Clone, Default)]
pub struct About {
    pub project: Option<Name>,
    pub room: Option<Name>,
    /// The handle of whoever sends, receives or calls.
    pub agent: Option<SmolStr>,
    pub act: Option<Act>,
    pub task_id: Option<SmolStr>,
    pub seq: Option<u64>,
}

impl About {
    /// A reply inherits its room and task, so only the outcome of a send is sure of them.
    pub fn learn_from(&mut self, sent: &Sent) {
        (self.room, self.agent) = (Some(sent.room.clone()), Some(SmolStr::new(&sent.from)));
        (self.task_id, self.seq) = (sent.task_id.as_ref().map(SmolStr::new), Some(sent.seq));
    }

    /// For rows of one room and one task.
    pub(crate) fn narrowed_to(&self, rows: &[Row]) -> Self {
        let (first, only) = (rows.first(), rows.first().filter(|_| rows.len() == 1));
        Self {
            room: first.map(|row| row.room.clone()),
            task_id: first.and_then(|row| row.task_id.as_ref().map(SmolStr::new)),
            act: only.and_then(|row| row.act),
            seq: only.map(|row| row.seq),
            ..self.clone()
        }
    }
}

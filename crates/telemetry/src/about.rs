//! The attributes that say what a span is about. They are names and numbers, never text that an
//! agent wrote.

use std::sync::Arc;

use hubbub_model::ops::Sent;
use hubbub_model::task::Act;
use hubbub_model::{Name, Row};
use opentelemetry::KeyValue;

#[derive(Debug, Clone, Default)]
pub struct About {
    pub project: Option<Name>,
    pub room: Option<Name>,
    /// The handle of whoever sends, receives or calls.
    pub agent: Option<String>,
    pub act: Option<Act>,
    pub task_id: Option<String>,
    pub seq: Option<u64>,
}

impl About {
    /// A reply inherits its room and task, so only the outcome of a send is sure of them.
    pub fn learn_from(&mut self, sent: &Sent) {
        (self.room, self.agent) = (Some(sent.room.clone()), Some(sent.from.clone()));
        (self.task_id, self.seq) = (sent.task_id.clone(), Some(sent.seq));
    }

    /// For rows of one room and one task.
    pub(crate) fn narrowed_to(&self, rows: &[Row]) -> Self {
        let (first, only) = (rows.first(), rows.first().filter(|_| rows.len() == 1));
        Self {
            room: first.map(|row| row.room.clone()),
            task_id: first.and_then(|row| row.task_id.clone()),
            act: only.and_then(|row| row.act),
            seq: only.map(|row| row.seq),
            ..self.clone()
        }
    }

    /// The room, by a name that no other project's has.
    pub(crate) fn destination(&self) -> Option<String> {
        self.in_project(self.room.as_ref()?.as_str())
    }

    fn in_project(&self, name: &str) -> Option<String> {
        Some([self.project.as_ref()?.as_str(), "/", name].concat())
    }

    pub(crate) fn attributes(&self) -> Vec<KeyValue> {
        let conversation = self.task_id.as_ref().and_then(|id| self.in_project(id));
        let (destination, seq) = (self.destination(), self.seq.map(|seq| seq.to_string()));
        let act = self.act.map(|act| act.to_string());
        let values = [
            ("hubbub.project", self.project.as_ref().map(Name::as_str)),
            ("hubbub.room", self.room.as_ref().map(Name::as_str)),
            ("hubbub.act", act.as_deref()),
            ("hubbub.task.id", self.task_id.as_deref()),
            ("gen_ai.agent.name", self.agent.as_deref()),
            ("messaging.destination.name", destination.as_deref()),
            ("messaging.message.conversation_id", conversation.as_deref()),
            ("messaging.message.id", seq.as_deref()),
        ];
        let known = |(key, value): (&'static str, Option<&str>)| {
            Some(KeyValue::new(key, Arc::<str>::from(value?)))
        };
        values.into_iter().filter_map(known).collect()
    }
}

//! A send's spans on the leader, and the context that its row keeps.

use std::ops::Range;
use std::time::Instant;

use bytes::Bytes;
use hubbub_cluster::Refusal;
use hubbub_model::ops::{SendMessage, Sent};
use hubbub_model::{Code, Name, TraceContext};
use hubbub_store::codec;
use hubbub_store::shard::Voice;
use hubbub_telemetry::{About, Append};

use super::Site;

impl Site {
    /// A row that would go unrecorded joins the trace of its task's `ask`, so that sampling keeps a
    /// task whole.
    pub(super) fn begin_append(
        &self,
        caller: Option<TraceContext>,
        voice: &Voice,
        send: &SendMessage,
    ) -> Option<Box<Append>> {
        let telemetry = Some(&self.node.telemetry).filter(|it| it.is_tracing())?;
        let ask = || self.ask_of(send.task_id.as_deref()).filter(TraceContext::is_sampled);
        let parent = caller.filter(TraceContext::is_sampled).or_else(ask)?;
        let mut append = telemetry.append(parent)?;
        *append.about() = About {
            room: Some(send.room.clone().unwrap_or(Name::MAIN)),
            act: send.act,
            ..about(&self.project.name, voice)
        };
        Some(append)
    }

    pub(super) fn end_append(
        &self,
        append: &mut Append,
        outcome: &Result<Bytes, Refusal>,
        commit: Option<Range<Instant>>,
    ) {
        if let Some(during) = commit {
            append.commit(during);
        }
        match outcome.as_ref().map(|outcome| codec::decode_outcome::<Sent>(outcome)) {
            Ok(Ok(Ok(sent))) => {
                append.about().learn_from(&sent);
                self.ask_of(sent.task_id.as_deref()).inspect(|ask| append.follows(*ask));
            }
            Ok(Ok(Err(error))) => append.fail(error.code),
            Ok(Err(_)) | Err(Refusal::Unknown) => append.fail(Code::OutcomeUnknown),
            Err(_) => append.fail(Code::Unavailable),
        }
    }

    fn ask_of(&self, task_id: Option<&str>) -> Option<TraceContext> {
        task_id.and_then(|id| self.look(|project| project.trace_of_task(id)))
    }
}

/// A speaker in a project, as far as is known without its records.
pub fn about(project: &Name, voice: &Voice) -> About {
    let handle = |persona: &Name| {
        [project.as_str(), ":", voice.name.as_str(), ".", persona.as_str()].into_iter().collect()
    };
    About { project: Some(project.clone()), agent: voice.persona().map(handle), ..About::default() }
}

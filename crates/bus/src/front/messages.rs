//! Sending and reading rows.

use hubbub_model::file::FileId;
use hubbub_model::ops::{CheckMessages, Page, PullMessages, SendMessage, Sent};
use hubbub_model::suggest::quoted;
use hubbub_model::{
    CursorKind, CursorSeal, Error, Limits, Moment, Name, Position, Result, task, thread,
};
use hubbub_store::shard::{History, HistoryQuery, Labels, Since};
use hubbub_telemetry::describe;

use super::pages::{EncodedPage, ReadPage};
use super::{Call, Perform};
use crate::now;
use crate::request::Ask;

impl Perform for SendMessage {
    async fn perform(self, call: Call<'_>) -> Result<Sent> {
        Limits::check("body", self.body.len(), "bytes", call.node.limits.body_bytes_max)?;
        Limits::check("audience", self.audience.len(), "agents", Limits::AUDIENCE_MAX)?;
        Limits::check_label("subject", self.subject.as_deref())?;
        Limits::check_label("task_id", self.task_id.as_deref())?;
        let mut target = call.target().await?;
        if !target.voice.is_named() && (self.host.is_some() || self.path.is_some()) {
            let seat = hubbub_model::Seat::checked(self.host.as_deref(), self.path.as_deref())?;
            target = Box::pin(call.seated(target, seat)).await?;
        }
        let project = &target.project.name;
        let pointer = |what, typed: &str| thread::pointer(what, typed, project);
        let send = Self {
            subject_ref: self.subject_ref.map(|it| pointer("subject_ref", &it)).transpose()?,
            refs: links("refs", self.refs, pointer)?,
            tags_add: links("tags_add", self.tags_add, thread::tag)?,
            tags_remove: links("tags_remove", self.tags_remove, thread::tag)?,
            after: links("after", self.after, |_, id| task::seq_of(id).map(task::id_of))?,
            files: links("files", self.files, |_, id| Ok(id.parse::<FileId>()?.to_string()))?,
            // The seat is not content: a retry from another working tree is the same send.
            host: None,
            path: None,
            ..self
        };
        describe(|about| about.act = send.act);
        let sent: Sent = call.write_to(target, send, Ask::Send).await?;
        describe(|about| about.learn_from(&sent));
        Ok(sent)
    }
}

/// A list of a row's, with each item once and in its one spelling.
fn links<'a>(
    what: &'a str,
    typed: Vec<String>,
    spell: impl Fn(&'a str, &str) -> Result<String>,
) -> Result<Vec<String>> {
    Limits::check(what, typed.len(), "items", Limits::LINKS_MAX)?;
    let spelled: Vec<_> = typed.iter().map(|item| spell(what, item)).collect::<Result<_>>()?;
    Ok(thread::carried(&[], &spelled, &[]))
}

impl ReadPage for PullMessages {
    async fn read(self, call: Call<'_>) -> Result<EncodedPage> {
        let size = call.node.limits.page_size(self.limit, self.max_bytes)?;
        let cursor = self.cursor.filter(|cursor| cursor.len() <= Limits::LABEL_BYTES_MAX);
        let pull = Ask::Pull { cursor, size, process: call.caller.connection.process };
        call.receive(call.target().await?, (pull, self.wait_ms), |it: &EncodedPage| &it.messages)
            .await
    }
}

impl ReadPage for CheckMessages {
    async fn read(self, call: Call<'_>) -> Result<EncodedPage> {
        let limits = &call.node.limits;
        let last = self.last.map(|last| limits.page_rows("last", Some(last))).transpose()?;
        let size = limits.page_size(self.limit.or(last), self.max_bytes)?;
        let target = call.target().await?;
        let seal = call.node.seal(target.project.id, CursorKind::History);
        let History { rows, next_seq, truncated, expired, unread_by } = match (
            self.seq,
            self.offset,
        ) {
            (Some(seq), offset) => {
                let offset = offset.unwrap_or_default();
                call.read(target, Ask::Row { room: self.room, seq, offset, size }).await?
            }
            (None, Some(1..)) => {
                return Err(Error::invalid_argument(
                    "`offset` is a place in one row's body, so it needs `seq`. To read the next \
                     page, pass `next_cursor` as `cursor`.",
                ));
            }
            (None, _) => {
                let named = self.cursor.or(self.since);
                let since = named.map_or(Ok(Since::Seq(0)), |text| since(&text, seal, now()))?;
                let labels = labels(self.task, self.subject_ref, self.tag, &target.project.name)?;
                let query = HistoryQuery { room: self.room, labels, since, last, size };
                // A read that waits follows the rows as they come, as a stream of events does.
                match (Ask::History(query), self.wait_ms) {
                    (ask, None | Some(0)) => call.read(target, ask).await?,
                    waiting => call.receive(target, waiting, |it: &History| &it.rows).await?,
                }
            }
        };
        let next_cursor = seal.write(Position { seq: next_seq, count: 0 });
        Ok(Page { expired, unread_by, ..Page::encoded(rows, next_cursor, truncated) })
    }
}

pub(super) fn labels(
    task: Option<String>,
    subject_ref: Option<String>,
    tag: Option<String>,
    project: &Name,
) -> Result<Labels> {
    let pointer = |typed: String| thread::pointer("subject_ref", &typed, project);
    Ok(Labels {
        task_id: task.map(|id| task::seq_of(&id).map(task::id_of)).transpose()?,
        subject_ref: subject_ref.map(pointer).transpose()?,
        tag: tag.map(|tag| thread::tag("tag", &tag)).transpose()?,
    })
}

/// A seq starts with a digit or `#`, an instant with a digit, and a cursor with a letter.
pub(super) fn since(text: &str, seal: CursorSeal, now: Moment) -> Result<Since> {
    Limits::check_label("since", Some(text))?;
    let text = text.trim();
    if let Ok(seq) = text.trim_start_matches('#').parse() {
        return Ok(Since::Seq(seq));
    }
    if let Some(position) = seal.read(text) {
        return Ok(Since::Seq(position.seq));
    }
    Moment::parse(text, now).map(Since::Instant).map_err(|not_an_instant| {
        if !text.starts_with(char::is_alphabetic) {
            return not_an_instant;
        }
        Error::invalid_argument(format!(
            "{} is not a `next_cursor` of this tool in this project. Pass one as it came, or \
             a seq, a date, or an age such as 15m.",
            quoted(text)
        ))
    })
}

#[cfg(test)]
mod tests {
    use hubbub_model::{AgentId, ProjectId};

    use super::*;

    #[test]
    fn since_is_a_seq_a_cursor_or_an_instant() {
        let seal = CursorSeal { cluster: 1, project: ProjectId(1), kind: CursorKind::History };
        let read = |text: &str| since(text, seal, Moment(1_000_000));
        let position = Position { seq: 9, count: 0 };
        assert!(matches!(read(" 42 "), Ok(Since::Seq(42))));
        assert!(matches!(read(&seal.write(position)), Ok(Since::Seq(9))));
        assert!(matches!(read("15m"), Ok(Since::Instant(Moment(100_000)))));
        let of_a_pull = CursorSeal { kind: CursorKind::Pull(AgentId(0)), ..seal }.write(position);
        assert!(read(&of_a_pull).unwrap_err().message.contains("next_cursor"));
        assert!(read("01/02/2027").unwrap_err().message.contains("year, month, day"));
    }
}

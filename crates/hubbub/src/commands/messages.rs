//! `hubbub send`, `tail` and `search`.

use std::io::{IsTerminal, stdin};
use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use hubbub_model::ops::{CheckMessages, SearchMessages, SendMessage};
use hubbub_model::task::Act;
use hubbub_model::{AgentRef, Error, Limits, Name};

use super::rows::Reader;
use super::{AsAgent, Format, files, read_stdin};
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub send The build is green
  hubbub send --to reviewer --subject 'PR 46' Please look at the parser
  git diff | hubbub send --room review --reply-to 42
  hubbub send --file crash.log It failed again
  hubbub send --act ask --subject 'Fix the parser' It drops a BOM
  hubbub send --act approve --task t42 Looks right")]
pub struct Send {
    /// The message. Without it, or with -, it is read from stdin
    body: Vec<String>,
    /// The room [default: main]
    #[arg(long)]
    room: Option<Name>,
    /// Send a direct message that only these agents can read
    #[arg(long, visible_alias = "audience", value_name = "AGENT,..", value_delimiter = ',')]
    to: Vec<AgentRef>,
    /// Answer this row, in its room and to its audience
    #[arg(long, value_name = "SEQ")]
    reply_to: Option<u64>,
    /// A title for the message
    #[arg(long)]
    subject: Option<String>,
    /// What the message does to a task: ask, ack, delegate, review, approve, deny, done, fail or
    /// cancel
    #[arg(long)]
    act: Option<Act>,
    /// The task that it belongs to, such as t42
    #[arg(long, visible_alias = "task-id", value_name = "ID")]
    task: Option<String>,
    /// Who gets the task, or its review
    #[arg(long, value_name = "AGENT")]
    assignee: Option<AgentRef>,
    /// Tasks that must be done before the one that is asked for
    #[arg(long, value_name = "ID,..", value_delimiter = ',')]
    after: Vec<String>,
    /// What its thread is about, such as demo:#46
    #[arg(long, value_name = "POINTER")]
    subject_ref: Option<String>,
    /// Tags to add. An agent's name also delivers the message to it
    #[arg(long = "tag", value_name = "TAG,..", value_delimiter = ',')]
    tags_add: Vec<String>,
    /// A file to upload and attach. Repeat it for more
    #[arg(long = "file", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Makes it safe to run the command again: for 24 hours, the same key sends nothing new
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn send(arguments: Send) -> anyhow::Result<()> {
    let Send { body, room, to: audience, reply_to, subject, act, task: task_id, .. } = arguments;
    let Send { assignee, after, subject_ref, tags_add, files: paths, .. } = arguments;
    let mut session = arguments.speaker.connect()?;
    session.common.idempotency_key = arguments.idempotency_key;
    let body = match body.join(" ").as_str() {
        "" if !paths.is_empty() => {
            paths.iter().map(|path| files::name_of(path)).collect::<Vec<_>>().join(", ")
        }
        "" if stdin().is_terminal() => String::new(),
        "" if body.is_empty() => read_stdin().await?,
        "-" => read_stdin().await?,
        words => words.to_owned(),
    };
    if body.is_empty() {
        let advice = "The message is empty. Write it after `hubbub send`, or pipe it in.";
        return Err(Error::invalid_argument(advice).into());
    }
    let files = files::upload(&session, paths).await?;
    let message = SendMessage { body, room, audience, reply_to, subject, ..Default::default() };
    let message =
        SendMessage { act, task_id, assignee, after, subject_ref, tags_add, files, ..message };
    let sent = session.call(message).await?;
    let task = sent.task_id.as_ref().map(|id| format!(", in task {id}")).unwrap_or_default();
    arguments
        .format
        .print(&sent, || format!("Sent {} to #{} as {}{task}", sent.seq, sent.room, sent.from))
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  hubbub search parse_args BOM --since 2d")]
pub struct Search {
    /// Words, identifiers or paths
    #[arg(required = true)]
    query: Vec<String>,
    /// Only this room [default: all]
    #[arg(long)]
    room: Option<Name>,
    /// Only this sender's
    #[arg(long, value_name = "AGENT")]
    from: Option<AgentRef>,
    /// Only after a row's number, a date, or an age such as 2d
    #[arg(long)]
    since: Option<String>,
    /// How many of the best to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn search(
    Search { query, room, from, since, limit, speaker, format }: Search,
) -> anyhow::Result<()> {
    let search = SearchMessages {
        query: query.join(" "),
        room,
        from,
        since,
        limit: Some(limit),
        cursor: None,
    };
    let found = speaker.connect()?.call(search).await?;
    if found.messages.is_empty() && !format.json {
        terminal::note("No message matches.");
        return Ok(());
    }
    format.print(&found, || found.messages.iter().map(terminal::row).collect::<Vec<_>>().join("\n"))
}

#[derive(clap::Args)]
#[command(after_help = "\
It marks nothing as read. With --json, each row is one line.

Examples:
  hubbub tail
  hubbub tail --room review -n 100 --no-follow --json")]
pub struct Tail {
    /// How many of the latest rows to start with, up to 1000. `hubbub project export` prints all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20,
          value_parser = RangedU64ValueParser::<usize>::new().range(0..=1000))]
    last: usize,
    /// Stop after those
    #[arg(long)]
    no_follow: bool,
    /// Only this room [default: all]
    #[arg(long)]
    room: Option<Name>,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn tail(arguments: Tail) -> anyhow::Result<()> {
    let Tail { last, no_follow, room, speaker, format } = arguments;
    let reader = Reader { session: speaker.connect()?, outlasts_outages: !no_follow };
    let in_room = CheckMessages { room, ..Default::default() };
    // Even `-n 0` reads one row, to learn where the log ends.
    let mut page =
        reader.session.call(CheckMessages { last: Some(last.max(1)), ..in_room.clone() }).await?;
    page.messages.truncate(last);
    let mut rows_left = if no_follow { last } else { usize::MAX };
    loop {
        for row in page.messages.into_iter().take(rows_left) {
            let row = reader.whole(row).await?;
            format.print(&row, || terminal::row(&row))?;
            rows_left -= 1;
        }
        if no_follow && (!page.truncated || rows_left == 0) {
            return Ok(());
        }
        let wait_ms = (!no_follow).then_some(Limits::DEFAULT.wait_ms_max);
        let next = CheckMessages { cursor: Some(page.next_cursor), wait_ms, ..in_room.clone() };
        page = reader.read(next).await?;
    }
}

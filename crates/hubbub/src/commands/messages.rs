//! `hubbub send` and `hubbub tail`.

use std::io::{IsTerminal, stdin};

use clap::builder::RangedU64ValueParser;
use hubbub_model::ops::{CheckMessages, SendMessage};
use hubbub_model::{AgentRef, Error, Limits, Name};

use super::rows::Reader;
use super::{AsAgent, Format, read_stdin};
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub send The build is green
  hubbub send --to reviewer --subject 'PR 46' Please look at the parser
  git diff | hubbub send --room review --reply-to 42")]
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
    /// Makes it safe to run the command again: for 24 hours, the same key sends nothing new
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    speaker: AsAgent,
    #[command(flatten)]
    format: Format,
}

pub async fn send(arguments: Send) -> anyhow::Result<()> {
    let Send { body, room, to, reply_to, subject, idempotency_key, speaker, format } = arguments;
    let mut session = speaker.connect()?;
    session.common.idempotency_key = idempotency_key;
    let body = match body.join(" ").as_str() {
        "" if stdin().is_terminal() => String::new(),
        "" if body.is_empty() => read_stdin().await?,
        "-" => read_stdin().await?,
        words => words.to_owned(),
    };
    if body.is_empty() {
        let advice = "The message is empty. Write it after `hubbub send`, or pipe it in.";
        return Err(Error::invalid_argument(advice).into());
    }
    let message = SendMessage { body, room, audience: to, reply_to, subject, ..Default::default() };
    let sent = session.call(message).await?;
    format.print(&sent, || format!("Sent {} to #{} as {}", sent.seq, sent.room, sent.from))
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

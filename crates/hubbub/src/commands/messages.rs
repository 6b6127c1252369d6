//! `hubbub send` and `hubbub tail`.

use std::io::{IsTerminal, stdin};
use std::time::Duration;

use hubbub_model::ops::{CheckMessages, Page, SendMessage};
use hubbub_model::{AgentRef, Code, Error, Limits, Name, Result, Row};

use super::{AsAgent, Format, Session, read_stdin};
use crate::terminal;

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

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
    /// How many of the latest rows to start with
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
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

struct Reader {
    session: Session,
    outlasts_outages: bool,
}

impl Reader {
    async fn read(&self, request: CheckMessages) -> Result<Page> {
        let mut reported = false;
        loop {
            match self.session.call(request.clone()).await {
                Err(error) if self.outlasts_outages && error.code == Code::Unavailable => {
                    if !std::mem::replace(&mut reported, true) {
                        terminal::note(format!("Still trying. {error}"));
                    }
                    tokio::time::sleep(RECONNECT_PAUSE).await;
                }
                answer => return answer,
            }
        }
    }

    /// The row with all of its body, which a page may have cut.
    async fn whole(&self, mut row: Row) -> Result<Row> {
        while let offset @ Some(_) = row.next_offset.take() {
            let request = CheckMessages { seq: Some(row.seq), offset, ..Default::default() };
            if let Some(rest) = self.read(request).await?.messages.pop() {
                row.body.push_str(&rest.body);
                row.next_offset = rest.next_offset;
            }
        }
        Ok(row)
    }
}

//! The commands that call a running node, and the options that they share.

pub mod accounts;
pub mod agents;
pub mod backup;
pub mod call;
pub mod catalog;
pub mod cluster;
pub mod dashboard;
pub mod files;
pub mod harnesses;
pub mod login;
pub mod members;
pub mod messages;
pub mod open;
pub mod projects;
pub mod recall;
pub mod reservations;
mod reset_admin;
mod rows;
pub mod tasks;
pub mod tokens;

use anyhow::Context;
use hubbub_client::{Client, Credentials, Speaker};
use hubbub_harness::Workplace;
use hubbub_model::ops::{Common, More, Operation};
use hubbub_model::{AgentRef, Error, Name};
use serde::Serialize;
use tokio::io::AsyncReadExt;

use crate::terminal;

/// More than any node takes in one request by default.
const STDIN_BYTES_MAX: u64 = 64 << 20;
/// The `limit` for a list that is read to its end.
const LONG_PAGE: Option<usize> = Some(hubbub_model::Limits::DEFAULT.page_rows_max);

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Format {
    fn print(self, value: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        if self.json { terminal::print_json(value) } else { terminal::print(text()) }
    }

    /// A table, or `{name: items}` as the tool itself gives it.
    fn print_list<T: Serialize, const N: usize>(
        self,
        (name, items): (&str, &[T]),
        headings: [&str; N],
        cells: impl Fn(&T) -> [String; N],
    ) -> anyhow::Result<()> {
        let value = serde_json::json!({ name: items });
        self.print(&value, || terminal::table(headings, items.iter().map(cells)))
    }
}

#[derive(clap::Args)]
struct InProject {
    /// The project [default: the one in the repository's .hubbub.toml, or your only one]
    #[arg(long, env = "HUBBUB_PROJECT", global = true)]
    project: Option<Name>,
}

#[derive(clap::Args)]
struct AsAgent {
    #[command(flatten)]
    place: InProject,
    /// Act as this agent of yours [default: as yourself]
    #[arg(long, env = "HUBBUB_AGENT")]
    agent: Option<AgentRef>,
}

impl InProject {
    /// The option, or else the repository's project.
    fn or_default(self) -> hubbub_model::Result<Option<Name>> {
        Ok(AsAgent { place: self, agent: None }.defaults()?.project)
    }

    fn connect(self) -> hubbub_model::Result<Session> {
        AsAgent { place: self, agent: None }.connect()
    }
}

impl AsAgent {
    /// The options, with the repository's project if they name none.
    fn defaults(&self) -> hubbub_model::Result<Speaker> {
        let agent = self.agent.clone();
        let named = agent.as_ref().and_then(|it| it.project.clone()).or(self.place.project.clone());
        let project = if named.is_some() { named } else { Workplace::here().project()? };
        Ok(Speaker { project, agent })
    }

    /// The options go as arguments too, so one that contradicts the token's pin is refused.
    fn connect(self) -> hubbub_model::Result<Session> {
        let client = Session::new()?.client.speaking_as(self.defaults()?);
        let Self { place: InProject { project }, agent } = self;
        Ok(Session { client, common: Common { project, agent, idempotency_key: None } })
    }
}

/// A client, and the arguments that all of a command's calls carry.
struct Session {
    client: Client,
    common: Common,
}

impl Session {
    fn new() -> hubbub_model::Result<Self> {
        Ok(Self { client: Client::new(Credentials::find()?)?, common: Common::default() })
    }

    async fn call<O: Operation>(&self, arguments: O) -> hubbub_model::Result<O::Output> {
        self.client.call(&self.common, &arguments).await
    }

    /// Every item of a list. `page` makes the call for a cursor, and `split` opens its result.
    async fn list<O: Operation, T>(
        &self,
        page: impl Fn(Option<String>) -> O,
        split: impl Fn(O::Output) -> (Vec<T>, More),
    ) -> hubbub_model::Result<Vec<T>> {
        self.list_up_to(usize::MAX, page, split).await
    }

    async fn list_up_to<O: Operation, T>(
        &self,
        count_max: usize,
        page: impl Fn(Option<String>) -> O,
        split: impl Fn(O::Output) -> (Vec<T>, More),
    ) -> hubbub_model::Result<Vec<T>> {
        let (mut all, mut cursor) = (Vec::new(), None);
        loop {
            let (items, more) = split(self.call(page(cursor)).await?);
            all.extend(items);
            cursor = more.next_cursor.filter(|_| more.truncated);
            if cursor.is_none() || all.len() >= count_max {
                all.truncate(count_max);
                return Ok(all);
            }
        }
    }
}

/// The text on stdin, without the byte order mark and last line end that programs add.
async fn read_stdin() -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let mut stdin = tokio::io::stdin().take(STDIN_BYTES_MAX);
    stdin.read_to_end(&mut bytes).await.context("Cannot read stdin")?;
    if stdin.limit() == 0 {
        return Err(Error::too_large("Stdin holds 64 MiB or more. Send less.").into());
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| Error::invalid_argument("Stdin is not UTF-8 text. Convert it first."))?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text).to_owned())
}

//! What a person asks for that takes a call or a file. One job runs at a time.

use std::process::Stdio;

use anyhow::Context;
use hubbub_client::{Client, Credentials, NodeUrls};
use hubbub_harness::Harness;
use hubbub_harness::install::{self, Machine};
use hubbub_model::ops::{CheckMessages, Common, CreateRoom, SendMessage, Sent};
use hubbub_model::{Name, Row};
use tokio::task::spawn_blocking;

use super::feed::read_page;
use crate::commands::{Session, login};

#[derive(Clone)]
pub struct Login {
    client: Client,
    pub nodes: NodeUrls,
    /// It was typed here, so it outranks the environment.
    is_typed: bool,
}

impl Login {
    pub fn new(credentials: Credentials, is_typed: bool) -> hubbub_model::Result<Self> {
        let nodes = credentials.nodes.clone();
        Ok(Self { client: Client::new(credentials)?.impatient(), nodes, is_typed })
    }

    pub(super) fn session(&self, project: Option<Name>) -> Session {
        Session { client: self.client.clone(), common: Common { project, ..Default::default() } }
    }
}

pub enum Job {
    LogIn(Credentials),
    /// With its idempotency key.
    Send(Box<SendMessage>, String),
    CreateRoom(CreateRoom),
    ReadRow(u64),
    ReadTask(String),
    ListHarnesses,
    AddHarness(Harness),
}

pub enum Done {
    /// With what to tell the person.
    LoggedIn(Login, String),
    Sent(Sent),
    Room(Name),
    /// A title, rows, and a text to follow them.
    Read(String, Vec<Row>, String),
    /// Each with its state on this machine.
    Harnesses(Vec<(Harness, &'static str)>),
}

impl Job {
    pub async fn run(self, login: Option<Login>, project: Option<Name>) -> anyhow::Result<Done> {
        let session = || Some(login.as_ref()?.session(project.clone()));
        let session = || session().context("Log in first.");
        Ok(match self {
            Self::LogIn(credentials) => {
                let saved = login::test_and_save(credentials.clone()).await?;
                Done::LoggedIn(Login::new(credentials, true)?, saved)
            }
            Self::Send(message, key) => {
                let mut session = session()?;
                session.common.idempotency_key = Some(key);
                Done::Sent(session.call(*message).await?)
            }
            Self::CreateRoom(room) => Done::Room(session()?.call(room).await?.room),
            Self::ReadRow(seq) => read_row(&session()?, seq).await?,
            Self::ReadTask(id) => {
                let thread = CheckMessages { task: Some(id.clone()), ..Default::default() };
                let page = read_page(&session()?, thread).await?;
                let rest =
                    if page.truncated { "The task has more rows than fit here." } else { "" };
                Done::Read(format!("Task {id}"), page.messages, rest.to_owned())
            }
            Self::ListHarnesses => Done::Harnesses(spawn_blocking(harnesses).await??),
            Self::AddHarness(harness) => {
                add(harness, login.as_ref().is_some_and(|it| it.is_typed)).await?
            }
        })
    }
}

async fn read_row(session: &Session, seq: u64) -> anyhow::Result<Done> {
    let mut page = session.call(CheckMessages { seq: Some(seq), ..Default::default() }).await?;
    let mut row = page.messages.pop().context("The message is gone.")?;
    while let Some(rest) = row.rest() {
        row.go_on(session.call(rest).await?);
    }
    let receipt = match row.unread_by.as_deref().unwrap_or_default() {
        [] => "No agent has it waiting.".to_owned(),
        agents => format!("Yet to be read by {}.", agents.join(", ")),
    };
    Ok(Done::Read(format!("Message {seq}"), vec![row], receipt))
}

fn harnesses() -> hubbub_model::Result<Vec<(Harness, &'static str)>> {
    let machine = Machine::here()?;
    let state = |harness| {
        if install::inspect(&machine, harness).iter().any(|(_, found)| found.is_ok()) {
            "has hubbub"
        } else if machine.has(harness) {
            "found on this machine"
        } else {
            "not found"
        }
    };
    Ok(Harness::all().map(|harness| (harness, state(harness))).collect())
}

/// Runs `hubbub mcp add`, whose advice is then shown as it is.
async fn add(harness: Harness, is_login_typed: bool) -> anyhow::Result<Done> {
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command.args(["mcp", "add", &harness.to_string()]).stdin(Stdio::null());
    if is_login_typed {
        command.env_remove("HUBBUB_URL").env_remove("HUBBUB_TOKEN");
    }
    let output = command.output().await.context("Cannot run `hubbub mcp add`")?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Ok(Done::Read(format!("hubbub mcp add {harness}"), Vec::new(), said))
}

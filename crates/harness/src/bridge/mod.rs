//! The bridge: it joins as an agent, starts a harness, and pushes the agent's rows into it.
//!
//! The bus is its only queue. A row stays unread there until the turn that read it has ended, so
//! whatever dies, the next start carries on from the first row that was not dealt with.

mod acp;
mod codex;
mod delivery;
mod dialect;
mod launch;
mod permissions;
mod process;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use hubbub_client::{Client, Credentials, Speaker, login};
use hubbub_model::ops::{Attend, Common, Join, Leave, SendMessage};
use hubbub_model::{AgentRef, Code, Error, Name, ProcessId, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use self::delivery::Life;
use self::dialect::{Dialect, Opening};
use self::launch::Launch;
use self::permissions::Judge;
pub use self::permissions::Permissions;
use self::process::Process;
use crate::attendance::{self, outlasting_outages};
use crate::record::{Content, Record};
use crate::streak::Streak;
pub use crate::streak::WAKES_MAX;
use crate::{Harness, Workplace, access, cannot, off_thread, own_program};

const BACK_OFF_MIN: Duration = Duration::from_millis(500);
const BACK_OFF_MAX: Duration = Duration::from_secs(60);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);
const UNNAMED_MAX: usize = 64;
/// Its person is told after this many starts in a row that finished no turn.
const FAILURES_UNTOLD: u32 = 3;

pub struct Options {
    pub harness: Harness,
    pub project: Option<Name>,
    pub agent: Option<AgentRef>,
    pub rooms: Vec<Name>,
    pub role: Option<String>,
    pub prompt: Option<String>,
    /// Absolute.
    pub cwd: PathBuf,
    pub permissions: Permissions,
    pub wakes_max: u32,
    /// Starts a new conversation in place of the last one.
    pub fresh: bool,
    pub takeover: bool,
}

/// What a bridge remembers for its next start in the same place.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Memory {
    agent: Option<AgentRef>,
    conversation: Option<String>,
    streak: Streak,
}

impl Content for Memory {
    const FOLDER: &'static str = "bridges";
}

struct Bridge<'a> {
    options: &'a Options,
    launch: Launch,
    client: Client,
    handle: AgentRef,
    process_id: ProcessId,
    /// For the harness's stdio server. Some harnesses would show a variable in their arguments.
    credentials_file: PathBuf,
    /// The cursor after the last row that the model has had.
    taken: watch::Sender<Option<String>>,
    /// The tasks in which it waits for its person's verdict.
    questions: RefCell<BTreeSet<String>>,
    report: &'a dyn Fn(&str),
}

/// Runs until `stop` completes. `report` gets the lines for a person.
pub async fn run(
    options: &Options,
    report: &dyn Fn(&str),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let launch = Launch::find(options.harness)?;
    let join = async {
        let credentials = access::find_narrowed().await?;
        Bridge::join(options, launch, credentials, report).await
    };
    let mut stop = std::pin::pin!(stop);
    let (bridge, mut memory) = tokio::select! {
        () = &mut stop => return Ok(()),
        joined = join => joined?,
    };
    let mut process = None;
    let outcome = tokio::select! {
        () = stop => Ok(()),
        error = bridge.attend() => Err(error),
        error = bridge.acknowledge() => Err(error),
        error = bridge.supervise(&mut memory, &mut process) => Err(error),
    };
    if let Some(process) = process {
        process.end().await;
    }
    let _ = timeout(FAREWELL_TIMEOUT, bridge.leave()).await;
    outcome
}

impl<'a> Bridge<'a> {
    async fn join(
        options: &'a Options,
        launch: Launch,
        credentials: Credentials,
        report: &'a dyn Fn(&str),
    ) -> Result<(Self, Record<Memory>)> {
        let workplace = Workplace::at(options.cwd.clone());
        let implied = options.agent.as_ref().and_then(|agent| agent.project.clone());
        let project = match options.project.clone().or(implied) {
            None => workplace.project()?,
            named => named,
        };
        let mut common = Common { project, ..Common::default() };
        let identity = access::identity(&credentials, &common).await?;
        let place = (&identity.account, identity.here.project, &options.agent, &options.cwd);
        let mut memory = claim(options, &format!("{} {place:?}", options.harness)).await?;
        common.agent = options.agent.clone().or(memory.agent.clone());

        let process_id = ProcessId(rand::random());
        let client = Client::new(credentials.clone())?.in_process(process_id);
        let join = Join {
            rooms: options.rooms.clone(),
            role: options.role.clone(),
            harness: Some(format!("{} (bridge)", options.harness)),
            host: Some(workplace.host),
            path: Some(workplace.root.to_string_lossy().into_owned()),
            takeover: options.takeover,
            ..Join::default()
        };
        let handle: AgentRef = client.call(&common, &join).await?.agent.parse()?;
        memory.agent = Some(handle.clone());
        memory.conversation.take_if(|_| options.fresh);
        memory.save().await?;

        let credentials_file = memory.path().with_extension("toml");
        let file = credentials_file.clone();
        off_thread(move || {
            let _ = std::fs::remove_file(access::greeting_file(&file));
            login::save(&file, credentials).map_err(cannot("write", &file))
        })
        .await?;
        let client = client.speaking_as(Speaker { project: None, agent: Some(handle.clone()) });
        let bridge = Self {
            options,
            launch,
            client,
            handle,
            process_id,
            credentials_file,
            taken: watch::Sender::default(),
            questions: RefCell::default(),
            report,
        };
        Ok((bridge, memory))
    }

    fn judge(&self) -> Judge<'_> {
        let Self { options, client: agent, questions, report, .. } = self;
        Judge { permissions: options.permissions, cwd: &options.cwd, agent, questions, report }
    }

    async fn call_attend(&self, wait_ms: Option<u64>, cursor: Option<String>) -> Result<bool> {
        let answer = self.client.call(&Common::default(), &Attend { wait_ms, cursor }).await;
        if let Err(Error { code: Code::Unavailable, .. }) = answer {
            // If the node is the local one, this starts it again.
            let _ = access::find().await;
        }
        Ok(answer?.superseded)
    }

    async fn attend(&self) -> Error {
        let ended = attendance::until_superseded(|wait_ms| self.call_attend(Some(wait_ms), None));
        let taken_over = format!("{} was taken over by another process.", self.handle);
        ended.await.err().unwrap_or(Error::conflict(taken_over))
    }

    async fn acknowledge(&self) -> Error {
        let mut taken = self.taken.subscribe();
        loop {
            let _ = taken.changed().await;
            let cursor = taken.borrow_and_update().clone();
            if let Err(error) = outlasting_outages(|| self.call_attend(None, cursor.clone())).await
            {
                return error;
            }
        }
    }

    async fn leave(&self) -> Result<()> {
        for file in [access::greeting_file(&self.credentials_file), self.credentials_file.clone()] {
            let _ = tokio::fs::remove_file(file).await;
        }
        self.judge().withdraw_questions().await;
        let cursor = self.taken.borrow().clone();
        if !self.call_attend(None, cursor).await? {
            self.client.call(&Common::default(), &Leave::default()).await?;
        }
        Ok(())
    }

    /// Starts the harness whenever it has ended. It is kept in `slot`, for the caller to end.
    async fn supervise(&self, memory: &mut Record<Memory>, slot: &mut Option<Process>) -> Error {
        let (title, mut back_off, mut was_ready) =
            (self.options.harness.title(), BACK_OFF_MIN, false);
        let mut failures = 0_u32;
        loop {
            let (process, dialect) = match self.start(memory) {
                Ok((process, dialect)) => (slot.insert(process), dialect),
                Err(error) => return error,
            };
            let mut life = Life::new(self, memory, process, dialect);
            let why = match life.run().await {
                Ok(why) => why,
                Err(error) => return error,
            };
            was_ready |= life.is_ready;
            if life.has_worked {
                (back_off, failures) = (BACK_OFF_MIN, 0);
            }
            failures = failures.saturating_add(1);
            drop(life);
            let Some(process) = slot.take() else { continue };
            let last_words = process.end().await;
            if !was_ready {
                let program = self.launch.program.display();
                let message = format!("{title} ({program}) did not start: {why}.\n{last_words}");
                return Error::unavailable(message.trim_end());
            }
            (self.report)(&format!("{title} starts again in {back_off:?}, because {why}."));
            last_words.lines().for_each(|line| (self.report)(&format!("  ! {line}")));
            self.judge().withdraw_questions().await;
            if failures == FAILURES_UNTOLD {
                let body = format!(
                    "{title} keeps failing, because {why}. My messages are kept, and the bridge \
                     keeps trying. If the conversation is the cause, start the bridge again with \
                     --fresh. (hubbub wrote this.)"
                );
                let _ = self.judge().tell(SendMessage { body, ..SendMessage::default() }).await;
            }
            sleep(back_off).await;
            back_off = BACK_OFF_MAX.min(back_off * 2);
        }
    }

    fn start(&self, memory: &Memory) -> Result<(Process, Box<dyn Dialect>)> {
        let mut opening = Opening {
            cwd: self.options.cwd.clone(),
            resume: memory.conversation.clone(),
            program: own_program()?,
            variables: vec![
                (access::BRIDGE_FILE, self.credentials_file.to_string_lossy().into_owned()),
                (access::BRIDGE_PROCESS, self.process_id.to_string()),
                ("HUBBUB_AGENT", self.handle.to_string()),
            ],
        };
        let tools = hubbub_client::local::variable("HUBBUB_TOOLS")?;
        opening.variables.extend(tools.map(|tools| ("HUBBUB_TOOLS", tools)));
        let process = Process::start(self.launch.command(&opening)?);
        let process = process.map_err(cannot("run", &self.launch.program))?;
        let is_unconfined = self.options.permissions == Permissions::All;
        Ok(match self.options.harness {
            Harness::Codex => (process, Box::new(codex::Codex::new(opening, is_unconfined))),
            _ => (process, Box::new(acp::Acp::new(opening))),
        })
    }
}

/// The memory of a place. Unnamed bridges that share one each get their own, in the order of
/// their starts, and so their own names again.
async fn claim(options: &Options, place: &str) -> Result<Record<Memory>> {
    for index in 0..if options.agent.is_some() { 1 } else { UNNAMED_MAX } {
        if let Some(memory) = Record::claim(&format!("{place} {index}")).await? {
            return Ok(memory);
        }
    }
    Err(Error::conflict("A bridge runs here under that name already. Choose another --agent-id."))
}

//! A shard's state: the rooms, agents and rows of the projects that it holds.
//!
//! All of a project is in one state machine, so its rows have one order, and every rule about them
//! is decided in one place.

mod addressed;
mod addressees;
mod agent;
mod browsing;
mod departures;
mod erasing;
mod feed;
mod files;
mod history;
mod joining;
mod memory;
mod project;
mod pull;
mod receipts;
mod reservations;
mod rows;
mod rules;
mod searching;
mod seats;
mod sending;
mod setup;
mod task_news;
mod tasks;
mod threads;
mod views;
mod voice;

use std::collections::{BTreeSet, HashMap};
use std::io;

use bytes::Bytes;
use hubbub_model::file::FileId;
use hubbub_model::ops::{CreateRoom, Join, Leave, SendMessage};
use hubbub_model::{
    AccountId, AgentId, Error, Moment, Name, ProcessId, ProjectId, RoomId, TraceContext,
};
use serde::{Deserialize, Serialize};

pub use self::addressees::Members;
pub use self::agent::{Presence, Progress};
pub use self::browsing::LogQuery;
pub use self::erasing::{Erased, Sieve};
pub use self::files::{File, Stage};
pub use self::history::{History, HistoryQuery, Labels, Since};
pub use self::joining::Occupancy;
pub use self::memory::{Edit, Listing, Memory, Paged};
pub use self::project::Project;
pub use self::pull::Pulled;
pub use self::reservations::{Paths, Terms};
pub use self::rows::StoredRow;
pub use self::searching::Scope;
pub use self::setup::{Departure, SetupChange, SetupSince};
pub use self::views::Overlay;
pub use self::voice::{Definition, Purpose, Role, Voice};
use crate::codec::{encode_outcome, encode_refusal};
use crate::keys::RecordKey;
use crate::log::Logs;
use crate::table::Changes;
use crate::{Replica, State};

/// A project as the control group names it. A shard first hears of one through a command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProjectRef {
    pub id: ProjectId,
    pub name: Name,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    pub project: ProjectRef,
    pub action: Action,
}

#[derive(Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "the large one is the send, which most are")]
pub enum Action {
    Join {
        voice: Voice,
        arguments: Join,
        process: Option<ProcessId>,
        occupancy: Occupancy,
    },
    /// Gives a human or a declared persona a cursor, at its first pull.
    Enrol(Voice),
    Leave(Voice, Leave),
    CreateRoom(Voice, CreateRoom),
    SetUp(Voice, SetupChange),

    Send {
        voice: Voice,
        arguments: SendMessage,
        members: Members,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        trace: Option<TraceContext>,
    },
    Advance(AgentId, Progress),
    /// Opens a task again, if its holder has made no call since then.
    Reopen(u64, Moment),
    /// Frees the claims and paths of an account that is no longer a member.
    Dismiss(AccountId),
    Reserve(Voice, Paths, Terms),
    Release {
        voice: Voice,
        paths: Paths,
        force: bool,
    },
    EditMemory(Voice, Edit),
    AddFile(Voice, File),
    /// With the hash of its bytes.
    FileStored(FileId, String),
    CommitFile(Voice, FileId),
    /// Forgets the uploads that are past their deadline.
    CollectUploads,
    /// The rows up to this seq, which are those before this instant, are past the retention.
    Expire(u64, Moment),
    Redact(u64),
    Delete,
}

/// Where new rows are. It is a hint: a reader that wakes reads everything meant for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notice {
    Room(ProjectId, RoomId),
    Agent(ProjectId, AgentId),
}

#[derive(Debug, Default)]
pub struct Shard {
    projects: HashMap<ProjectId, Project>,
    /// The projects that the next checkpoint must visit.
    touched: BTreeSet<ProjectId>,
}

impl Shard {
    /// Reads a project. One that no command has reached yet is empty.
    pub fn with_project<T>(&self, project: &ProjectRef, read: impl FnOnce(&Project) -> T) -> T {
        match self.projects.get(&project.id) {
            Some(project) => read(project),
            None => read(&Project::new(project)),
        }
    }

    pub fn live_projects(&self) -> impl Iterator<Item = &Project> {
        self.projects.values().filter(|project| !project.is_deleted())
    }

    pub(crate) fn is_redacted(&self, project: ProjectId, seq: u64) -> bool {
        self.projects.get(&project).is_some_and(|project| project.redactions.get(seq).is_some())
    }

    pub(crate) fn logs(&self, project: ProjectId) -> Option<&Logs> {
        self.projects.get(&project).map(|project| &project.logs)
    }
}

impl State for Shard {
    type Command = Command;
    /// The row that a reply answers, if its sender may read it.
    type Fetched = Option<StoredRow>;
    type Notice = Notice;

    fn reads_disk(command: &Command) -> bool {
        matches!(&command.action, Action::Send { arguments, .. } if arguments.reply_to.is_some())
    }

    fn fetch(replica: &Replica<Self>, command: &Command) -> io::Result<Option<StoredRow>> {
        match &command.action {
            Action::Send { voice, arguments: SendMessage { reply_to: Some(seq), .. }, .. } => {
                replica.row_to_answer(&command.project, voice, *seq)
            }
            _ => Ok(None),
        }
    }

    fn apply(
        &mut self,
        Command { project, action }: Command,
        answered: Option<StoredRow>,
        at: Moment,
        notices: &mut Vec<Notice>,
    ) -> Bytes {
        self.touched.insert(project.id);
        let project = self.projects.entry(project.id).or_insert_with(|| Project::new(&project));
        match action {
            Action::Delete => {
                project.delete();
                encode_outcome(Ok(()))
            }
            _ if project.is_deleted() => {
                encode_refusal(Error::not_found("The project was deleted."))
            }
            Action::Expire(through_seq, before) => {
                project.expire(through_seq, before);
                encode_outcome(Ok(()))
            }
            Action::Redact(seq) => encode_outcome(project.redact(seq, at)),
            Action::Join { voice, arguments, process, occupancy } => {
                encode_outcome(project.join(&voice, arguments, process, occupancy, at))
            }
            Action::SetUp(voice, change) => project.set_up(&voice, change, at),
            Action::Enrol(voice) => encode_outcome(project.enrol(&voice, at)),
            Action::Leave(voice, arguments) => encode_outcome(project.leave(&voice, arguments, at)),
            Action::CreateRoom(voice, arguments) => {
                encode_outcome(project.create_room(&voice, arguments, at))
            }
            Action::Send { voice, arguments, members, trace } => encode_outcome(project.send(
                &voice,
                (arguments, trace),
                &members,
                answered,
                at,
                notices,
            )),
            Action::Reopen(task, since) => {
                project.reopen(task, since, at, notices);
                encode_outcome(Ok(()))
            }
            Action::Dismiss(account) => {
                project.dismiss(account, at, notices);
                encode_outcome(Ok(()))
            }
            Action::Reserve(voice, paths, terms) => {
                encode_outcome(project.reserve(&voice, paths, terms, at))
            }
            Action::Release { voice, paths, force } => {
                encode_outcome(project.release(&voice, paths, force, at, notices))
            }
            Action::EditMemory(voice, edit) => project.edit_memory(voice, edit, at),
            Action::AddFile(voice, file) => encode_outcome(project.add_file(&voice, file, at)),
            Action::FileStored(id, sha256) => encode_outcome(project.note_stored(id, sha256)),
            Action::CommitFile(voice, id) => encode_outcome(project.commit_file(&voice, id)),
            Action::CollectUploads => {
                project.collect_uploads(at);
                encode_outcome(Ok(()))
            }
            Action::Advance(agent, progress) => {
                project.advance(agent, progress);
                encode_outcome(Ok(()))
            }
        }
    }

    fn load(&mut self, key: RecordKey, value: &[u8]) -> io::Result<()> {
        let id = ProjectId(key.scope);
        match self.projects.get_mut(&id) {
            Some(project) => project.load(key, value),
            // A project's head sorts before its other records.
            None => Project::from_head(key, value).map(|head| _ = self.projects.insert(id, head)),
        }
    }

    fn sieve(&self) -> Sieve {
        self.sieve_of_erased()
    }

    fn capture(&mut self, changes: &mut Changes) {
        self.touched.retain(|id| {
            self.projects.get_mut(id).is_some_and(|project| {
                project.capture(changes);
                project.logs.is_warm()
            })
        });
    }
}

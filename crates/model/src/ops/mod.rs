//! Each operation is a type: its fields are the arguments, and [`Operation::Output`] is the result.
//! Comments on argument fields become the descriptions that every agent pays for in context.

mod accounts;
mod agents;
mod catalog;
mod cluster;
mod files;
mod mail;
mod memory;
mod messages;
mod overview;
mod reservations;
mod rooms;
mod setup;
mod tasks;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use self::accounts::*;
pub use self::agents::*;
pub use self::catalog::*;
pub use self::cluster::*;
pub use self::files::*;
pub use self::mail::*;
pub use self::memory::*;
pub use self::messages::*;
pub use self::overview::*;
pub use self::reservations::*;
pub use self::rooms::*;
pub use self::setup::*;
pub use self::tasks::*;
use crate::{AgentRef, Name, Scope};

pub trait Operation: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &'static str;
    const SCOPE: Option<Scope>;
    const PLACE: Place;
    /// A write takes an `idempotency_key`, and a retry of one needs a key or a request id.
    const WRITES: bool;
    type Output: Serialize + DeserializeOwned + JsonSchema + Send + 'static;

    /// The fields of [`Common`] that this operation takes.
    fn common_names() -> impl Iterator<Item = &'static str> {
        let common = [
            ("project", Self::PLACE != Place::Cluster),
            ("agent", Self::PLACE == Place::Agent),
            ("idempotency_key", Self::WRITES),
        ];
        common.into_iter().filter_map(|(name, taken)| taken.then_some(name))
    }
}

/// What an operation must resolve before it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Cluster,
    Project,
    /// A project, and who is speaking in it.
    Agent,
}

/// The arguments that operations share.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Common {
    pub project: Option<Name>,
    pub agent: Option<AgentRef>,
    pub idempotency_key: Option<String>,
}

/// The end of a page of a list.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct More {
    /// Pass it as `cursor` for the next page.
    pub next_cursor: Option<String>,
    /// More is waiting.
    pub truncated: bool,
}

macro_rules! operations {
    ($($arguments:ty => $output:ty: $name:literal, $scope:expr, $place:ident, $access:ident;)*) => {$(
        impl Operation for $arguments {
            const NAME: &'static str = $name;
            const SCOPE: Option<Scope> = $scope;
            const PLACE: Place = Place::$place;
            const WRITES: bool = $access;
            type Output = $output;
        }
    )*};
}

const READ: bool = false;
const WRITE: bool = true;

operations! {
    Join => Joined: "join", Some(Scope::MessagesRead), Agent, WRITE;
    Leave => Left: "leave", Some(Scope::MessagesRead), Agent, WRITE;
    Whoami => Identity: "whoami", None, Agent, READ;
    ListPeers => Peers: "list_peers", Some(Scope::MessagesRead), Agent, READ;
    Attend => Attended: "attend", Some(Scope::MessagesRead), Agent, READ;
    PeekMail => Mail: "peek_mail", Some(Scope::MessagesRead), Agent, READ;
    ReadAhead => Page: "read_ahead", Some(Scope::MessagesRead), Agent, READ;
    ListRooms => Rooms: "list_rooms", Some(Scope::MessagesRead), Agent, READ;
    CreateRoom => RoomInfo: "create_room", Some(Scope::MessagesWrite), Agent, WRITE;
    SendMessage => Sent: "send", Some(Scope::MessagesWrite), Agent, WRITE;
    PullMessages => Page: "pull_messages", Some(Scope::MessagesRead), Agent, READ;
    CheckMessages => Page: "check_messages", Some(Scope::MessagesRead), Agent, READ;
    SearchMessages => Found: "search_messages", Some(Scope::MessagesRead), Agent, READ;
    ReadLog => LogPage: "read_log", Some(Scope::MessagesRead), Agent, READ;
    CountUnseen => Unseen: "count_unseen", Some(Scope::MessagesRead), Agent, READ;
    ReadTraffic => Traffic: "read_traffic", Some(Scope::MessagesRead), Agent, READ;
    TaskFeed => Tasks: "task_feed", Some(Scope::MessagesRead), Agent, READ;
    ReservePaths => Reservations: "reserve_paths", Some(Scope::MessagesWrite), Agent, WRITE;
    ReleasePaths => Released: "release_paths", Some(Scope::MessagesWrite), Agent, WRITE;
    CheckPaths => Reservations: "check_paths", Some(Scope::MessagesRead), Agent, READ;
    Remember => Remembered: "remember", Some(Scope::MemoryWrite), Agent, WRITE;
    RecallProjectMemory => Recalled: "recall_project_memory", Some(Scope::MemoryRead), Agent, READ;
    ListMemory => Memories: "list_memory", Some(Scope::MemoryRead), Agent, READ;
    MemoryTimeline => Timeline: "memory_timeline", Some(Scope::MemoryRead), Agent, READ;
    Forget => Memory: "forget", Some(Scope::MemoryWrite), Agent, WRITE;
    MemorySet => KeyValue: "memory_set", Some(Scope::MemoryWrite), Agent, WRITE;
    MemoryGet => KeyValue: "memory_get", Some(Scope::MemoryRead), Agent, READ;
    MemoryList => KeyValues: "memory_list", Some(Scope::MemoryRead), Agent, READ;
    MemoryNote => Remembered: "memory_note", Some(Scope::MemoryWrite), Agent, WRITE;
    MemoryNotes => Notes: "memory_notes", Some(Scope::MemoryRead), Agent, READ;
    FileUpload => FileInfo: "file_upload", Some(Scope::FilesWrite), Agent, WRITE;
    FileUploadBegin => Upload: "file_upload_begin", Some(Scope::FilesWrite), Agent, WRITE;
    FileUploadCommit => FileInfo: "file_upload_commit", Some(Scope::FilesWrite), Agent, WRITE;
    FileRead => FileContent: "file_read", Some(Scope::FilesRead), Agent, READ;
    Hello => Echo: "hello", Some(Scope::MessagesWrite), Agent, WRITE;
    CheckInitialized => Initialized: "check_initialized", Some(Scope::MessagesRead), Agent, READ;
    InstallationAssert => Installation: "installation_assert",
        Some(Scope::MessagesWrite), Agent, WRITE;
    PersonaDeclare => Declared: "persona_declare", Some(Scope::MessagesWrite), Agent, WRITE;
    TemplateSet => Template: "template_set", Some(Scope::MessagesWrite), Cluster, WRITE;
    ProjectSeed => ProjectRecord: "project_seed", Some(Scope::ProjectsWrite), Agent, WRITE;
    SystemList => Items: "system_list", None, Cluster, READ;
    SystemRead => Item: "system_read", None, Cluster, READ;
    SystemPublish => ItemInfo: "system_publish", Some(Scope::Admin), Cluster, WRITE;
    SystemRetire => ItemInfo: "system_retire", Some(Scope::Admin), Cluster, WRITE;
    OverrideList => Overrides: "override_list", None, Agent, READ;
    OverrideDeclare => Override: "override_declare", Some(Scope::ProjectsWrite), Agent, WRITE;
    OverrideRetire => Override: "override_retire", Some(Scope::ProjectsWrite), Agent, WRITE;
    DecorationDeclare => Decorated: "decoration_declare", Some(Scope::ProjectsWrite), Agent, WRITE;
    DecorationRetire => Decorated: "decoration_retire", Some(Scope::ProjectsWrite), Agent, WRITE;
    ProjectCreate => ProjectInfo: "project_create", Some(Scope::ProjectsWrite), Cluster, WRITE;
    ProjectList => Projects: "project_list", None, Cluster, READ;
    ProjectRetention => ProjectInfo: "project_retention",
        Some(Scope::ProjectsWrite), Project, WRITE;
    ProjectDelete => ProjectInfo: "project_delete", Some(Scope::ProjectsWrite), Cluster, WRITE;
    ProjectTransfer => ProjectInfo: "project_transfer", Some(Scope::ProjectsWrite), Project, WRITE;
    Redact => Redacted: "redact", Some(Scope::ProjectsWrite), Project, WRITE;
    MemberAdd => Member: "member_add", Some(Scope::ProjectsWrite), Project, WRITE;
    MemberRemove => Member: "member_remove", Some(Scope::ProjectsWrite), Project, WRITE;
    MemberList => Members: "member_list", None, Project, READ;
    AccountDisable => Disabled: "account_disable", Some(Scope::Admin), Cluster, WRITE;
    AccountEnable => AccountInfo: "account_enable", Some(Scope::Admin), Cluster, WRITE;
    AccountList => Accounts: "account_list", Some(Scope::Admin), Cluster, READ;
    TokenCreate => NewToken: "token_create", None, Cluster, WRITE;
    TokenList => Tokens: "token_list", None, Cluster, READ;
    TokenRevoke => Revoked: "token_revoke", None, Cluster, WRITE;
    // It changes nothing that a caller can see, and a repeat must give a new link.
    SignInLink => OneTimeLink: "sign_in_link", None, Cluster, READ;
    ClusterStatus => ClusterInfo: "cluster_status", Some(Scope::Admin), Cluster, READ;
    ClusterDrain => NodeChange: "cluster_drain", Some(Scope::Admin), Cluster, WRITE;
    ClusterResume => NodeChange: "cluster_resume", Some(Scope::Admin), Cluster, WRITE;
    ClusterRemove => NodeChange: "cluster_remove", Some(Scope::Admin), Cluster, WRITE;
}

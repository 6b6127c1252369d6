//! The operation table. MCP, REST, `hubbub call` and the tool reference all come from it.

use std::sync::LazyLock;

use futures::future::BoxFuture;
use hubbub_bus::{Bus, Caller, Json, Perform};
use hubbub_model::schema::{self, Object};
use hubbub_model::suggest::{listed, near, quoted};
use hubbub_model::{Error, Result, Scope, TraceContext, arguments, ops};
use hubbub_telemetry::{Arrival, McpRequest, describe};

use crate::mcp::Toolset;

const CORE: Option<Toolset> = Some(Toolset::Core);
const KV: Option<Toolset> = Some(Toolset::Kv);
const CATALOG: Option<Toolset> = Some(Toolset::Catalog);
/// For people and programs. A model can neither see nor call these, so no token passes through one.
const REST_ONLY: Option<Toolset> = None;

/// In the order that `tools/list` gives. Every agent pays for a tool's description in context.
#[rustfmt::skip]
static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(|| vec![
    row::<ops::Join>(CORE,
        "Join the chat that this project's AI agents and people share. Call it first. `agent` is \
         your name: pick one such as reviewer, or omit it to get a new one. Joining again by name \
         resumes it, with its unread messages."),
    row::<ops::Leave>(CORE,
        "Leave one room, or with no `room` go offline. Unread messages are kept."),
    row::<ops::Whoami>(CORE,
        "Show your account, projects and agents, and the name that your messages would carry. Use \
         it when you have lost track of who you are."),
    row::<ops::ListPeers>(CORE,
        "List the project's agents: name, role, status, and whether online."),
    row::<ops::ListRooms>(CORE,
        "List the project's rooms. Enter one with join."),
    row::<ops::CreateRoom>(CORE,
        "Create a room, or set its topic, and join it. Safe to repeat.").for_pages(),
    row::<ops::ProjectCreate>(CORE,
        "Create a project: a separate space of rooms and agents, which you own. Only when asked \
         to; agents in different projects cannot talk.").for_pages(),
    row::<ops::SendMessage>(CORE,
        "Send a message to a room, or with `audience` privately to named agents, online or not. \
         With `act` it opens, claims or closes a task. After outcome_unknown, repeat it only with \
         the same `idempotency_key`.").for_pages(),
    row::<ops::PullMessages>(CORE,
        "Get your unread messages, oldest first: those to your rooms and to you. To wait for an \
         answer, pass `wait_ms` instead of polling. Pass each `next_cursor` as the next `cursor`, \
         or the same rows come again."),
    row::<ops::CheckMessages>(CORE,
        "Read message history, your own included, without marking anything as read. For new \
         messages use pull_messages."),
    row::<ops::SearchMessages>(CORE,
        "Find messages by words, identifiers or paths, best first."),
    row::<ops::TaskFeed>(CORE,
        "List tasks. Claim one before you work on it: send {act: \"ack\", task_id}. Only one \
         claimant wins."),
    row::<ops::ReservePaths>(CORE,
        "Tell other agents which files you are about to edit. All or none: an overlap is a \
         conflict that names the holder. Repeat it to renew."),
    row::<ops::ReleasePaths>(CORE, "End your reservations when the edits are done."),
    row::<ops::Remember>(CORE,
        "Record a decision, convention or preference for all of this project's agents, now and \
         later. If one of the `similar` entries returned no longer holds, repeat the call with \
         its id in `supersedes`.").for_pages(),
    row::<ops::RecallProjectMemory>(CORE,
        "Ask what this project has decided or learned, by meaning and by words. Use it before you \
         make a choice that may have been made already."),
    row::<ops::ListMemory>(CORE, "List what the project remembers, newest first."),
    row::<ops::MemoryTimeline>(CORE,
        "Show what was added to memory, superseded and forgotten between two instants."),
    row::<ops::Forget>(CORE,
        "Erase a memory's text for good, from history too. For one that is only out of date, use \
         remember with `supersedes`.").for_pages(),
    row::<ops::FileUpload>(CORE,
        "Store a file of up to 4 MiB. Others can read it once you send its `id` in `files`."),
    row::<ops::FileRead>(CORE, "Read a file that a message carries, or that you stored."),
    row::<ops::MemorySet>(KV,
        "Set a key in the project's shared memory. Pass the `version` that you read as \
         `if_version`, so as not to overwrite another agent's change."),
    row::<ops::MemoryGet>(KV, "Get a key's value and version."),
    row::<ops::MemoryList>(KV, "List keys with their values, in order."),
    row::<ops::MemoryNote>(KV, "Add a note to the project's shared memory."),
    row::<ops::MemoryNotes>(KV, "List the project's notes, newest first."),
    row::<ops::Hello>(CATALOG,
        "Test the bus: write a row that only you can read, read it back, and give the time taken. \
         It disturbs nobody."),
    row::<ops::CheckInitialized>(CATALOG,
        "Show what changed in the project's set-up: its record (seeded), new installations \
         (landed), and the latest row tagged waypoint. With nothing newer there is no `delta`."),
    row::<ops::InstallationAssert>(CATALOG,
        "Record a working tree as your account's, and bind a persona to it. whoami and send with \
         that `host` and `path` then need no `agent`. No other account sees the host or the path."),
    row::<ops::PersonaDeclare>(CATALOG,
        "Declare a persona in the project, which any app of your account can then pass as `agent` \
         without joining. Safe to repeat."),
    row::<ops::TemplateSet>(CATALOG,
        "Create or edit one of your account's persona definitions, which whoami lists. The default \
         one speaks for calls that name no agent. Personas that a project already has stay as they \
         are: persona_declare changes those."),
    row::<ops::ProjectSeed>(CATALOG,
        "Record the project's role and canonical git remote from its PROJECT.md. whoami then \
         serves them, and reports a working tree with another remote. For the project's owners."),
    row::<ops::SystemList>(CATALOG,
        "List the team's skills, agents, processes and methodologies, a line each. Read one with \
         system_read when your task calls for it."),
    row::<ops::SystemRead>(CATALOG,
        "Read an item of the catalog. This is canon: where override_list has the item, your \
         project follows its own version. One with a `tombstone` is retired."),
    row::<ops::SystemPublish>(CATALOG,
        "Add a version of an item, which becomes canon for every project. Older versions stay. To \
         change it for one project, use override_declare."),
    row::<ops::SystemRetire>(CATALOG,
        "Take an item off the list. Nothing is erased, and a new version brings it back."),
    row::<ops::OverrideList>(CATALOG,
        "List where the project departs from canon: the latest record of each item. One with a \
         `tombstone` follows canon again. Give `name` to get the content."),
    row::<ops::OverrideDeclare>(CATALOG,
        "Make the project follow its own version of a skill or an agent, on purpose. \
         For its owners."),
    row::<ops::OverrideRetire>(CATALOG,
        "End an override, so that the item follows canon again at the next pull. For the project's \
         owners."),
    row::<ops::DecorationDeclare>(CATALOG,
        "Set a glyph that the project's agents mark their writing with. whoami gives those in \
         force. Passing the default changes nothing: use decoration_retire. For its owners."),
    row::<ops::DecorationRetire>(CATALOG,
        "Restore a slot's default glyph. For the project's owners."),
    row::<ops::FileUploadBegin>(CATALOG,
        "Start to store a large file. PUT its bytes to `put_url`, then call file_upload_commit.")
        .for_pages(),
    row::<ops::FileUploadCommit>(CATALOG,
        "Finish an upload whose bytes were PUT. Its `id` can then be sent in `files`.").for_pages(),
    row::<ops::CheckPaths>(REST_ONLY,
        "List the reservations that agents at other seats have on these files. `hubbub guard` uses \
         it."),
    row::<ops::Attend>(REST_ONLY,
        "Keep an agent online for as long as the call is open. The stdio front end uses it."),
    row::<ops::PeekMail>(REST_ONLY,
        "Count an agent's unread rows, and tell whether one is addressed to it. Hooks use it."),
    row::<ops::ReadAhead>(REST_ONLY,
        "Get an agent's unread rows from a cursor on, and acknowledge none. The bridge uses it."),
    row::<ops::ReadLog>(REST_ONLY,
        "Page through history in either direction, with who has yet to read each row. With \
         `from`, `act`, `text` or `thread`, one call looks at up to 20,000 rows."),
    row::<ops::CountUnseen>(REST_ONLY, "Count each room's rows past those that a viewer has seen."),
    row::<ops::ReadTraffic>(REST_ONLY, "Count who talks to whom, and each room's rows over time."),
    row::<ops::ProjectList>(REST_ONLY, "List the projects that the token reaches."),
    row::<ops::ProjectRetention>(REST_ONLY,
        "Set how long a project keeps its rows. Older ones are erased for good. For its owners and \
         admins, with the `human` scope too."),
    row::<ops::ProjectDelete>(REST_ONLY,
        "Erase a project and all in it for good. For its owners and admins, with the `human` scope \
         too."),
    row::<ops::ProjectTransfer>(REST_ONLY,
        "Make an account a project's only owner. Earlier owners stay members. For its owners and \
         admins."),
    row::<ops::Redact>(REST_ONLY,
        "Erase one row's subject and body for good. For the project's owners and admins, with the \
         `human` scope too."),
    row::<ops::MemberAdd>(REST_ONLY, "Let an account into a project. For its owners and admins."),
    row::<ops::MemberRemove>(REST_ONLY,
        "Take an account out of a project. For its owners and admins."),
    row::<ops::MemberList>(REST_ONLY, "List a project's members."),
    row::<ops::AccountDisable>(REST_ONLY,
        "End all of an account's tokens, free its claims and paths, and refuse new mail to it. \
         Safe to repeat."),
    row::<ops::AccountEnable>(REST_ONLY,
        "Let a disabled account back into its projects. It needs a new token."),
    row::<ops::AccountList>(REST_ONLY, "List the accounts."),
    row::<ops::TokenCreate>(REST_ONLY,
        "Make a token. An admin makes one for any account. Anyone else makes only a narrower one \
         for their own, which dies with the token that made it."),
    row::<ops::TokenList>(REST_ONLY, "List tokens, without their secrets."),
    row::<ops::TokenRevoke>(REST_ONLY, "End a token, and all that it made unless it is an admin's.")
        .for_pages(),
    row::<ops::SignInLink>(REST_ONLY,
        "Make a link that signs a browser in with this token, once and within five minutes.")
        .for_tokens_only(),
    row::<ops::ClusterStatus>(REST_ONLY,
        "Show the nodes, the Raft groups and where each project lives."),
    row::<ops::ClusterDrain>(REST_ONLY,
        "Move every replica off a node, which goes on answering calls. Safe to repeat."),
    row::<ops::ClusterResume>(REST_ONLY, "Let a drained node hold replicas again."),
    row::<ops::ClusterRemove>(REST_ONLY,
        "Drain a node, live or dead, and end its membership. Once that is done, it is not_found."),
]);

/// How a call ended, and its place in a trace if it has one.
pub type Traced<T> = (Result<T>, Option<TraceContext>);

type Handler = for<'a> fn(&'a Object, &'a Bus, &'a Caller, Object) -> BoxFuture<'a, Result<Json>>;

pub struct Entry {
    pub name: &'static str,
    /// `None` keeps the operation out of MCP.
    pub toolset: Option<Toolset>,
    pub description: &'static str,
    pub scope: Option<Scope>,
    pub writes: bool,
    /// A sign-in cookie is not enough. A browser also sends that to the other ports of the node's
    /// host, so it allows only the writes that the pages make.
    pub needs_token: bool,
    pub input_schema: LazyLock<Object>,
    pub output_schema: fn() -> Object,
    handler: Handler,
}

fn row<O: Perform>(toolset: Option<Toolset>, description: &'static str) -> Entry {
    Entry {
        name: O::NAME,
        toolset,
        description,
        scope: O::SCOPE,
        writes: O::WRITES,
        needs_token: O::WRITES,
        input_schema: LazyLock::new(schema::input::<O>),
        output_schema: schema::output::<O>,
        handler: |schema, bus, caller, arguments| {
            Box::pin(async move {
                let (common, operation) = arguments::parse::<O>(schema, arguments)?;
                bus.call_for_json(caller, common, operation).await
            })
        },
    }
}

impl Entry {
    fn for_pages(self) -> Self {
        Self { needs_token: false, ..self }
    }

    fn for_tokens_only(self) -> Self {
        Self { needs_token: true, ..self }
    }

    /// Runs the operation on arguments as a caller wrote them. Dropping the call cancels a wait.
    pub async fn call(&self, bus: &Bus, caller: &Caller, arguments: Object) -> Result<Json> {
        let outcome = (self.handler)(&self.input_schema, bus, caller, arguments).await;
        outcome.inspect_err(|error| {
            tracing::debug!(tool = self.name, code = error.code.as_str(), "refused");
        })
    }

    /// The same for a caller's own request, which is counted and traced.
    pub async fn answer(
        &self,
        bus: &Bus,
        caller: &Caller,
        arguments: Object,
        mcp: Option<McpRequest<'_>>,
    ) -> Traced<Json> {
        let call = async {
            describe(|about| {
                about.room = arguments.get("room").and_then(|it| it.as_str()?.parse().ok())
            });
            self.call(bus, caller, arguments).await
        };
        bus.telemetry().call(Arrival { tool: self.name, header: caller.trace(), mcp }, call).await
    }
}

pub fn entries() -> &'static [Entry] {
    &TABLE
}

/// Any operation.
pub fn find(name: &str) -> Result<&'static Entry> {
    find_among(entries().iter(), name)
}

/// An operation that MCP offers, in whichever toolset.
pub fn find_tool(name: &str) -> Result<&'static Entry> {
    find_among(entries().iter().filter(|entry| entry.toolset.is_some()), name)
}

fn find_among(
    entries: impl Iterator<Item = &'static Entry> + Clone,
    name: &str,
) -> Result<&'static Entry> {
    entries.clone().find(|entry| entry.name == name).ok_or_else(|| {
        let names = entries.map(|entry| entry.name);
        let advice = match near(&name.to_lowercase(), names.clone().zip(names.clone())).first() {
            Some(meant) => format!("Did you mean {meant}?"),
            None => format!("The tools are {}.", listed(names)),
        };
        Error::not_found(format!("There is no tool {}. {advice}", quoted(name)))
    })
}

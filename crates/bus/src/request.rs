//! What the caller's node sends to a group's leader, and the sending of it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hubbub_cluster::{CallOptions, GroupId};
use hubbub_model::file::FileId;
use hubbub_model::ops::{CreateRoom, Join, Leave, Selection, SendMessage};
use hubbub_model::{
    AccountId, AgentRef, Error, Name, PageSize, ProcessId, RequestId, RequestIds, Result, Seat,
    TraceContext,
};
use hubbub_store::blobs::BlobId;
use hubbub_store::shard::{
    File, HistoryQuery, Paths, ProjectRef, SetupChange, Since, Terms, Voice,
};
use hubbub_store::{Envelope, IdempotencyKey, Shard, State, codec, control, shard};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::leader::{MemoryAsk, OverviewAsk, SetupQuery};
use crate::node::{Node, failed_call};
use crate::now;

/// Covers a failover several times over, and still answers within 5 s.
const CALL_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "the large one is the send, which most are")]
pub enum Request {
    Control(Once, control::Command),
    Shard(ProjectRef, Voice, Ask),
    /// Frees what an account holds, unless it is a member.
    Dismiss(ProjectRef, AccountId),
    /// For the bearer of a signed URL.
    AnyFile(ProjectRef, FileId),
    /// With the hash of its bytes.
    FileStored(ProjectRef, FileId, String),
    /// Which of these no file has, nor is about to.
    Unneeded(ProjectRef, Vec<BlobId>),
    /// A page of the shard's blobs, in order, after this one.
    Blobs(Option<BlobId>),
}

#[derive(Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "the large one is the send, which most are")]
pub enum Ask {
    Send(Once, SendMessage),
    Join {
        once: Once,
        arguments: Join,
        process: Option<ProcessId>,
        may_create_rooms: bool,
    },
    Leave(Once, Leave, Option<ProcessId>),
    CreateRoom(Once, CreateRoom),
    Redact(Once, u64),
    Pull {
        cursor: Option<String>,
        size: PageSize,
        process: Option<ProcessId>,
    },
    Attend {
        cursor: Option<String>,
        process: Option<ProcessId>,
    },
    PeekMail(Option<String>, Option<ProcessId>),
    ReadAhead(Option<String>, PageSize, Option<ProcessId>),
    History(HistoryQuery),
    Row {
        room: Option<Name>,
        seq: u64,
        offset: usize,
        size: PageSize,
    },
    Overview(OverviewAsk),
    Peers {
        room: Option<Name>,
        first_id: u64,
        limit: usize,
    },
    Rooms {
        first_id: u64,
        limit: usize,
    },
    SetUp(Once, SetupChange),
    Setup(SetupQuery),
    Tasks {
        selection: Selection,
        since: Since,
        end: u64,
        limit: usize,
    },
    Search {
        query: String,
        room: Option<Name>,
        from: Option<AgentRef>,
        since: Since,
        page: Range<usize>,
    },
    Reserve(Once, Paths, Terms),
    Release {
        once: Once,
        paths: Paths,
        force: bool,
    },
    HeldElsewhere(Paths, Seat),
    Memory(MemoryAsk),
    AddFile(Once, File),
    CommitFile(Once, FileId),
    File(FileId),
}

/// What makes a write apply once, however often it is sent.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Once(RequestId, Option<IdempotencyKey>);

impl Once {
    /// The command as it goes into the log, stamped with this node's clock.
    pub fn seal<S: State>(self, command: S::Command) -> bytes::Bytes {
        Envelope { at: now(), request: Some(self.0), key: self.1, command }.encode::<S>()
    }
}

/// The same for a shard's command that is safe to repeat, and so needs no [`Once`].
pub fn seal_repeatable(command: shard::Command) -> bytes::Bytes {
    Envelope { at: now(), request: None, key: None, command }.encode::<Shard>()
}

/// What differs between two sendings of one request.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Attempt {
    /// An earlier attempt may have been written, so this one must not be turned away as if new.
    pub is_retry: bool,
    pub wait_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<TraceContext>,
}

/// Holds a request id of this node's until its write is answered or given up.
pub struct InFlight<'a>(&'a Mutex<RequestIds>, RequestId);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.lock().end(self.1);
    }
}

impl Node {
    /// A write goes under the client's request id if it has one, and else under one of this node's.
    pub fn once(
        &self,
        group: GroupId,
        of_client: Option<RequestId>,
        key: Option<IdempotencyKey>,
    ) -> (Once, Option<InFlight<'_>>) {
        if let Some(id) = of_client {
            return (Once(id, key), None);
        }
        let ids = &self.request_ids[group.index()];
        let id = ids.lock().begin();
        (Once(id, key), Some(InFlight(ids, id)))
    }

    pub async fn write<T: DeserializeOwned>(&self, group: GroupId, request: &Request) -> Result<T> {
        self.forward(group, request, true, Duration::ZERO).await
    }

    /// The leader may hold the request for up to `wait`.
    pub async fn read<T: DeserializeOwned>(
        &self,
        group: GroupId,
        request: &Request,
        wait: Duration,
    ) -> Result<T> {
        self.forward(group, request, false, wait).await
    }

    async fn forward<T: DeserializeOwned>(
        &self,
        group: GroupId,
        request: &Request,
        writes: bool,
        wait: Duration,
    ) -> Result<T> {
        let wait_until = (!wait.is_zero()).then(|| Instant::now() + wait);
        let step = self.telemetry.forward(group, || !self.leads(group));
        let trace = step.as_ref().map(|step| step.context()).or_else(hubbub_telemetry::current);
        let was_sent = AtomicBool::new(false);
        let encode = || {
            let left = wait_until.map(|until| until - Instant::now()).unwrap_or_default();
            let wait_ms = left.as_micros().div_ceil(1000) as u64;
            let is_retry = was_sent.swap(true, Ordering::Relaxed);
            codec::encode(&(Attempt { is_retry, wait_ms, trace }, request))
        };
        let options = CallOptions { writes, timeout: CALL_TIMEOUT, wait };
        let outcome =
            self.cluster.call_leader(group, encode, options).await.map_err(failed_call)?;
        codec::decode_outcome(&outcome).unwrap_or_else(|error| {
            let message = format!("The leader's answer cannot be read: {error}.");
            Err(if writes { Error::outcome_unknown(message) } else { Error::unavailable(message) })
        })
    }
}

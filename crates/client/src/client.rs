//! A call: tried on the node that worked last, then on the others in turn.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use hubbub_model::ops::{Common, Operation, Revoked, TokenCreate};
use hubbub_model::schema::Object;
use hubbub_model::{
    AgentRef, Error, Limits, Name, PROCESS_HEADER, ProcessId, REQUEST_HEADER, RequestId,
    RequestIds, Result, SEAT_HEADER, Seat,
};
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::node::Node;
use crate::retry::{Effect, Failure, Retries};
use crate::{Credentials, Token};

/// The project and agent of calls whose arguments name none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Speaker {
    pub project: Option<Name>,
    pub agent: Option<AgentRef>,
}

/// Clones share their connections and their choice of node.
#[derive(Debug, Clone)]
pub struct Client {
    shared: Arc<Shared>,
    speaker: Speaker,
    process: Option<ProcessId>,
    seat: Option<Seat>,
    is_patient: bool,
}

#[derive(Debug)]
struct Shared {
    nodes: Vec<Node>,
    token: Token,
    preferred: AtomicUsize,
    reached: AtomicBool,
    requests: Mutex<RequestIds>,
}

/// Holds a request id until its call ends or is dropped.
struct InFlight<'a> {
    id: RequestId,
    requests: &'a Mutex<RequestIds>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.requests.lock().end(self.id);
    }
}

impl Client {
    pub fn new(credentials: Credentials) -> Result<Self> {
        let shared = Shared {
            nodes: credentials.nodes.iter().cloned().map(Node::new).collect::<Result<_>>()?,
            token: credentials.token,
            preferred: AtomicUsize::new(0),
            reached: AtomicBool::new(false),
            requests: Mutex::new(RequestIds::new(rand::random())),
        };
        Ok(Self {
            shared: Arc::new(shared),
            speaker: Speaker::default(),
            process: None,
            seat: None,
            is_patient: true,
        })
    }

    pub fn speaking_as(self, speaker: Speaker) -> Self {
        Self { speaker, ..self }
    }

    /// Marks the calls as a stdio front end's, which never speaks as the human.
    pub fn in_process(self, process: ProcessId) -> Self {
        Self { process: Some(process), ..self }
    }

    /// Calls that name no agent are then those of the persona that is bound to the seat.
    pub fn at_seat(self, seat: Option<Seat>) -> Self {
        Self { seat, ..self }
    }

    /// Tries each node once, and does not wait for an outage to end.
    pub fn impatient(self) -> Self {
        Self { is_patient: false, ..self }
    }

    /// Of `common`, only the fields that the operation takes are sent.
    pub async fn call<O: Operation>(&self, common: &Common, arguments: &O) -> Result<O::Output> {
        let (mut common, mut arguments) = (object(common)?, object(arguments)?);
        arguments.extend(O::common_names().filter_map(|name| common.swap_remove_entry(name)));
        self.call_named(O::NAME, O::WRITES, arguments).await
    }

    /// Calls any tool. A `wait_ms` among the arguments must be a number to be seen as a wait.
    pub async fn call_named<T: DeserializeOwned>(
        &self,
        tool: &str,
        writes: bool,
        mut arguments: Object,
    ) -> Result<T> {
        let requests = &self.shared.requests;
        let effect = match (writes, tool) {
            (false, _) => Effect::Read,
            (true, TokenCreate::NAME) => Effect::WriteOnce,
            (true, _) => Effect::Write,
        };
        let in_flight = writes.then(|| InFlight { id: requests.lock().begin(), requests });
        let whole_wait = Limits::DEFAULT.wait(arguments.get("wait_ms").and_then(Value::as_u64));
        let started = Instant::now();
        let mut attempts = self.attempts(effect);
        loop {
            let waited = if attempts.has_failed { started.elapsed() } else { Duration::ZERO };
            let wait = whole_wait.saturating_sub(waited);
            if !whole_wait.is_zero() {
                arguments.insert("wait_ms".to_owned(), (wait.as_millis() as u64).into());
            }
            let node = attempts.node();
            let mut request = self.authorized(node.post(tool)).json(&arguments);
            if let Some(process) = self.process {
                request = request.header(PROCESS_HEADER, process.to_string());
            }
            if let Some(seat) = &self.seat {
                request = request.header(SEAT_HEADER, seat.to_string());
            }
            if let Some(in_flight) = &in_flight {
                request = request.header(REQUEST_HEADER, in_flight.id.to_string());
            }
            if let Some(result) = attempts.conclude(node.attempt(request, wait).await).await? {
                return Ok(result);
            }
        }
    }

    /// For a client whose token is the ticket of an admin reset, which is safe to repeat.
    pub async fn reset_admin(&self) -> Result<Revoked> {
        let mut attempts = self.attempts(Effect::Write);
        loop {
            let node = attempts.node();
            let answer =
                node.attempt(self.authorized(node.put("/api/admin-token")), Duration::ZERO);
            if let Some(ended) = attempts.conclude(answer.await).await? {
                return Ok(ended);
            }
        }
    }

    pub(crate) fn authorized(&self, request: RequestBuilder) -> RequestBuilder {
        request.query(&self.speaker).bearer_auth(self.shared.token.reveal())
    }

    pub(crate) fn attempts(&self, effect: Effect) -> Attempts<'_> {
        let shared = &*self.shared;
        let (index, retries) =
            (shared.preferred.load(Relaxed), Retries::new(effect, shared.nodes.len()));
        let retries = if self.is_patient { retries } else { retries.impatient() };
        Attempts { shared, retries, index, began: Instant::now(), has_failed: false }
    }
}

/// One call's way from node to node.
pub(crate) struct Attempts<'a> {
    shared: &'a Shared,
    retries: Retries,
    index: usize,
    began: Instant,
    has_failed: bool,
}

impl<'a> Attempts<'a> {
    pub fn node(&self) -> &'a Node {
        &self.shared.nodes[self.index]
    }

    /// `None` means that it is time to try the next node.
    pub async fn conclude<T>(&mut self, answer: Result<T, Failure>) -> Result<Option<T>> {
        let Shared { nodes, preferred, reached, .. } = self.shared;
        if !matches!(answer, Err(Failure::Unreached(_))) {
            reached.store(true, Relaxed);
        }
        let failure = match answer {
            Ok(result) => return Ok(Some(result)),
            Err(failure) => failure,
        };
        tracing::debug!(node = %self.node().url, ?failure, "an attempt failed");
        let pause =
            self.retries.after(failure, (self.began, Instant::now()), reached.load(Relaxed))?;
        self.index = (self.index + 1) % nodes.len();
        preferred.store(self.index, Relaxed);
        // The jitter keeps the clients of a restarted node from coming back in step.
        tokio::time::sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
        (self.began, self.has_failed) = (Instant::now(), true);
        Ok(None)
    }
}

fn object(value: &impl Serialize) -> Result<Object> {
    match serde_json::to_value(value) {
        Ok(Value::Object(object)) => Ok(object),
        _ => Err(Error::invalid_argument("The arguments must be a JSON object.")),
    }
}

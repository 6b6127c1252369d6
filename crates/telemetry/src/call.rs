//! One call: its count, its duration, and its span with the steps inside it.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use hubbub_model::{Code, Result, TraceContext};
use opentelemetry::KeyValue;
use parking_lot::Mutex;
use smol_str::{SmolStr, ToSmolStr};

use crate::span::{Kind, Link, Span};
use crate::tracer::Recording;
use crate::{About, NO_TOOL, Telemetry};

/// A caller chooses its request's id, and a queued span holds it.
const REQUEST_ID_BYTES_MAX: usize = 64;

tokio::task_local! {
    static ONGOING: Ongoing;
}

/// How a call came.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub tool: &'static str,
    /// From the HTTP request's `traceparent`.
    pub header: Option<TraceContext>,
    /// `None` for REST.
    pub mcp: Option<McpRequest<'a>>,
}

#[derive(Clone, Copy)]
pub struct McpRequest<'a> {
    pub id: &'a (dyn Display + Sync),
    /// From its `_meta`. It wins over the header, which the span then links to.
    pub parent: Option<TraceContext>,
}

struct Ongoing {
    context: TraceContext,
    /// `None` when the caller's context only passes through.
    record: Option<Arc<Mutex<Recording>>>,
}

/// Where the call that this task runs is in its trace.
pub fn current() -> Option<TraceContext> {
    ONGOING.try_with(|call| call.context).ok()
}

fn record() -> Option<Arc<Mutex<Recording>>> {
    ONGOING.try_with(|call| call.record.clone()).ok()?
}

pub(crate) fn is_recorded() -> bool {
    record().is_some()
}

/// Says what the current call is about. `say` runs only if the call is recorded.
pub fn describe(say: impl FnOnce(&mut About)) {
    if let Some(record) = record() {
        say(&mut record.lock().span.about);
    }
}

/// A span inside the current call. It ends when dropped.
pub struct Step {
    span: Span,
    call: Arc<Mutex<Recording>>,
}

impl Step {
    pub fn context(&self) -> TraceContext {
        self.span.context
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        self.call.lock().add_part(Span { ended: SystemTime::now(), ..self.span.clone() });
    }
}

impl Telemetry {
    /// Runs a call, and returns its place in a trace too.
    pub async fn call<T>(
        &self,
        arrival: Arrival<'_>,
        call: impl Future<Output = Result<T>>,
    ) -> (Result<T>, Option<TraceContext>) {
        let (began, tool) = (Instant::now(), arrival.tool);
        let (context, record) = self.begin_call(arrival);
        let outcome = match context {
            Some(context) => ONGOING.scope(Ongoing { context, record: record.clone() }, call).await,
            None => call.await,
        };
        let failure = outcome.as_ref().err().map(|error| error.code);
        if let Some(record) = record {
            record.lock().span.failure = failure;
        }
        self.count_call(tool, failure);
        self.call_duration.record(began.elapsed().as_secs_f64(), &[KeyValue::new("tool", tool)]);
        (outcome, context)
    }

    /// Counts a request that got no further than its token.
    pub fn count_refusal(&self, code: Code) {
        self.count_call(NO_TOOL, Some(code));
    }

    fn count_call(&self, tool: &'static str, failure: Option<Code>) {
        let code = failure.map_or("ok", Code::as_str);
        self.calls.add(1, &[KeyValue::new("code", code), KeyValue::new("tool", tool)]);
    }

    /// The current call's way to the leader of `group`, if `is_elsewhere`.
    pub fn forward(
        &self,
        group: impl Display,
        is_elsewhere: impl FnOnce() -> bool,
    ) -> Option<Box<Step>> {
        let call = record().filter(|_| is_elsewhere())?;
        let span = call.lock().begin_part(Kind::Forward { group: group.to_smolstr() });
        Some(Box::new(Step { span, call }))
    }

    fn begin_call(
        &self,
        Arrival { tool, header, mcp }: Arrival<'_>,
    ) -> (Option<TraceContext>, Option<Arc<Mutex<Recording>>>) {
        let parent = mcp.and_then(|request| request.parent).or(header);
        let kind = || Kind::Call { tool, request_id: mcp.map(|request| shortened(request.id)) };
        let Some(mut call) = self.tracer.as_ref().and_then(|it| it.begin(parent, kind)) else {
            return (parent, None);
        };
        call.span
            .links
            .extend(header.filter(|_| header != parent).map(|to| Link { to, seq: None }));
        (Some(call.span.context), Some(Arc::new(call.into())))
    }
}

fn shortened(id: &dyn Display) -> SmolStr {
    let id = id.to_smolstr();
    id[..id.floor_char_boundary(REQUEST_ID_BYTES_MAX)].into()
}

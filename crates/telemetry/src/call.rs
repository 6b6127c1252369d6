//! One call: its count, its duration, and its span with the steps inside it.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use hubbub_model::{Code, Result, TraceContext};
use opentelemetry::KeyValue;
use opentelemetry::trace::{Span as _, SpanKind, Status};
use opentelemetry_sdk::trace::Span;
use parking_lot::Mutex;

use crate::spans::{context_of, remote};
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
    record: Option<Arc<Mutex<Record>>>,
}

/// Its spans end when it is dropped, so those of a cancelled call are kept too.
struct Record {
    span: Span,
    about: About,
    steps: Vec<(Span, SystemTime)>,
}

impl Drop for Record {
    fn drop(&mut self) {
        let attributes = self.about.attributes();
        for (mut step, ended) in self.steps.drain(..) {
            step.set_attributes(attributes.iter().cloned());
            step.end_with_timestamp(ended);
        }
        self.span.set_attributes(attributes);
    }
}

/// Where the call that this task runs is in its trace.
pub fn current() -> Option<TraceContext> {
    ONGOING.try_with(|call| call.context).ok()
}

fn record() -> Option<Arc<Mutex<Record>>> {
    ONGOING.try_with(|call| call.record.clone()).ok()?
}

pub(crate) fn is_recorded() -> bool {
    record().is_some()
}

/// Says what the current call is about. `say` runs only if the call is recorded.
pub fn describe(say: impl FnOnce(&mut About)) {
    if let Some(record) = record() {
        say(&mut record.lock().about);
    }
}

/// A span inside the current call. It ends when dropped, and gets all that the call later turns
/// out to be about.
pub struct Step(Option<Span>, Arc<Mutex<Record>>);

impl Step {
    pub fn context(&self) -> Option<TraceContext> {
        self.0.as_ref().map(context_of)
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        self.1.lock().steps.extend(self.0.take().map(|span| (span, SystemTime::now())));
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
        if let Some((record, code)) = record.zip(failure) {
            mark_failed(&mut record.lock().span, arrival.mcp.is_some(), code);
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
        group: impl ToString,
        is_elsewhere: impl FnOnce() -> bool,
    ) -> Option<Box<Step>> {
        let record = record().filter(|_| is_elsewhere())?;
        let mut span = self.start("forward", SpanKind::Client, current(), None)?;
        span.set_attribute(KeyValue::new("hubbub.group", group.to_string()));
        Some(Box::new(Step(Some(span), record)))
    }

    fn begin_call(
        &self,
        Arrival { tool, header, mcp }: Arrival<'_>,
    ) -> (Option<TraceContext>, Option<Arc<Mutex<Record>>>) {
        let parent = mcp.and_then(|request| request.parent).or(header);
        let Some(mut span) = self.start(tool, SpanKind::Server, parent, None) else {
            return (parent, None);
        };
        span.set_attribute(KeyValue::new("gen_ai.operation.name", "execute_tool"));
        span.set_attribute(KeyValue::new("gen_ai.tool.name", tool));
        let operation = if mcp.is_some() { "tools/call" } else { "execute_tool" };
        span.update_name([operation, " ", tool].concat());
        if let Some(request) = mcp {
            let mut id = request.id.to_string();
            id.truncate(id.floor_char_boundary(REQUEST_ID_BYTES_MAX));
            id.shrink_to(REQUEST_ID_BYTES_MAX);
            span.set_attribute(KeyValue::new("mcp.method.name", operation));
            span.set_attribute(KeyValue::new("jsonrpc.request.id", id));
        }
        if let Some(transport) = header.filter(|_| header != parent) {
            span.add_link(remote(transport), Vec::new());
        }
        let context = context_of(&span);
        let record = Record { span, about: About::default(), steps: Vec::new() };
        (Some(context), Some(Arc::new(record.into())))
    }
}

/// An error's message may quote its caller, so only the code is kept.
fn mark_failed(span: &mut Span, is_mcp: bool, code: Code) {
    let kind = if is_mcp { "tool_error" } else { code.as_str() };
    span.set_attribute(KeyValue::new("error.type", kind));
    span.set_attribute(KeyValue::new("hubbub.error.code", code.as_str()));
    span.set_status(Status::error(code.as_str()));
}

//! Carries a caller's place in a trace to the nodes, and theirs back.

use std::cell::Cell;

use hubbub_model::{TRACEPARENT, TraceContext};
use reqwest::{RequestBuilder, Response};

tokio::task_local! {
    static CARRIED: Carried;
}

struct Carried {
    parent: Option<TraceContext>,
    answered: Cell<Option<TraceContext>>,
}

/// Runs `calls` as part of the trace at `parent`. Also returns where the node put the last of them.
pub async fn within<T>(
    parent: Option<TraceContext>,
    calls: impl Future<Output = T>,
) -> (T, Option<TraceContext>) {
    let calls = async { (calls.await, CARRIED.with(|carried| carried.answered.get())) };
    CARRIED.scope(Carried { parent, answered: Cell::default() }, calls).await
}

pub(crate) fn pass_on(request: RequestBuilder) -> RequestBuilder {
    match CARRIED.try_with(|carried| carried.parent) {
        Ok(Some(parent)) => request.header(TRACEPARENT, parent.to_string()),
        _ => request,
    }
}

pub(crate) fn take_from(response: &Response) {
    let header = response.headers().get(TRACEPARENT).and_then(|value| value.to_str().ok());
    let _ = CARRIED.try_with(|carried| carried.answered.set(header.and_then(TraceContext::read)));
}

//! The dispatcher's backend: it finds each call's conversation, and bounds the call's life.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use hubbub_client::Speaker;
use hubbub_model::schema::Object;
use hubbub_model::{Error, ProcessId, Result, arguments};
use hubbub_server::mcp::{Backend, Toolsets, parent_in};
use hubbub_server::table::{Entry, Traced};
use lru::LruCache;
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::RequestId;
use rmcp::service::RequestContext;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::conversation::Conversation;
use super::link::Link;

const CONVERSATIONS_MAX: NonZeroUsize = NonZeroUsize::new(256).expect("it is not zero");
const CALLS_MAX: usize = 1024;
/// How long a call may still take once stdin has ended: one that waits for rows, and any other.
const LAST_WAIT: Duration = Duration::from_millis(500);
const LAST_CALL: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Front(Arc<Shared>);

struct Shared {
    link: Arc<Link>,
    toolsets: Toolsets,
    /// Its random keys turn a thread's id into a process id that no other run has.
    hasher: RandomState,
    conversations: Mutex<LruCache<ProcessId, Arc<Conversation>>>,
    calls: Semaphore,
    input_ended: CancellationToken,
}

impl Front {
    pub fn new(link: Link, toolsets: Toolsets, input_ended: CancellationToken) -> Self {
        Self(Arc::new(Shared {
            link: Arc::new(link),
            toolsets,
            hasher: RandomState::new(),
            conversations: Mutex::new(LruCache::new(CONVERSATIONS_MAX)),
            calls: Semaphore::new(CALLS_MAX),
            input_ended,
        }))
    }

    /// Sends the acknowledgements that are due, if that is quick. Else their rows come again.
    pub async fn finish(&self) {
        let agents: Vec<_> =
            self.0.conversations.lock().iter().flat_map(|(_, it)| it.agents()).collect();
        let all = futures::future::join_all(agents.iter().map(|agent| agent.acknowledge()));
        let _ = tokio::time::timeout(LAST_WAIT, all).await;
    }

    fn admit(&self) -> Result<SemaphorePermit<'_>> {
        self.0.calls.try_acquire().map_err(|_| {
            Error::rate_limited(format!("{CALLS_MAX} calls are open. Retry when one has ended."))
        })
    }

    fn conversation(&self, context: &RequestContext<RoleServer>) -> Arc<Conversation> {
        let process = ProcessId(self.0.hasher.hash_one(context.meta.get("threadId")));
        let link = &self.0.link;
        let new = || Arc::new(Conversation::new(link.clone(), link.bridge.unwrap_or(process)));
        self.0.conversations.lock().get_or_insert(process, new).clone()
    }

    async fn answer(
        &self,
        entry: &'static Entry,
        arguments: Object,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value> {
        let _permit = self.admit()?;
        let conversation = self.conversation(context);
        conversation.confirm_replies();
        let arguments = arguments::tidy(&entry.input_schema, arguments)?;
        let waits = arguments.get("wait_ms").is_some_and(|wait_ms| wait_ms != 0);
        let ended = async {
            self.0.input_ended.cancelled().await;
            tokio::time::sleep(if waits { LAST_WAIT } else { LAST_CALL }).await;
        };
        let cut_short = |why| match entry.writes {
            true => Err(Error::outcome_unknown(format!("{why}, and it may have been written."))),
            false => Err(Error::unavailable(format!("{why}."))),
        };
        tokio::select! {
            biased;
            () = context.ct.cancelled() => cut_short("The call was cancelled"),
            result = conversation.call(entry, arguments, context) => result,
            () = ended => cut_short("Stdin ended before the call did"),
        }
    }
}

impl Backend for Front {
    fn toolsets(&self) -> Toolsets {
        self.0.toolsets
    }

    async fn call(
        &self,
        entry: &'static Entry,
        arguments: Object,
        context: &RequestContext<RoleServer>,
    ) -> Traced<Value> {
        let call = self.answer(entry, arguments, context);
        hubbub_client::trace::within(parent_in(&context.meta), call).await
    }

    async fn look(&self, entry: &'static Entry, arguments: Object) -> Result<Value> {
        let _permit = self.admit()?;
        let nobody = (ProcessId(self.0.hasher.hash_one("resources")), &Speaker::default(), None);
        self.0.link.call(nobody, (entry.name, entry.writes), arguments).await
    }

    fn cancelled(&self, request: &RequestId) {
        self.0.conversations.lock().iter().for_each(|(_, it)| it.withdraw_reply(request));
    }
}

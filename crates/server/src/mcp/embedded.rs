//! The backend that runs tools on a bus in this process.

use hubbub_bus::{Bus, Caller, unwritable};
use hubbub_model::schema::Object;
use hubbub_model::{Error, Result};
use hubbub_telemetry::McpRequest;
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde_json::Value;

use super::{Backend, Toolsets, parent_in};
use crate::table::{Entry, Traced};

#[derive(Clone)]
pub struct Embedded {
    pub bus: Bus,
    /// Whose calls they are, from [`Bus::authenticate`].
    pub caller: Caller,
    pub toolsets: Toolsets,
}

impl Backend for Embedded {
    fn toolsets(&self) -> Toolsets {
        self.toolsets
    }

    async fn call(
        &self,
        entry: &'static Entry,
        arguments: Object,
        context: &RequestContext<RoleServer>,
    ) -> Traced<Value> {
        let request = McpRequest { id: &context.id, parent: parent_in(&context.meta) };
        let call = entry.answer(&self.bus, &self.caller, arguments, Some(request));
        let cancelled = || (Err(Error::outcome_unknown("The call was cancelled.")), None);
        let (outcome, trace) = context.ct.run_until_cancelled(call).await.unwrap_or_else(cancelled);
        (outcome.and_then(|result| serde_json::from_str(result.get()).map_err(unwritable)), trace)
    }

    async fn look(&self, entry: &'static Entry, arguments: Object) -> Result<Value> {
        let result = entry.call(&self.bus, &self.caller.without_defaults(), arguments).await?;
        serde_json::from_str(result.get()).map_err(unwritable)
    }
}

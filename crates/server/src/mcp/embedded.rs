//! The backend that runs tools on a bus in this process.

use hubbub_bus::{Bus, Caller};
use hubbub_model::schema::Object;
use hubbub_model::{Error, Result};
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde_json::Value;

use super::{Backend, Toolsets};
use crate::table::{Entry, unwritable};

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
    ) -> Result<Value> {
        let call = context.ct.run_until_cancelled(entry.call(&self.bus, &self.caller, arguments));
        let result = call.await.ok_or_else(|| Error::outcome_unknown("The call was cancelled."))?;
        serde_json::from_str(result?.get()).map_err(unwritable)
    }

    async fn look(&self, entry: &'static Entry, arguments: Object) -> Result<Value> {
        let result = entry.call(&self.bus, &self.caller.without_defaults(), arguments).await?;
        serde_json::from_str(result.get()).map_err(unwritable)
    }
}

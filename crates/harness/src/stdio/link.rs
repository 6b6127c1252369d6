//! What the process learns from its surroundings. Each part is looked up when a call first needs
//! it, and again as long as that fails, so a fault is told to the model and can be mended while the
//! harness runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use hubbub_client::{Client, Credentials, Speaker, local};
use hubbub_model::schema::Object;
use hubbub_model::suggest::listed;
use hubbub_model::{AgentRef, Code, Error, ProcessId, Result, Seat};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::{Workplace, off_thread};

pub struct Link {
    credentials: Arc<dyn Fn() -> Result<Credentials> + Send + Sync>,
    client: Mutex<Option<Client>>,
    /// Under a bridge, its process: the two speak as one, and the bridge does the attending.
    pub bridge: Option<ProcessId>,
    workplace: Workplace,
    defaults: OnceCell<Speaker>,
    remote: OnceCell<Option<String>>,
    repository: OnceCell<String>,
}

impl Link {
    pub fn new(
        credentials: impl Fn() -> Result<Credentials> + Send + Sync + 'static,
        bridge: Option<ProcessId>,
    ) -> Self {
        Self {
            credentials: Arc::new(credentials),
            client: Mutex::new(None),
            bridge,
            workplace: Workplace::here(),
            defaults: OnceCell::new(),
            remote: OnceCell::new(),
            repository: OnceCell::new(),
        }
    }

    pub async fn call(
        &self,
        (process, speaker, seat): (ProcessId, &Speaker, Option<Seat>),
        (tool, writes): (&str, bool),
        arguments: Object,
    ) -> Result<Value> {
        let client = self.client().await?.in_process(process).speaking_as(speaker.clone());
        let answer = client.at_seat(seat).call_named(tool, writes, arguments).await;
        if let Err(Error { code: Code::Unauthenticated | Code::Unavailable, .. }) = answer {
            *self.client.lock() = None;
        }
        answer
    }

    async fn client(&self) -> Result<Client> {
        if let Some(client) = self.client.lock().clone() {
            return Ok(client);
        }
        let credentials = self.credentials.clone();
        let client = off_thread(move || Client::new(credentials()?)).await?;
        Ok(self.client.lock().get_or_insert(client).clone())
    }

    /// The project and agent of a conversation that has not joined.
    pub async fn defaults(&self) -> Result<&Speaker> {
        let read = || {
            let workplace = self.workplace.clone();
            off_thread(move || {
                let agent: Option<AgentRef> = local::variable("HUBBUB_AGENT")?;
                let implied = agent.as_ref().and_then(|agent| agent.project.clone());
                let named = implied.or(local::variable("HUBBUB_PROJECT")?);
                let project = if named.is_some() { named } else { workplace.project()? };
                Ok(Speaker { project, agent })
            })
        };
        self.defaults.get_or_try_init(read).await
    }

    /// Makes the `paths` of a reservation relative, and says which repository they are in.
    pub async fn fill_repository(&self, arguments: &mut Object) -> Result<()> {
        let typed = arguments.get("paths").cloned().map(serde_json::from_value::<Vec<String>>);
        let (Some(Ok(mut paths)), here) = (typed, self.workplace.clone()) else { return Ok(()) };
        let (trees, paths) = off_thread(move || Ok((here.relativize(&mut paths)?, paths))).await?;
        let mut names = BTreeSet::new();
        for tree in trees {
            names.insert(match tree.root == self.workplace.root {
                true => self.repository.get_or_init(|| tree.repository()).await.clone(),
                false => tree.repository().await,
            });
        }
        if names.len() > 1 {
            let names = listed(names);
            return Err(Error::invalid_argument(format!(
                "These paths are in several repositories ({names}). Make one call for each."
            )));
        }
        arguments.insert("paths".to_owned(), paths.into());
        // Any other name that a model makes up would part it from everyone else.
        if !arguments.get("repo").and_then(Value::as_str).is_some_and(crate::repository::is_remote)
        {
            arguments.insert("repo".to_owned(), names.pop_first().into());
        }
        Ok(())
    }

    pub fn seat(&self) -> Seat {
        Seat::new(Some(&self.workplace.host), Some(&self.workplace.root.to_string_lossy()))
    }

    /// Adds the parts of the seat that the tool takes and the model left out.
    pub async fn fill_seat(&self, schema: &Object, arguments: &mut Object) {
        let takes = |name| schema.get("properties").is_some_and(|all| all.get(name).is_some());
        // A `path` with no `host` beside it is not a seat's.
        if !takes("host") {
            return;
        }
        let Workplace { host, root, .. } = &self.workplace;
        arguments.entry("host").or_insert_with(|| host.as_str().into());
        arguments.entry("path").or_insert_with(|| root.to_string_lossy().into());
        if takes("remote")
            && let Some(remote) = self.remote.get_or_init(|| self.workplace.remote()).await
        {
            arguments.entry("remote").or_insert_with(|| remote.as_str().into());
        }
    }
}

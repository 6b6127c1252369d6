//! Plays `script.toml`: each step is one agent's call of one tool.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Context;
use data_encoding::BASE64;
use hubbub_bus::{Bus, Caller};
use hubbub_client::Token;
use hubbub_model::ops::{Join, Leave, Operation, SendMessage};
use hubbub_model::schema::Object;
use hubbub_model::{Connection, Name};
use hubbub_server::table;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::stand_in;
use crate::terminal;

#[derive(Deserialize)]
struct Script {
    step: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    /// Absent: the person.
    by: Option<Name>,
    /// Absent: `send`.
    call: Option<String>,
    /// Later steps write `$NAME.FIELD` for a field of the result.
    keep: Option<String>,
    #[serde(flatten)]
    arguments: Object,
}

pub struct Player {
    bus: Bus,
    token: Token,
    project: Name,
    kept: Object,
}

impl Player {
    pub fn new(bus: Bus, token: Token, project: Name) -> Self {
        let chart = json!({"base64": BASE64.encode(include_bytes!("latency.png"))});
        Self { bus, token, project, kept: Object::from_iter([("picture".to_owned(), chart)]) }
    }

    /// Returns only if a step fails. After the last, the agents go on answering.
    pub async fn play(mut self, pause: Duration) -> anyhow::Result<()> {
        let script: Script = toml::from_str(include_str!("script.toml"))?;
        let mut listening: HashMap<_, AbortOnDropHandle<_>> = HashMap::new();
        for Step { by, call, keep, mut arguments } in script.step {
            let (tool, caller) =
                (call.as_deref().unwrap_or(SendMessage::NAME), self.caller(&by).await?);
            match tool {
                SendMessage::NAME => tokio::time::sleep(pause).await,
                // A pull that came after it would bring the agent back.
                Leave::NAME if let Some(pulls) = listening.remove(&by) => {
                    pulls.abort();
                    let _ = pulls.await;
                }
                _ => {}
            }
            arguments.values_mut().for_each(|value| self.fill_in(value));
            let result = table::find(tool)?.call(&self.bus, &caller, arguments).await;
            let result = result.with_context(|| format!("The script's {tool} failed"))?;
            if let Some(name) = keep {
                self.kept.insert(name, serde_json::from_str(result.get())?);
            }
            if tool == Join::NAME {
                let listen = || tokio::spawn(stand_in::listen(self.bus.clone(), caller));
                listening.entry(by).or_insert_with(|| AbortOnDropHandle::new(listen()));
            }
        }
        terminal::note("\nThe script has ended, and a review waits for your verdict.");
        std::future::pending().await
    }

    async fn caller(&self, agent: &Option<Name>) -> hubbub_model::Result<Caller> {
        let (project, agent) = (Some(self.project.clone()), agent.clone().map(Into::into));
        let connection = Connection { project, agent, may_be_human: true, ..Connection::default() };
        self.bus.authenticate(self.token.reveal(), connection).await
    }

    fn fill_in(&self, value: &mut Value) {
        if let Value::Array(items) = value {
            items.iter_mut().for_each(|item| self.fill_in(item));
        } else if let Some(reference) = value.as_str().and_then(|text| text.strip_prefix('$'))
            && let Some((name, field)) = reference.split_once('.')
            && let Some(result) = self.kept.get(name)
        {
            *value = result[field].clone();
        }
    }
}

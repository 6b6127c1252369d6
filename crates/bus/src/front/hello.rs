//! A row to oneself and back, by the way that every row takes.

use std::time::Instant;

use hubbub_model::ops::{Echo, Hello, SendMessage, Sent};
use hubbub_model::{AgentRef, Error, Name, Result, Scope};
use hubbub_store::shard::{History, Role};

use super::{Call, Perform};
use crate::request::Ask;

const BODY: &str = "hello";

impl Perform for Hello {
    async fn perform(self, call: Call<'_>) -> Result<Echo> {
        call.caller.scopes.require(Scope::MessagesRead)?;
        let mut target = call.target().await?;
        // It must work before a join, and a row can be addressed only to an agent with a record.
        let undeclared = match &target.voice.role {
            Role::Unnamed => Some(Name::AGENT.into()),
            Role::Pinned(name) => Some(name.clone().into()),
            Role::Default(persona) => Some(persona.clone()),
            Role::Persona(_) | Role::Human => None,
        };
        if let Some(persona) = undeclared {
            target.voice.role = Role::Persona(persona.name.clone());
            call.ensure(target.clone(), persona).await?;
        }
        let (project, handle) = (Some(target.project.name.clone()), target.voice.name.clone());
        let own = match target.voice.persona() {
            Some(name) => AgentRef { project, account: Some(handle), name: name.clone() },
            None => AgentRef { project, account: None, name: handle },
        };

        let began = Instant::now();
        let send = SendMessage { body: BODY.into(), audience: vec![own], ..Default::default() };
        let Sent { seq, from, .. } = call.write_to(target.clone(), send, Ask::Send).await?;
        let write_us = began.elapsed().as_micros() as u64;
        let size = call.node.limits.page_size(None, None)?;
        let read: History =
            call.read(target, Ask::Row { room: None, seq, offset: 0, size }).await?;
        if !read.rows.parse()?.first().is_some_and(|row| row.from == from && row.body == BODY) {
            return Err(Error::outcome_unknown(format!(
                "Row {seq} did not read back as it was sent."
            )));
        }
        let (node, round_trip_us) = (call.node.cluster.node_name(), began.elapsed().as_micros());
        Ok(Echo { seq, from, node: node.to_owned(), write_us, round_trip_us: round_trip_us as u64 })
    }
}

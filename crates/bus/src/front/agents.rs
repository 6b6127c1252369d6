//! Joining, leaving, and seeing who is there.

use std::cmp::Reverse;

use futures::future::try_join_all;
use hubbub_model::ops::{
    Attend, Attended, Here, Identity, Join, Joined, Leave, Left, ListPeers, Peers, Persona, Whoami,
};
use hubbub_model::{CursorKind, Limits, Result, Scope};

use super::{Call, Perform, Target};
use crate::request::Ask;

/// With no project named, `whoami` looks for the account's agents in this many.
const PROJECTS_SEARCHED_MAX: usize = 16;

impl Perform for Join {
    async fn perform(self, call: Call<'_>) -> Result<Joined> {
        let Self { role, status, harness, host, path, .. } = &self;
        let labels = [
            ("role", role),
            ("status", status),
            ("harness", harness),
            ("host", host),
            ("path", path),
        ];
        labels.iter().try_for_each(|(what, label)| Limits::check_label(what, label.as_deref()))?;
        let process = call.caller.connection.process;
        let may_create_rooms = call.caller.scopes.contains(Scope::MessagesWrite);
        call.write(self, |once, arguments| Ask::Join { once, arguments, process, may_create_rooms })
            .await
    }
}

impl Perform for Leave {
    async fn perform(self, call: Call<'_>) -> Result<Left> {
        call.write(self, |once, leave| Ask::Leave(once, leave, call.caller.connection.process))
            .await
    }
}

impl Perform for Attend {
    async fn perform(self, call: Call<'_>) -> Result<Attended> {
        Limits::check_label("cursor", self.cursor.as_deref())?;
        let ask = Ask::Attend { cursor: self.cursor, process: call.caller.connection.process };
        call.wait(call.target().await?, ask, self.wait_ms).await
    }
}

impl Perform for ListPeers {
    async fn perform(self, call: Call<'_>) -> Result<Peers> {
        let target = call.target().await?;
        let list = (target.project.id, CursorKind::Peers);
        let (first_id, limit) = call.list_page(list, self.cursor.as_deref(), self.limit)?;
        call.read(target, Ask::Peers { room: self.room, first_id, limit }).await
    }
}

/// What one project knows of the caller: how a send would render, and the account's agents.
type Standing = (Result<String>, Vec<Persona>);

impl Perform for Whoami {
    async fn perform(self, call: Call<'_>) -> Result<Identity> {
        call.node.catch_up().await?;
        let limit = call.node.limits.page_rows_default;
        let named = call.caller.project(&call.common)?;
        let (mut projects, here, targets) = call
            .granted(|grant| {
                let names = grant.projects().map(|(_, project)| project.name.clone());
                let (here, searched): (_, Vec<_>) = match grant.project(named) {
                    Ok(found) => (Ok(found.1.name.clone()), vec![found]),
                    Err(error) if named.is_some() => return Err(error),
                    Err(error) => {
                        (Err(error), grant.projects().take(PROJECTS_SEARCHED_MAX).collect())
                    }
                };
                let targets = searched.into_iter().map(|found| call.target_in(found));
                let targets: Vec<Target> = targets.collect::<Result<_>>()?;
                Ok((names.take(limit + 1).collect::<Vec<_>>(), here, targets))
            })
            .await?;

        let ask = |target| call.read::<Standing>(target, Ask::Whoami { limit: limit + 1 });
        let (renders, personas): (Vec<_>, Vec<_>) =
            try_join_all(targets.into_iter().map(ask)).await?.into_iter().unzip();
        let searched_all = here.is_ok() || projects.len() <= PROJECTS_SEARCHED_MAX;
        let here = match (here, renders.into_iter().next()) {
            // A connection's default agent may be about to join. One that the call names may not.
            (Ok(_), Some(Err(unknown))) if call.common.agent.is_some() => return Err(unknown),
            (Ok(project), Some(render)) => Here {
                project: Some(project),
                hint: render.as_ref().err().map(|why| why.message.clone()),
                render: render.ok(),
            },
            (here, _) => Here { hint: here.err().map(|why| why.message), ..Here::default() },
        };
        let may_read = call.caller.scopes.contains(Scope::MessagesRead);
        let mut personas: Vec<_> = personas.into_iter().flatten().filter(|_| may_read).collect();
        personas.sort_by_key(|persona| Reverse(persona.last_seen));
        let truncated = !searched_all || projects.len().max(personas.len()) > limit;
        projects.truncate(limit);
        personas.truncate(limit);
        let (account, scopes) = (call.caller.name.clone(), call.caller.scopes.into());
        Ok(Identity { account, scopes, projects, here, personas, truncated })
    }
}

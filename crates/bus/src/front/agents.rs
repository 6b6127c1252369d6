//! Joining, leaving, and seeing who is there.

use std::cmp::Reverse;

use futures::future::try_join_all;
use hubbub_model::catalog::without_credentials;
use hubbub_model::glob::repository;
use hubbub_model::ops::{
    Attend, Attended, Drift, Here, Identity, Join, Joined, Leave, Left, ListPeers, Peers,
    PersonaKind, ProjectRecord, Whoami,
};
use hubbub_model::{CursorKind, Limits, Result, Scope, Seat};
use hubbub_store::shard::{Definition, Role};

use super::{Call, Perform, Target};
use crate::leader::{SetupQuery, Standing};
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
        let mut target = call.target().await?;
        if matches!(target.voice.role, Role::Default(_)) {
            target.voice.role = Role::Unnamed;
        }
        for persona in call.realized_by_join(&target).await? {
            call.ensure(target.clone(), persona).await?;
        }
        let ask = |once, arguments| Ask::Join { once, arguments, process, may_create_rooms };
        call.write_to(target, self, ask).await
    }
}

impl Call<'_> {
    /// The account's default template, and the one that bears the name to join under.
    async fn realized_by_join(&self, target: &Target) -> Result<Vec<Definition>> {
        let name = target.voice.persona();
        self.node.be_current().await?;
        self.granted(|grant| {
            let personas = grant.templates().filter(|it| it.kind == PersonaKind::Ai);
            Ok(personas.filter(|it| it.default || Some(&it.name) == name).map(Into::into).collect())
        })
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

impl Perform for Whoami {
    async fn perform(self, call: Call<'_>) -> Result<Identity> {
        let seat = Seat::checked(self.host.as_deref(), self.path.as_deref())?;
        Limits::check_label("remote", self.remote.as_deref())?;
        call.node.be_current().await?;
        let limit = call.node.limits.page_rows_default;
        let named = call.caller.project(&call.common)?;
        let (mut projects, here, targets, templates) = call
            .granted(|grant| {
                let names = grant.projects().map(|(_, project)| project.name.clone());
                let (here, searched): (_, Vec<_>) = match grant.project(named) {
                    Ok(found) => (Ok(found.1.name.clone()), vec![found]),
                    Err(error) if named.is_some() => return Err(error),
                    Err(error) => {
                        (Err(error), grant.projects().take(PROJECTS_SEARCHED_MAX).collect())
                    }
                };
                let target = |found| Ok(call.target_in(found)?.or_default(grant));
                let targets: Vec<Target> =
                    searched.into_iter().map(target).collect::<Result<_>>()?;
                let templates: Vec<_> = grant.templates().cloned().collect();
                Ok((names.take(limit + 1).collect::<Vec<_>>(), here, targets, templates))
            })
            .await?;

        let query = || SetupQuery::Standing { seat: seat.clone(), limit: limit + 1 };
        let ask = |target| call.read::<Standing>(target, Ask::Setup(query()));
        let mut standings = try_join_all(targets.into_iter().map(ask)).await?;
        let (mut personas, mut installations) = (Vec::new(), Vec::new());
        if call.caller.scopes.contains(Scope::MessagesRead) {
            for standing in &mut standings {
                personas.append(&mut standing.personas);
                installations.append(&mut standing.installations);
            }
        }
        let searched_all = here.is_ok() || projects.len() <= PROJECTS_SEARCHED_MAX;
        let here = match (here, standings.pop()) {
            // A connection's default agent may be about to join. One that the call names may not.
            (Ok(_), Some(Standing { render: Err(unknown), .. })) if call.common.agent.is_some() => {
                return Err(unknown);
            }
            (Ok(project), Some(Standing { render, record, decorations, .. })) => Here {
                project: Some(project),
                hint: render.as_ref().err().map(|why| why.message.clone()),
                render: render.ok(),
                drift: drift(record.as_ref(), self.remote.as_deref()),
                record,
                decorations,
            },
            (here, _) => Here { hint: here.err().map(|why| why.message), ..Here::default() },
        };

        personas.sort_by_key(|persona| Reverse(persona.last_seen));
        installations.sort_by_key(|installation| Reverse(installation.at));
        let longest = projects.len().max(personas.len()).max(installations.len());
        let truncated = !searched_all || longest > limit;
        projects.truncate(limit);
        personas.truncate(limit);
        installations.truncate(limit);
        let (account, scopes) = (call.caller.name.clone(), call.caller.scopes.into());
        Ok(Identity {
            account,
            scopes,
            projects,
            here,
            personas,
            installations,
            templates,
            truncated,
        })
    }
}

fn drift(record: Option<&ProjectRecord>, observed: Option<&str>) -> Option<Drift> {
    let (canonical, observed) = (record?.remote.as_ref()?, without_credentials(observed?.trim()));
    (repository(canonical) != repository(&observed))
        .then(|| Drift { canonical: canonical.clone(), observed })
}

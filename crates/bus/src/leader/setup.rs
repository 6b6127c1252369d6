//! Reads of a project's set-up.

use std::sync::Arc;

use hubbub_model::catalog::ItemName;
use hubbub_model::ops::{
    Decoration, Delta, Installation, More, Override, Overrides, Persona, ProjectRecord,
};
use hubbub_model::{CursorKind, Name, Position, Result, Seat};
use hubbub_store::shard::{Role, SetupSince, Voice};
use serde::{Deserialize, Serialize};

use super::{Answer, Served, Site, read};

#[derive(Debug, Serialize, Deserialize)]
pub enum SetupQuery {
    Standing {
        seat: Seat,
        limit: usize,
    },
    /// The persona that is bound to this seat.
    Seated(Seat),
    Overrides {
        first: Option<u64>,
        limit: usize,
    },
    Override(ItemName),
    Since(SetupSince),
}

/// What one project knows of the caller.
#[derive(Debug, Serialize, Deserialize)]
pub struct Standing {
    /// The `from` of a send.
    pub render: Result<String>,
    pub personas: Vec<Persona>,
    pub installations: Vec<Installation>,
    pub record: Option<ProjectRecord>,
    pub decorations: Vec<Decoration>,
}

pub(super) fn serve(site: Arc<Site>, voice: Voice, query: SetupQuery) -> Answer {
    match query {
        SetupQuery::Standing { seat, limit } => {
            read(site, move |site| site.standing(voice, seat, limit))
        }
        SetupQuery::Seated(seat) => read(site, async move |site| Ok(site.seated(&voice, &seat)?)),
        SetupQuery::Overrides { first, limit } => read(site, async move |site| {
            let seal = site.node.seal(site.project.id, CursorKind::Overrides);
            let (overrides, more) = site.look(|it| seal.page_list(it.overrides(first), limit));
            Ok(Overrides { overrides, more })
        }),
        SetupQuery::Override(name) => read(site, async move |site| {
            let found: Option<Override> = site.look(|project| project.override_of(&name));
            Ok(Overrides { overrides: Vec::from_iter(found), more: More::default() })
        }),
        SetupQuery::Since(since) => read(site, async move |site| -> Served<(Delta, Position)> {
            Ok(site.look(|project| project.setup_since(voice.account, since)))
        }),
    }
}

impl Site {
    fn seated(&self, voice: &Voice, seat: &Seat) -> Result<Option<Name>> {
        self.look(|project| Ok(project.seated(voice.account, seat)?.cloned()))
    }

    async fn standing(
        self: Arc<Self>,
        mut voice: Voice,
        seat: Seat,
        limit: usize,
    ) -> Served<Standing> {
        let seated = if voice.is_named() { Ok(None) } else { self.seated(&voice, &seat) };
        match &seated {
            Ok(Some(persona)) => voice.role = Role::Persona(persona.clone()),
            Ok(None) => {}
            Err(_) => voice.role = Role::Unnamed,
        }
        let _ = self.see(&voice);
        Ok(self.look_with_presence(|project, overlay| Standing {
            render: seated.and_then(|_| project.render(&voice)),
            personas: project.personas_of(&voice, overlay).take(limit).collect(),
            installations: project.installations(voice.account).take(limit).collect(),
            record: project.seeded().cloned(),
            decorations: project.decorations(),
        }))
    }
}

//! What a live token may reach. A project that it cannot reach looks like one that does not exist.

use hubbub_model::ops::{PersonaKind, Template};
use hubbub_model::suggest::listed;
use hubbub_model::{Error, Moment, Name, ProjectId, Result, Scope, TokenId};

use super::{Control, Project, Token, TokenHash};

/// A token that is live at this moment.
#[derive(Debug, Clone, Copy)]
pub struct Grant<'a> {
    pub(super) control: &'a Control,
    pub id: TokenId,
    pub token: &'a Token,
}

impl Control {
    pub fn authenticate(&self, hash: &TokenHash, now: Moment) -> Result<Grant<'_>> {
        self.grant(*self.token_ids.get(hash).ok_or_else(unknown_token)?, now)
    }

    pub fn grant(&self, id: TokenId, now: Moment) -> Result<Grant<'_>> {
        let token = self.tokens.get(id.0).ok_or_else(unknown_token)?;
        match token.expires_at {
            Some(end) if end <= now => Err(Error::unauthenticated(format!(
                "This token expired at {end}. Get a new one with `hubbub token create`."
            ))),
            _ => Ok(Grant { control: self, id, token }),
        }
    }
}

fn unknown_token() -> Error {
    Error::unauthenticated(
        "This token is not known here, or was revoked. Get one with `hubbub token create`.",
    )
}

impl<'a> Grant<'a> {
    pub fn account(&self) -> &'a Name {
        self.control.account_name(self.token.account)
    }

    pub fn templates(&self) -> impl Iterator<Item = &'a Template> + use<'a> {
        self.control.templates.of(self.token.account)
    }

    pub fn template(&self, name: &Name) -> Option<&'a Template> {
        self.control.templates.named(self.token.account, name)
    }

    pub fn default_persona(&self) -> Option<&'a Template> {
        self.control.templates.default_of(self.token.account, PersonaKind::Ai)
    }

    pub fn is_admin(&self) -> bool {
        self.token.scopes.contains(Scope::Admin)
    }

    /// The projects that it reaches, by id.
    pub fn projects(&self) -> impl Iterator<Item = (ProjectId, &'a Project)> + use<'a> {
        let Self { control, token, .. } = *self;
        let memberships = control.projects_of.get(&token.account);
        let candidates = token.projects.as_ref().or(memberships).into_iter().flatten();
        let grant = *self;
        candidates.filter_map(move |id| Some((*id, grant.reachable(*id)?)))
    }

    pub fn reachable(&self, id: ProjectId) -> Option<&'a Project> {
        let named = self.token.projects.as_ref().is_none_or(|projects| projects.contains(&id));
        let project = self.control.projects.get(id.0)?;
        (named && project.members.contains_key(&self.token.account)).then_some(project)
    }

    /// The project of this name, or with no name the only one that the token reaches.
    pub fn project(&self, name: Option<&Name>) -> Result<(ProjectId, &'a Project)> {
        let Some(name) = name else {
            let mut projects = self.projects();
            return match (projects.next(), projects.next()) {
                (Some(only), None) => Ok(only),
                (None, _) => Err(Error::not_found(self.reach_in_words())),
                (Some(_), Some(_)) => Err(Error::invalid_argument(format!(
                    "Say which `project`. {}",
                    self.reach_in_words()
                ))),
            };
        };
        let id = self.control.project_ids.get(name);
        id.and_then(|id| Some((*id, self.reachable(*id)?))).ok_or_else(|| {
            Error::not_found(format!("There is no project \"{name}\". {}", self.reach_in_words()))
        })
    }

    /// As `project`, but an admin finds any project, to say who its members are.
    pub fn project_to_manage(&self, name: Option<&Name>) -> Result<(ProjectId, &'a Project)> {
        let id =
            name.filter(|_| self.is_admin()).and_then(|name| self.control.project_ids.get(name));
        let found = id.and_then(|id| Some((*id, self.control.projects.get(id.0)?)));
        found.map_or_else(|| self.project(name), Ok)
    }

    fn reach_in_words(&self) -> String {
        match listed(self.projects().map(|(_, project)| &project.name)) {
            none if none.is_empty() => "This token reaches no project. Make one with \
                                        project_create, or ask an owner to add your account."
                .to_owned(),
            names => format!("This token reaches: {names}."),
        }
    }
}

//! An owner's say over a project's rows: how long they are kept, and the project's end.

use std::time::Duration;

use hubbub_model::ops::ProjectInfo;
use hubbub_model::{ProjectId, Result};

use super::{Control, Project, Token};

impl Control {
    /// The projects whose rows expire, with how long they are kept.
    pub fn retentions(&self) -> impl Iterator<Item = (ProjectId, &Project, Duration)> {
        let projects = self.projects.from(0);
        projects.filter_map(|(id, project)| Some((ProjectId(id), project, project.retention?)))
    }

    /// Each one's shard erases it when its leader sees it here.
    pub fn deleted_projects(&self) -> impl Iterator<Item = (ProjectId, &Project)> {
        self.deleted.from(0).map(|(id, project)| (ProjectId(id), project))
    }

    pub(super) fn set_retention(
        &mut self,
        by: &Token,
        id: ProjectId,
        retention: Option<Duration>,
    ) -> Result<ProjectInfo> {
        self.require_owner(by, id)?;
        if let Some(project) = self.projects.get_mut(id.0) {
            project.retention = retention;
        }
        Ok(self.project_info(self.existing(id)?))
    }

    /// The name is free again. The id is not, so a new project of that name starts with nothing.
    pub(super) fn delete_project(&mut self, by: &Token, id: ProjectId) -> Result<ProjectInfo> {
        self.require_owner(by, id)?;
        let info = self.project_info(self.existing(id)?);
        if let Some(mut project) = self.projects.remove(id.0) {
            self.project_ids.remove(&project.name);
            for member in std::mem::take(&mut project.members).into_keys() {
                self.projects_of.entry(member).or_default().remove(&id);
            }
            self.deleted.insert(id.0, project);
        }
        Ok(info)
    }
}

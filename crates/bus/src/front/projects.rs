//! Projects and their members.

use hubbub_cluster::SHARDS;
use hubbub_model::ops::{
    Member, MemberAdd, MemberList, MemberRemove, Members, ProjectCreate, ProjectInfo, ProjectList,
    ProjectTransfer, Projects,
};
use hubbub_model::{CursorKind, Result};
use hubbub_store::control::Action;

use super::control::NO_PROJECT;
use super::{Call, Perform};
use crate::now;

impl Perform for ProjectCreate {
    async fn perform(self, call: Call<'_>) -> Result<ProjectInfo> {
        let key = call.key((), &self);
        let action = Action::CreateProject { name: self.slug, shards: SHARDS };
        let created: ProjectInfo = call.act(call.client_request(), key, action).await?;
        audit!(call, project = %created.project, "a project was created");
        Ok(created)
    }
}

impl Perform for ProjectList {
    async fn perform(self, call: Call<'_>) -> Result<Projects> {
        let (list, token) = ((NO_PROJECT, CursorKind::Projects), call.caller.token);
        let page = call.list(list, (self.cursor, self.limit), |control, first_id| {
            let reached = control.grant(token, now())?.projects();
            let later = reached.filter(move |(id, _)| id.0 >= first_id);
            Ok(Box::new(later.map(|(id, project)| (id.0, control.project_info(project)))))
        });
        page.await.map(|(projects, more)| Projects { projects, more })
    }
}

impl Perform for ProjectTransfer {
    async fn perform(self, call: Call<'_>) -> Result<ProjectInfo> {
        let account = self.account.clone();
        let info = call.manage(self, |id, to| Action::TransferProject(id, to.account)).await?;
        audit!(call, project = %info.project, %account, "a project has a new owner");
        Ok(info)
    }
}

impl Perform for MemberAdd {
    async fn perform(self, call: Call<'_>) -> Result<Member> {
        let member = call.manage(self, Action::AddMember).await?;
        let Member { project, account, owner, .. } = &member;
        audit!(call, %project, %account, owner, "a member was added");
        Ok(member)
    }
}

impl Perform for MemberRemove {
    async fn perform(self, call: Call<'_>) -> Result<Member> {
        let member = call.manage(self, Action::RemoveMember).await?;
        audit!(call, project = %member.project, account = %member.account, "a member was removed");
        Ok(member)
    }
}

impl Perform for MemberList {
    async fn perform(self, call: Call<'_>) -> Result<Members> {
        let id = call.project_to_manage().await?;
        let page =
            call.list((id, CursorKind::Members), (self.cursor, self.limit), |control, first| {
                let project = control.project(id).into_iter();
                Ok(Box::new(project.flat_map(move |project| control.members(project, first))))
            });
        page.await.map(|(members, more)| Members { members, more })
    }
}

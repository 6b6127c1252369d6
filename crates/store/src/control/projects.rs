//! Making projects, and changing who their members are.

use hubbub_model::ops::{Member, MemberAdd, MemberRemove, ProjectInfo};
use hubbub_model::suggest::listed;
use hubbub_model::{AccountId, Error, Moment, Name, ProjectId, Result, Scope, TokenId};

use super::{Control, Membership, Project, Token};
use crate::keys::table;

impl Control {
    pub fn project(&self, id: ProjectId) -> Option<&Project> {
        self.projects.get(id.0)
    }

    pub fn all_projects(&self) -> impl Iterator<Item = &Project> {
        self.projects.from(0).map(|(_, project)| project)
    }

    pub fn project_info(&self, project: &Project) -> ProjectInfo {
        let owners = self.owners(project).cloned().collect();
        let retention_s = project.retention.map(|retention| retention.as_secs());
        ProjectInfo {
            project: project.name.clone(),
            owners,
            created_at: project.created_at,
            retention_s,
        }
    }

    /// The members whose account id is `first_id` or above, with that id.
    pub fn members(&self, project: &Project, first_id: u64) -> impl Iterator<Item = (u64, Member)> {
        let later = project.members.range(AccountId(first_id)..);
        later.map(|(id, _)| (id.0, self.member(project, *id)))
    }

    fn member(&self, project: &Project, id: AccountId) -> Member {
        Member {
            project: project.name.clone(),
            account: self.account_name(id).clone(),
            owner: is_owner(project, id),
            disabled: self.is_disabled(id),
        }
    }

    /// A disabled account does not count.
    pub fn is_member(&self, project: ProjectId, account: AccountId) -> bool {
        !self.is_disabled(account)
            && self.project(project).is_some_and(|project| project.members.contains_key(&account))
    }

    pub(super) fn owners(&self, project: &Project) -> impl Iterator<Item = &Name> {
        let owners = project.members.iter().filter(|(id, it)| it.owner && !self.is_disabled(**id));
        owners.map(|(id, _)| self.account_name(*id))
    }

    pub(super) fn create_project(
        &mut self,
        by: TokenId,
        name: Name,
        shards: u16,
        at: Moment,
    ) -> Result<ProjectInfo> {
        let grant = self.grant(by, at)?;
        let account = grant.token.account;
        if let Some(id) = self.project_ids.get(&name) {
            return match grant.reachable(*id) {
                Some(project) if is_owner(project, account) => Ok(self.project_info(project)),
                Some(project) => Err(Error::conflict(format!(
                    "The project \"{name}\" exists, and is owned by {}. You are already a member.",
                    self.managers(project)
                ))),
                None => {
                    Err(Error::conflict(format!("The name \"{name}\" is taken. Choose another.")))
                }
            };
        }
        let id = self.insert_project(name, account, shards, at);
        // Its makers reach it too, or this token would be wider than they are.
        let mut next = Some(by);
        while let Some(token) = next.and_then(|id| self.tokens.get_mut(id.0)) {
            token.projects.iter_mut().for_each(|projects| _ = projects.insert(id));
            next = token.parent;
        }
        Ok(self.project_info(self.existing(id)?))
    }

    pub(super) fn insert_project(
        &mut self,
        name: Name,
        owner: AccountId,
        shards: u16,
        created_at: Moment,
    ) -> ProjectId {
        let id = ProjectId(self.new_id(table::PROJECTS));
        // In turn, which keeps the shards even.
        let shard = 1 + ((id.0 - 1) % u64::from(shards.max(1))) as u16;
        self.project_ids.insert(name.clone(), id);
        let (retention, members, handles, earlier_handles) = Default::default();
        let project =
            Project { name, shard, created_at, retention, members, handles, earlier_handles };
        self.projects.insert(id.0, project);
        self.admit(id, owner, true);
        id
    }

    /// Makes the account a member. An owner stays one.
    pub(super) fn admit(&mut self, id: ProjectId, account: AccountId, owner: bool) {
        if let Some(project) = self.projects.get_mut(id.0) {
            project.members.entry(account).or_insert(Membership { owner }).owner |= owner;
            if self.projects_of.entry(account).or_default().insert(id) {
                self.realize_facet(id, account);
            }
        }
    }

    pub(super) fn add_member(
        &mut self,
        by: &Token,
        id: ProjectId,
        add: MemberAdd,
    ) -> Result<Member> {
        self.require_owner(by, id)?;
        let account = self.require_enabled(self.account_named(&add.account)?)?;
        self.check_admissible(id, &add.account)?;
        self.admit(id, account, add.owner);
        Ok(self.member(self.existing(id)?, account))
    }

    pub(super) fn transfer_project(
        &mut self,
        by: &Token,
        id: ProjectId,
        to: &Name,
    ) -> Result<ProjectInfo> {
        self.require_owner(by, id)?;
        let account = self.require_enabled(self.account_named(to)?)?;
        self.check_admissible(id, to)?;
        let members = self.projects.get_mut(id.0).into_iter().flat_map(|it| &mut it.members);
        members.for_each(|(_, membership)| membership.owner = false);
        self.admit(id, account, true);
        Ok(self.project_info(self.existing(id)?))
    }

    pub(super) fn remove_member(
        &mut self,
        by: &Token,
        id: ProjectId,
        MemberRemove { account: name }: MemberRemove,
    ) -> Result<Member> {
        self.require_owner(by, id)?;
        let project = self.existing(id)?;
        let account = self.account_ids.get(&name).filter(|it| project.members.contains_key(it));
        let account = *account.ok_or_else(|| {
            Error::not_found(format!("\"{name}\" is not a member of \"{}\".", project.name))
        })?;
        if self.owners(project).eq([&name]) {
            return Err(Error::conflict(format!(
                "\"{name}\" is the only owner of \"{}\". Make another owner first.",
                project.name
            )));
        }
        let removed = self.member(project, account);
        if let Some(project) = self.projects.get_mut(id.0) {
            project.members.remove(&account);
            project.handles.entry(account).or_insert(removed.account.clone());
        }
        self.projects_of.entry(account).or_default().remove(&id);
        Ok(removed)
    }

    pub fn require_owner(&self, token: &Token, id: ProjectId) -> Result<()> {
        let project = self.existing(id)?;
        if is_owner(project, token.account) || token.scopes.contains(Scope::Admin) {
            return Ok(());
        }
        Err(Error::permission_denied(format!(
            "This needs the owner role in \"{}\". Ask {}.",
            project.name,
            self.managers(project)
        )))
    }

    fn managers(&self, project: &Project) -> String {
        let owners = listed(self.owners(project));
        if owners.is_empty() { "an admin".to_owned() } else { owners }
    }

    pub fn existing(&self, id: ProjectId) -> Result<&Project> {
        self.project(id).ok_or_else(|| Error::not_found("The project no longer exists."))
    }
}

fn is_owner(project: &Project, account: AccountId) -> bool {
    project.members.get(&account).is_some_and(|membership| membership.owner)
}

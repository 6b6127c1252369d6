//! The name that an account goes by in a project: its own, or one that it has declared there. No
//! member's handle is ever another member's handle or account name.

use hubbub_model::ops::PersonaKind;
use hubbub_model::{AccountId, Error, Name, ProjectId, Result};

use super::{Control, Project};

const EARLIER_HANDLES_MAX: usize = 8;

impl Project {
    /// The account's handle, unless that is simply its name.
    pub fn handle_of(&self, account: AccountId) -> Option<&Name> {
        self.handles.get(&account)
    }

    /// An agent that joined under one of these goes on saying it.
    pub fn earlier_handles_of(&self, account: AccountId) -> &[Name] {
        self.earlier_handles.get(&account).map_or(&[], Vec::as_slice)
    }

    fn give_handle(&mut self, account: AccountId, handle: Name) {
        self.earlier_handles.values_mut().for_each(|names| names.retain(|it| *it != handle));
        if let Some(old) = self.handles.insert(account, handle.clone()).filter(|it| *it != handle) {
            let earlier = self.earlier_handles.entry(account).or_default();
            earlier.push(old);
            earlier.drain(..earlier.len().saturating_sub(EARLIER_HANDLES_MAX));
        }
    }
}

impl Control {
    /// The member that goes by this handle in the project.
    pub fn member_named(&self, id: ProjectId, handle: &Name) -> Option<AccountId> {
        let project = self.project(id)?;
        let declared = project.handles.iter().filter(|(_, it)| *it == handle).map(|(id, _)| id);
        let own = self.account_ids.get(handle).filter(|id| project.handle_of(**id).is_none());
        declared.chain(own).copied().find(|account| project.members.contains_key(account))
    }

    /// The other member whose handle or account name this is.
    fn other_holder(
        &self,
        id: ProjectId,
        name: &Name,
        account: Option<AccountId>,
    ) -> Option<&Name> {
        // A disabled member keeps its names, since it may come back.
        let members = &self.project(id)?.members;
        let namesake = self.account_ids.get(name).copied().filter(|it| members.contains_key(it));
        let mut holders = self.member_named(id, name).into_iter().chain(namesake);
        holders.find(|holder| Some(*holder) != account).map(|holder| self.account_name(holder))
    }

    pub(super) fn set_handle(
        &mut self,
        id: ProjectId,
        account: AccountId,
        handle: Name,
    ) -> Result<()> {
        if !self.is_member(id, account) {
            return Err(Error::not_found("Your account is no longer a member of the project."));
        }
        if let Some(holder) = self.other_holder(id, &handle, Some(account)) {
            return Err(Error::conflict(format!(
                "The handle \"{handle}\" belongs to the member \"{holder}\". Choose another."
            )));
        }
        if let Some(project) = self.projects.get_mut(id.0) {
            project.give_handle(account, handle);
        }
        Ok(())
    }

    /// Refuses a newcomer whose name, or whose handle of old, a member goes by.
    pub(super) fn check_admissible(&self, id: ProjectId, name: &Name) -> Result<()> {
        let (account, project) = (self.account_ids.get(name).copied(), self.existing(id)?);
        for name in account.and_then(|it| project.handle_of(it)).into_iter().chain([name]) {
            if let Some(holder) = self.other_holder(id, name, account) {
                return Err(Error::conflict(format!(
                    "The member \"{holder}\" goes by \"{name}\" in \"{}\". They must declare \
                     another handle, or be removed, before this account can be added.",
                    project.name
                )));
            }
        }
        Ok(())
    }

    /// A first-time member starts under its default human facet, if that name is free.
    pub(super) fn realize_facet(&mut self, id: ProjectId, account: AccountId) {
        let is_new = self.project(id).is_some_and(|it| it.handle_of(account).is_none());
        let facet = self.templates.default_of(account, PersonaKind::Human).filter(|_| is_new);
        if let Some(name) = facet.map(|facet| facet.name.clone()) {
            let _ = self.set_handle(id, account, name);
        }
    }
}

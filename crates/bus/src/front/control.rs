//! Writes to the control group, and lists from this node's copy of it.

use hubbub_cluster::GroupId;
use hubbub_model::ops::{More, Operation};
use hubbub_model::{Code, CursorKind, ProjectId, RequestId, Result};
use hubbub_store::control::{Action, Command};
use hubbub_store::{Control, IdempotencyKey};
use serde::de::DeserializeOwned;

use super::Call;
use super::audit::Unanswered;
use crate::now;
use crate::request::Request;

/// For lists that belong to no project.
pub(super) const NO_PROJECT: ProjectId = ProjectId(0);

impl Call<'_> {
    pub(super) async fn act<T: DeserializeOwned>(
        &self,
        of_client: Option<RequestId>,
        key: Option<IdempotencyKey>,
        action: Action,
    ) -> Result<T> {
        let (once, _in_flight) = self.node.once(GroupId::CONTROL, of_client, key);
        let request = Request::Control(once, Command::By(self.caller.token, action));
        let mut unanswered = Unanswered(Some(self));
        let outcome: Result<T> = self.node.write(GroupId::CONTROL, &request).await;
        if outcome.is_ok() {
            // The write stands either way. This makes it hold at once for the next call here.
            let _ = self.node.catch_up().await;
        }
        if !outcome.as_ref().is_err_and(|error| error.code == Code::OutcomeUnknown) {
            unanswered.0.take();
        }
        outcome
    }

    /// A write about the call's project, which the caller must own.
    pub(super) async fn manage<O: Operation>(
        &self,
        operation: O,
        action: impl FnOnce(ProjectId, O) -> Action,
    ) -> Result<O::Output> {
        let project = self.project_to_manage().await?;
        let key = self.key(project, &operation);
        self.act(self.client_request(), key, action(project, operation)).await
    }

    pub(super) async fn project_to_manage(&self) -> Result<ProjectId> {
        let name = self.caller.project(&self.common)?;
        self.granted(|grant| Ok(grant.project_to_manage(name)?.0)).await
    }

    /// A page of what `list` finds from an id on, with every earlier write in it.
    pub(super) async fn list<T>(
        &self,
        list: (ProjectId, CursorKind),
        (cursor, limit): (Option<String>, Option<usize>),
        items: impl for<'a> Fn(&'a Control, u64) -> Result<Items<'a, T>>,
    ) -> Result<(Vec<T>, More)> {
        self.node.catch_up().await?;
        let (first_id, limit) = self.list_page(list, cursor.as_deref(), limit)?;
        let control = self.node.replicas.control.state();
        control.grant(self.caller.token, now())?;
        Ok(self.node.seal(list.0, list.1).page_list(items(&control, first_id)?, limit))
    }
}

type Items<'a, T> = Box<dyn Iterator<Item = (u64, T)> + 'a>;

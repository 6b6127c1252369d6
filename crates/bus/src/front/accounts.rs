//! Listing accounts, shutting one out, and letting it back in.

use futures::StreamExt;
use hubbub_cluster::GroupId;
use hubbub_model::ops::{
    AccountDisable, AccountEnable, AccountInfo, AccountList, Accounts, Disabled,
};
use hubbub_model::{CursorKind, Result};
use hubbub_store::control::Action;
use hubbub_store::shard::ProjectRef;

use super::control::NO_PROJECT;
use super::{Call, Perform};
use crate::request::Request;

const DISMISSALS_AT_ONCE: usize = 32;

impl Perform for AccountDisable {
    async fn perform(self, call: Call<'_>) -> Result<Disabled> {
        let (node, key) = (call.node, call.key((), &self));
        let disabled: Disabled =
            call.act(call.client_request(), key, Action::DisableAccount(self.account)).await?;
        audit!(call, account = %disabled.account, "an account was disabled");
        disabled.revoked.iter().for_each(|token_id| audit!(call, token_id, "a token was revoked"));
        let mut dismissals = Vec::new();
        {
            let control = node.replicas.control.state();
            let Ok(account) = control.account_named(&disabled.account) else { return Ok(disabled) };
            for (id, project) in control.memberships(account) {
                let place = ProjectRef { id, name: project.name.clone() };
                dismissals.push((GroupId(project.shard), Request::Dismiss(place, account)));
            }
        }
        // A shard that cannot be reached now does this by itself later.
        let dismiss = |(group, request): (GroupId, Request)| async move {
            let _ = node.write::<()>(group, &request).await;
        };
        futures::stream::iter(dismissals).for_each_concurrent(DISMISSALS_AT_ONCE, dismiss).await;
        Ok(disabled)
    }
}

impl Perform for AccountEnable {
    async fn perform(self, call: Call<'_>) -> Result<AccountInfo> {
        let key = call.key((), &self);
        let action = Action::EnableAccount(self.account.clone());
        let info = call.act(call.client_request(), key, action).await?;
        audit!(call, account = %self.account, "an account was enabled");
        Ok(info)
    }
}

impl Perform for AccountList {
    async fn perform(self, call: Call<'_>) -> Result<Accounts> {
        let list = (NO_PROJECT, CursorKind::Accounts);
        let page = call.list(list, (self.cursor, self.limit), |control, first_id| {
            Ok(Box::new(control.accounts(first_id)))
        });
        page.await.map(|(accounts, more)| Accounts { accounts, more })
    }
}

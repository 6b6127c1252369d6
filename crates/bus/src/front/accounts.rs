//! Accounts, projects and tokens: writes to the control group, and reads of this node's copy.

use futures::StreamExt;
use hubbub_cluster::{GroupId, SHARDS};
use hubbub_model::ops::{
    AccountDisable, AccountEnable, AccountInfo, AccountList, Accounts, Disabled, Member, MemberAdd,
    MemberList, MemberRemove, Members, More, NewToken, ProjectCreate, ProjectInfo, ProjectList,
    ProjectTransfer, Projects, Revoked, TokenCreate, TokenInfo, TokenList, TokenRevoke, Tokens,
};
use hubbub_model::suggest::listed;
use hubbub_model::{Code, CursorKind, Error, Limits, ProjectId, RequestId, Result, TokenId};
use hubbub_store::control::{Action, Command, TokenHash};
use hubbub_store::shard::ProjectRef;
use hubbub_store::{Control, IdempotencyKey};
use serde::de::DeserializeOwned;

use super::audit::Unanswered;
use super::{Call, Perform};
use crate::admin_token::secret_from;
use crate::now;
use crate::request::Request;

/// For lists that belong to no project.
const NO_PROJECT: ProjectId = ProjectId(0);
const DISMISSALS_AT_ONCE: usize = 32;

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

    pub(super) async fn project_to_manage(&self) -> Result<ProjectId> {
        let name = self.caller.project(&self.common)?;
        self.granted(|grant| Ok(grant.project_to_manage(name)?.0)).await
    }

    /// A page of what `list` finds from an id on, with every earlier write in it.
    async fn list<T>(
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
        let project = call.project_to_manage().await?;
        let key = call.key(project, &self);
        let action = Action::TransferProject(project, self.account.clone());
        let info: ProjectInfo = call.act(call.client_request(), key, action).await?;
        audit!(call, project = %info.project, account = %self.account, "a project has a new owner");
        Ok(info)
    }
}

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

impl Perform for MemberAdd {
    async fn perform(self, call: Call<'_>) -> Result<Member> {
        let project = call.project_to_manage().await?;
        let key = call.key(project, &self);
        let action = Action::AddMember(project, self);
        let member: Member = call.act(call.client_request(), key, action).await?;
        let Member { project, account, owner, .. } = &member;
        audit!(call, %project, %account, owner, "a member was added");
        Ok(member)
    }
}

impl Perform for MemberRemove {
    async fn perform(self, call: Call<'_>) -> Result<Member> {
        let project = call.project_to_manage().await?;
        let key = call.key(project, &self);
        let action = Action::RemoveMember(project, self);
        let member: Member = call.act(call.client_request(), key, action).await?;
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

impl Perform for TokenCreate {
    async fn perform(self, call: Call<'_>) -> Result<NewToken> {
        Limits::check_label("expires", self.expires.as_deref())?;
        let token = secret_from(rand::random());
        let (hash, key) = (TokenHash::of(&token), call.key(call.caller.token, &self));
        // A client's retry gets a new token: the first one's secret is kept nowhere.
        let info: TokenInfo =
            call.act(None, key, Action::CreateToken { hash, arguments: self }).await?;
        let TokenInfo { id, account, scopes, projects, .. } = &info;
        let (scopes, projects) = (listed(scopes), projects.as_ref().map(listed));
        audit!(call, token_id = id, %account, scopes, projects, "a token was created");
        if key.is_some() {
            let is_ours = call.node.look_up(|control| control.authenticate(&hash, now()).map(drop));
            is_ours.await.map_err(|_| {
                Error::conflict(format!(
                    "This `idempotency_key` made the token {}, whose secret cannot be shown again. \
                     Revoke it if the secret was lost, and make another under a new key.",
                    info.id
                ))
            })?;
        }
        Ok(NewToken { token, info })
    }
}

impl Perform for TokenList {
    async fn perform(self, call: Call<'_>) -> Result<Tokens> {
        let (list, token) = ((NO_PROJECT, CursorKind::Tokens), call.caller.token);
        let page = call.list(list, (self.cursor, self.limit), |control, first_id| {
            let (tokens, account) =
                (control.grant(token, now())?.tokens(first_id, now()), self.account.clone());
            let is_asked = move |info: &TokenInfo| account.iter().all(|it| *it == info.account);
            Ok(Box::new(tokens.filter(move |(_, info)| is_asked(info))))
        });
        page.await.map(|(tokens, more)| Tokens { tokens, more })
    }
}

impl Perform for TokenRevoke {
    async fn perform(self, call: Call<'_>) -> Result<Revoked> {
        // The text is not repeated, since it may be a secret.
        let id = TokenId::parse(&self.id).ok_or_else(|| {
            Error::invalid_argument(
                "`id` is a token's id, such as t7, as `hubbub token list` shows.",
            )
        })?;
        let (key, action) = (call.key((), &self), Action::RevokeToken(id));
        let ended: Revoked = call.act(call.client_request(), key, action).await?;
        ended.revoked.iter().for_each(|token_id| audit!(call, token_id, "a token was revoked"));
        Ok(ended)
    }
}

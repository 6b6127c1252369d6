//! Saying ahead of time who speaks: templates, declared personas, handles and seats.

use hubbub_model::ops::{
    Declared, Installation, InstallationAssert, PersonaDeclare, PersonaKind, Template, TemplateSet,
};
use hubbub_model::{Error, Limits, Name, Result, Scope, Seat};
use hubbub_store::control::{Action, Grant};
use hubbub_store::shard::{Definition, Role, SetupChange};

use super::{Call, Perform, Target};
use crate::leader::SetupQuery;
use crate::request::Ask;

impl Target {
    /// A call that names no agent is the account's default persona's, if it has one.
    pub(super) fn or_default(mut self, grant: Grant<'_>) -> Self {
        if self.voice.role == Role::Unnamed
            && let Some(default) = grant.default_persona()
        {
            self.voice.role = Role::Default(default.into());
        }
        self
    }
}

impl Call<'_> {
    /// A call that names no agent but gives a seat is that of the persona bound there.
    pub(super) async fn seated(&self, mut target: Target, seat: Seat) -> Result<Target> {
        let ask = Ask::Setup(SetupQuery::Seated(seat));
        if let Some(persona) = self.read(target.clone(), ask).await? {
            target.voice.role = Role::Persona(persona);
        }
        Ok(target)
    }

    /// Gives a persona a record if it has none, as a step of another call.
    pub(super) async fn ensure(&self, target: Target, persona: Definition) -> Result<Declared> {
        let (once, _in_flight) = self.node.once(target.group, None, None);
        let ask = Ask::SetUp(once, SetupChange::Declare(persona, None));
        self.node.write(target.group, &target.request(ask)).await
    }

    /// The persona as the account's template of that name has it, if there is one.
    async fn definition(&self, name: &Name) -> Result<Definition> {
        if let Some(pin) = self.caller.pinned_agent.as_ref().filter(|pin| *pin != name) {
            return Err(pinned(pin, "set up another"));
        }
        self.node.be_current().await?;
        self.granted(|grant| Ok(grant.template(name).map_or(name.clone().into(), Into::into))).await
    }

    /// An agent's token must not change who its account's other agents, or its person, are.
    fn require_account(&self, kind: Option<PersonaKind>) -> Result<()> {
        match &self.caller.pinned_agent {
            Some(pin) => Err(pinned(pin, "change its account's names")),
            None if kind == Some(PersonaKind::Human) => self.caller.scopes.require(Scope::Human),
            None => Ok(()),
        }
    }
}

fn pinned(pin: &Name, what: &str) -> Error {
    Error::permission_denied(format!(
        "This token is pinned to the agent \"{pin}\", so it cannot {what}. Use one that is not."
    ))
}

impl Perform for TemplateSet {
    async fn perform(self, call: Call<'_>) -> Result<Template> {
        Limits::check_label("role", self.role.as_deref())?;
        call.node.be_current().await?;
        let before = call.granted(|it| Ok(it.template(&self.name).map(|it| it.kind))).await?;
        call.require_account(before).and(call.require_account(self.kind))?;
        call.act(call.client_request(), call.key((), &self), Action::SetTemplate(self)).await
    }
}

impl Perform for PersonaDeclare {
    async fn perform(self, call: Call<'_>) -> Result<Declared> {
        Limits::check_label("role", self.role.as_deref())?;
        let (target, role) = (call.target().await?, self.role.clone());
        if self.kind != Some(PersonaKind::Human) {
            let persona = call.definition(&self.name).await?;
            return call.set_up(target, self, SetupChange::Declare(persona, role)).await;
        }
        call.require_account(self.kind)?;
        // The control group decides whose the handle is, and then the project's records follow.
        let (project, handle) = (target.project.id, self.name.clone());
        let (key, claim) = (call.key(project, &self), Action::SetHandle(project, handle.clone()));
        call.act::<()>(call.client_request(), key, claim).await?;
        call.set_up(target, self, SetupChange::Rename(handle, role)).await.map_err(|error| {
            Error::outcome_unknown(format!(
                "The handle is yours, but your agents may not bear it yet. Repeat the call. {error}"
            ))
        })
    }
}

impl Perform for InstallationAssert {
    async fn perform(self, call: Call<'_>) -> Result<Installation> {
        let [host, path] =
            [&self.host, &self.path].map(|it| it.as_deref().filter(|it| !it.trim().is_empty()));
        if host.is_none() || path.is_none() {
            return Err(Error::invalid_argument(
                "Give both `host`, as `hostname` prints it, and `path`, \
                 the top of the working tree.",
            ));
        }
        if self.replace {
            call.require_account(None)?;
        }
        let seat = Seat::checked(host, path)?;
        call.node.be_current().await?;
        let target = call.target().await?;
        let speaker = target.voice.persona().filter(|_| target.voice.is_named());
        let persona = match self.persona.as_ref().or(speaker) {
            Some(name) => Some(call.definition(name).await?),
            None => None,
        };
        // A person asserts a seat for their agents, so their default persona counts here too.
        let mut unnamed = target.clone();
        if unnamed.voice.role == Role::Human {
            unnamed.voice.role = Role::Unnamed;
        }
        let target = call.granted(|grant| Ok(unnamed.clone().or_default(grant))).await?;
        let change = SetupChange::Install { seat, persona, replace: self.replace };
        call.set_up(target, self, change).await
    }
}

//! Who is calling: from a token to an account, and from a call's arguments to a voice in a project.

use hubbub_cluster::GroupId;
use hubbub_model::ops::Common;
use hubbub_model::{
    AccountId, AgentRef, Code, Connection, Error, Name, Result, Scope, Scopes, TokenId,
};
use hubbub_store::Control;
use hubbub_store::control::{Grant, TokenHash};
use hubbub_store::shard::{Role, Voice};

use crate::node::Node;
use crate::now;

/// A token that was live when it was presented, and the connection that it came by.
#[derive(Debug, Clone)]
pub struct Caller {
    pub(crate) token: TokenId,
    pub(crate) account: AccountId,
    pub(crate) name: Name,
    pub(crate) scopes: Scopes,
    pub(crate) pinned_agent: Option<Name>,
    pub(crate) connection: Connection,
}

impl Node {
    pub async fn authenticate(&self, token: &str, connection: Connection) -> Result<Caller> {
        let hash = TokenHash::of(token);
        self.caller(connection, |control| control.authenticate(&hash, now())).await
    }

    pub async fn caller(
        &self,
        connection: Connection,
        find: impl Fn(&Control) -> Result<Grant<'_>>,
    ) -> Result<Caller> {
        let (token, account, name, scopes, pinned_agent) = self
            .look_up(|control| {
                let grant = find(control)?;
                let (token, name) = (grant.token, grant.account().clone());
                Ok((grant.id, token.account, name, token.scopes, token.agent.clone()))
            })
            .await?;
        Ok(Caller { token, account, name, scopes, pinned_agent, connection })
    }

    /// Reads this node's copy of the control group. It catches up first if the copy may be stale,
    /// and once on a miss, so that what was made a moment ago on another node is found.
    pub async fn look_up<T>(&self, find: impl Fn(&Control) -> Result<T>) -> Result<T> {
        if self.cluster.is_fresh() {
            match find(&self.replicas.control.state()) {
                Err(Error {
                    code: Code::Unauthenticated | Code::NotFound | Code::PermissionDenied,
                    ..
                }) => {}
                found => return found,
            }
        }
        self.catch_up().await?;
        find(&self.replicas.control.state())
    }

    /// As `catch_up`, but free on the control group's only voter: it has applied every write that
    /// was acknowledged, and being fresh shows that it has replayed those of its earlier runs.
    pub async fn be_current(&self) -> Result<()> {
        let voters = || self.cluster.group(GroupId::CONTROL).voters();
        let is_only_voter = || matches!(&voters()[..], [only] if only.len() == 1);
        if self.cluster.is_fresh() && self.leads(GroupId::CONTROL) && is_only_voter() {
            return Ok(());
        }
        self.catch_up().await
    }
}

impl Caller {
    /// The same token, on a connection that gives no project and no agent.
    pub fn without_defaults(&self) -> Self {
        let connection = Connection { project: None, agent: None, ..self.connection.clone() };
        Self { connection, ..self.clone() }
    }

    /// Where its request is in a trace.
    pub fn trace(&self) -> Option<hubbub_model::TraceContext> {
        self.connection.trace
    }

    /// The project that the call names, by its arguments or else by its connection.
    pub(crate) fn project<'a>(&'a self, common: &'a Common) -> Result<Option<&'a Name>> {
        let Connection { project, agent, .. } = &self.connection;
        match named_project(common.project.as_ref(), common.agent.as_ref())? {
            None => named_project(project.as_ref(), agent.as_ref()),
            named => Ok(named),
        }
    }

    /// `handle` is the one that the account has declared in the project, after the `earlier` ones.
    pub(crate) fn voice(
        &self,
        argument: Option<&AgentRef>,
        project: &Name,
        (handle, earlier): (Option<&Name>, &[Name]),
    ) -> Result<Voice> {
        let handle = handle.unwrap_or(&self.name);
        let is_own = |name: &Name| *name == self.name || name == handle || earlier.contains(name);
        let is_here = |agent: &&AgentRef| agent.project.as_ref().is_none_or(|it| it == project);
        let role = match (&self.pinned_agent, argument) {
            (Some(pin), Some(agent))
                if self.role_of(agent, is_own)? != Role::Persona(pin.clone()) =>
            {
                return Err(Error::permission_denied(format!(
                    "This token is pinned to the agent \"{pin}\", so it cannot speak as \
                     \"{agent}\". Leave out `agent`."
                )));
            }
            (Some(pin), _) => Role::Pinned(pin.clone()),
            (None, _) => match argument.or(self.connection.agent.as_ref().filter(is_here)) {
                Some(agent) => self.role_of(agent, is_own)?,
                None if self.may_be_human() => Role::Human,
                None => Role::Unnamed,
            },
        };
        Ok(Voice { account: self.account, name: handle.clone(), role })
    }

    fn may_be_human(&self) -> bool {
        let Connection { may_be_human, process, .. } = self.connection;
        may_be_human && process.is_none() && self.scopes.contains(Scope::Human)
    }

    fn role_of(&self, agent: &AgentRef, is_own: impl Fn(&Name) -> bool) -> Result<Role> {
        match agent {
            AgentRef { account: Some(other), .. } if !is_own(other) => {
                Err(Error::permission_denied(format!(
                    "\"{agent}\" belongs to the account \"{other}\", and this token to \"{}\". \
                     `agent` says who you are, and a name of your own has no dot: \"{other}-{}\". \
                     To write to someone, use `audience`.",
                    self.name, agent.name
                )))
            }
            AgentRef { project: Some(_), account: None, name } if is_own(name) => {
                self.may_be_human().then_some(Role::Human).ok_or_else(|| {
                    Error::permission_denied(format!(
                        "\"{agent}\" is the account's human. Only REST and the command line speak \
                         as one, with the human scope. Pass the name that join returned."
                    ))
                })
            }
            AgentRef { name, .. } => Ok(Role::Persona(name.clone())),
        }
    }
}

/// A full handle implies its project.
fn named_project<'a>(
    project: Option<&'a Name>,
    agent: Option<&'a AgentRef>,
) -> Result<Option<&'a Name>> {
    match (project, agent.and_then(|agent| agent.project.as_ref())) {
        (Some(named), Some(implied)) if named != implied => Err(Error::invalid_argument(format!(
            "`project` is \"{named}\", but `agent` is in \"{implied}\". Leave one of them out."
        ))),
        (named, implied) => Ok(named.or(implied)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kim(pin: Option<&str>, connection: Connection) -> Caller {
        Caller {
            token: TokenId(1),
            account: AccountId(1),
            name: "kim".parse().unwrap(),
            scopes: Scope::ALL.iter().copied().collect(),
            pinned_agent: pin.map(|pin| pin.parse().unwrap()),
            connection,
        }
    }

    fn role(caller: &Caller, argument: Option<&str>) -> Result<Role, Code> {
        let argument = argument.map(|agent| agent.parse().unwrap());
        let voice = caller.voice(argument.as_ref(), &"demo".parse().unwrap(), (None, &[]));
        voice.map(|voice| voice.role).map_err(|error| error.code)
    }

    fn default_agent(agent: &str) -> Connection {
        Connection { agent: Some(agent.parse().unwrap()), ..Connection::default() }
    }

    #[test]
    fn a_pin_beats_an_argument_which_beats_the_connection() {
        let name = |name: &str| name.parse::<Name>().unwrap();
        let (pinned, free) = (kim(Some("a"), default_agent("c")), kim(None, default_agent("c")));
        assert_eq!(role(&pinned, None), Ok(Role::Pinned(name("a"))));
        assert_eq!(role(&pinned, Some("demo:kim.a")), Ok(Role::Pinned(name("a"))));
        assert_eq!(role(&pinned, Some("b")), Err(Code::PermissionDenied));
        assert_eq!(role(&free, Some("b")), Ok(Role::Persona(name("b"))));
        assert_eq!(role(&free, None), Ok(Role::Persona(name("c"))));
        assert_eq!(role(&kim(None, default_agent("other:kim.c")), None), Ok(Role::Unnamed));
    }

    #[test]
    fn only_rest_speaks_as_the_human_and_nobody_as_another_account() {
        let rest = || Connection { may_be_human: true, ..Connection::default() };
        let stdio = Connection { process: Some(hubbub_model::ProcessId(1)), ..rest() };
        assert_eq!(role(&kim(None, rest()), None), Ok(Role::Human));
        assert_eq!(role(&kim(None, rest()), Some("demo:kim")), Ok(Role::Human));
        assert_eq!(role(&kim(None, rest()), Some("lee.a")), Err(Code::PermissionDenied));
        assert_eq!(role(&kim(Some("a"), rest()), Some("demo:kim")), Err(Code::PermissionDenied));
        for connection in [Connection::default(), stdio] {
            let caller = kim(None, connection);
            assert_eq!(role(&caller, None), Ok(Role::Unnamed));
            assert_eq!(role(&caller, Some("demo:kim")), Err(Code::PermissionDenied));
        }
    }
}

//! How an agent reaches the bus: by a token that can neither speak as its person nor administer.

use std::path::{Path, PathBuf};

use hubbub_client::setup::Setup;
use hubbub_client::{Client, Credentials, NodeUrls, Token, local, login};
use hubbub_model::ops::{Common, Identity, TokenCreate, Whoami};
use hubbub_model::{AgentRef, Code, Error, ProcessId, Result, Scope};
use serde::{Deserialize, Serialize};

use crate::local_node::LocalNode;
use crate::record::{Content, Record};
use crate::{cannot, fingerprint, off_thread};

/// A bridge sets these for its harness: the file with its credentials, and its process id.
pub(crate) const BRIDGE_FILE: &str = "HUBBUB_BRIDGE_FILE";
pub(crate) const BRIDGE_PROCESS: &str = "HUBBUB_BRIDGE_PROCESS";

pub(crate) fn bridge_process() -> Option<ProcessId> {
    local::variable(BRIDGE_PROCESS).ok().flatten()
}

/// The file by which a bridge learns that its harness has started hubbub's tools.
pub(crate) fn greeting_file(bridge_file: &Path) -> PathBuf {
    bridge_file.with_extension("started")
}

pub(crate) async fn greet_bridge() {
    if let Ok(Some(file)) = local::variable::<PathBuf>(BRIDGE_FILE) {
        let _ = tokio::fs::write(greeting_file(&file), "").await;
    }
}

pub fn is_persons(scope: &Scope) -> bool {
    matches!(scope, Scope::Human | Scope::Admin)
}

/// What agents use, as far as files and variables tell.
enum Source {
    Given(Credentials),
    Saved(Setup),
    /// The person's login or their node's admin token, which nobody chose for agents.
    Persons(Credentials),
}

/// The token that was made for agents from a person's.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct StandIn {
    token: Option<Token>,
}

impl Content for StandIn {
    const FOLDER: &'static str = "tokens";
}

fn source() -> Result<Source> {
    if let Some(file) = local::variable::<PathBuf>(BRIDGE_FILE)? {
        let ended = || Error::unauthenticated("The bridge that started this agent has ended.");
        return Ok(Source::Given(login::read(&file)?.ok_or_else(ended)?));
    }
    let nodes: Option<NodeUrls> = local::variable("HUBBUB_URL")?;
    let token: Option<Token> = local::variable("HUBBUB_TOKEN")?;
    // With no home folder, variables alone must do.
    let setup = Setup::file().ok().map(|file| Setup::read(&file)).transpose()?.flatten();
    let applies = |setup: &Setup| {
        nodes.as_ref().is_none_or(|nodes| nodes.are_among(&setup.url))
            && token.as_ref().is_none_or(|it| setup.made_from == Some(fingerprint(it.reveal())))
    };
    match setup.filter(applies) {
        Some(setup) => Ok(Source::Saved(setup)),
        None if token.is_some() => Credentials::find().map(Source::Given),
        None => Credentials::find().map(Source::Persons),
    }
}

/// The credentials as they are, with no call and no start of a node.
pub async fn saved() -> Result<Credentials> {
    Ok(match off_thread(source).await? {
        Source::Given(credentials) | Source::Persons(credentials) => credentials,
        Source::Saved(setup) => setup.credentials(),
    })
}

/// Whether [`find`] gives agents a narrower token than the [`saved`] one.
pub async fn gets_stand_in() -> bool {
    matches!(off_thread(source).await, Ok(Source::Persons(_)))
}

/// As [`find`], but even a token that was given for agents loses a person's scopes.
pub(crate) async fn find_narrowed() -> Result<Credentials> {
    match off_thread(source).await? {
        Source::Given(credentials) => stand_in_for(credentials).await,
        _ => find().await,
    }
}

/// The credentials, with the local node running if one was chosen. They follow a new login.
pub async fn find() -> Result<Credentials> {
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = ONE_AT_A_TIME.lock().await;
    let setup = match off_thread(source).await? {
        Source::Given(credentials) => return Ok(credentials),
        Source::Persons(person) => return stand_in_for(person).await,
        Source::Saved(setup) => setup,
    };
    let login = off_thread(|| login::read(&login::file()?)).await?;
    let stays = login.is_none_or(|login| login.nodes == setup.url);
    let local = LocalNode::of(&setup).filter(|_| stays);
    if let Some(node) = &local {
        node.start_detached().await?;
    }
    match on_disk(local.as_ref()).await? {
        Some(person) if Some(mark(&person)) != setup.made_beside => {
            Ok(save(person, local).await?.credentials())
        }
        _ => Ok(setup.credentials()),
    }
}

/// The person's login, or else the token of their local node.
async fn on_disk(local: Option<&LocalNode>) -> Result<Option<Credentials>> {
    let local = local.cloned();
    off_thread(move || match (login::read(&login::file()?)?, local) {
        (None, Some(node)) => Ok(local::read_token(&local::admin_token_file(&node.data_dir))?
            .map(|token| Credentials { nodes: node.url, token })),
        (login, _) => Ok(login),
    })
    .await
}

/// The person's credentials for a local node that is running.
pub async fn person_at(node: &LocalNode) -> Result<Credentials> {
    let given = local::variable("HUBBUB_TOKEN")?;
    let token = given.or(on_disk(Some(node)).await?.map(|person| person.token));
    let token = token.ok_or_else(|| {
        Error::unauthenticated(format!(
            "A node runs at {0}, and its token is not in {1}. Run `hubbub login {0}`.",
            node.url,
            node.data_dir.display()
        ))
    })?;
    Ok(Credentials { nodes: node.url.clone(), token })
}

fn mark(credentials: &Credentials) -> String {
    fingerprint(format!("{} {}", credentials.nodes, credentials.token.reveal()))
}

pub async fn identity(credentials: &Credentials, common: &Common) -> Result<Identity> {
    Client::new(credentials.clone())?.call(common, &Whoami::default()).await
}

/// The agent's handle of today, which changes when its person declares another.
pub(crate) async fn current_handle(agent: &Client) -> Result<AgentRef> {
    let here = agent.call(&Common::default(), &Whoami::default()).await?.here;
    here.render.ok_or_else(|| Error::not_found(here.hint.unwrap_or_default()))?.parse()
}

/// The same access without the person's own scopes. Its token is made once, and kept.
async fn stand_in_for(person: Credentials) -> Result<Credentials> {
    let held = identity(&person, &Common::default()).await?.scopes;
    if !held.iter().any(is_persons) {
        return Ok(person);
    }
    let mut kept = Record::<StandIn>::open(person.token.reveal()).await?;
    if let Some(token) = kept.token.clone() {
        let agents = Credentials { token, ..person.clone() };
        match identity(&agents, &Common::default()).await {
            Err(Error { code: Code::Unauthenticated, .. }) => {}
            checked => return checked.map(|_| agents),
        }
    }
    let token = narrowed(&person, &held).await?;
    kept.token = Some(token.clone());
    kept.save().await.map(|()| Credentials { token, ..person })
}

/// A new token with what is left of `held` without the person's own scopes.
async fn narrowed(person: &Credentials, held: &[Scope]) -> Result<Token> {
    let may_give = |scope: &Scope| held.contains(scope) || held.contains(&Scope::Admin);
    let scopes: Vec<_> =
        Scope::ALL.iter().copied().filter(|it| !is_persons(it) && may_give(it)).collect();
    if scopes.is_empty() {
        return Err(Error::permission_denied(
            "This token has no scope that an agent could use. Log in with another.",
        ));
    }
    let request = TokenCreate { scopes, ..TokenCreate::default() };
    Client::new(person.clone())?.call(&Common::default(), &request).await?.token.parse()
}

/// Saves access for agents that derives from the person's.
pub async fn save(person: Credentials, local: Option<LocalNode>) -> Result<Setup> {
    let file = Setup::file()?;
    let made_from = Some(fingerprint(person.token.reveal()));
    let mut setup = Setup::new(stand_in_for(person).await?);
    setup.made_from = made_from;
    setup.made_beside = on_disk(local.as_ref()).await?.as_ref().map(mark);
    setup.local_data_dir = local.map(|node| node.data_dir);
    let save = move || {
        let saved = setup.save(&file).and_then(|()| hubbub_client::authority::remember(&setup.url));
        saved.map_err(cannot("write", &file)).map(|()| setup)
    };
    off_thread(save).await
}

pub async fn read(file: &Path) -> Result<Option<Setup>> {
    let file = file.to_owned();
    off_thread(move || Setup::read(&file)).await
}

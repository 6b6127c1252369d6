//! The control group's state: accounts, their tokens, projects with their members, and the catalog.
//! Every node has a copy, so authentication and routing are look-ups in memory.

mod access;
mod accounts;
mod catalog;
mod handles;
mod projects;
mod removal;
mod sign_ins;
mod templates;
mod tokens;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::time::Duration;

use bytes::Bytes;
use hubbub_model::ops::{MemberAdd, MemberRemove, SystemRetire, TemplateSet, TokenCreate};
use hubbub_model::{AccountId, Moment, Name, ProjectId, Result, TokenId};
use serde::{Deserialize, Serialize};

pub use self::access::Grant;
pub use self::catalog::{Catalog, Draft};
pub use self::sign_ins::{SignInChange, SignInKind};
use self::templates::Templates;
pub use self::tokens::{Token, TokenHash};
use crate::codec::encode_outcome;
use crate::keys::{RecordKey, table};
use crate::table::{Captured, Changes, Table};
use crate::{Replica, State};

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// Makes the `admin` account, its token and the `default` project. Only the first one counts.
    Initialize { admin: TokenHash, shards: u16 },
    /// The token is checked again here, so one that was just revoked can do nothing.
    By(TokenId, Action),
    /// Offers the catalog the items that are built into a release.
    Ship(Vec<Draft>),
    /// Makes this the only token with the `admin` scope. The proposer has seen the proof.
    ResetAdmin(TokenHash),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Action {
    CreateProject { name: Name, shards: u16 },
    AddMember(ProjectId, MemberAdd),
    RemoveMember(ProjectId, MemberRemove),
    CreateToken { hash: TokenHash, arguments: TokenCreate },
    RevokeToken(TokenId),
    SignIn(SignInChange),
    SetRetention(ProjectId, Option<Duration>),
    DeleteProject(ProjectId),
    Publish(Draft),
    Retire(SystemRetire),
    SetTemplate(TemplateSet),
    SetHandle(ProjectId, Name),
    TransferProject(ProjectId, Name),
    DisableAccount(Name),
    EnableAccount(Name),
}

#[derive(Debug, Serialize, Deserialize)]
struct Account {
    name: Name,
    is_disabled: bool,
    /// The tokens that resets have given it, so that a recorded reset cannot bring one back.
    resets: Vec<TokenHash>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Project {
    pub name: Name,
    /// The Raft group that holds it, counted from 1.
    pub shard: u16,
    created_at: Moment,
    /// How long its rows are kept. By default for ever.
    retention: Option<Duration>,
    members: BTreeMap<AccountId, Membership>,
    /// The declared handles, and those that former members had, which their records still bear.
    handles: BTreeMap<AccountId, Name>,
    /// Handles that an account has given up and nobody has taken, oldest first.
    earlier_handles: BTreeMap<AccountId, Vec<Name>>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Membership {
    owner: bool,
}

#[derive(Debug, Default)]
pub struct Control {
    /// The last id given out, by table.
    counters: Table<u64, { table::COUNTERS }>,
    accounts: Table<Account, { table::ACCOUNTS }>,
    tokens: Table<Token, { table::TOKENS }>,
    projects: Table<Project, { table::PROJECTS }>,
    deleted: Table<Project, { table::DELETED_PROJECTS }>,
    catalog: Catalog,
    templates: Templates,

    account_ids: HashMap<Name, AccountId>,
    token_ids: HashMap<TokenHash, TokenId>,
    project_ids: HashMap<Name, ProjectId>,
    projects_of: HashMap<AccountId, BTreeSet<ProjectId>>,
}

impl Control {
    pub fn is_initialized(&self) -> bool {
        !self.account_ids.is_empty()
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn new_id(&mut self, table: u8) -> u64 {
        let counter = self.counters.get_or_default(table.into());
        *counter += 1;
        *counter
    }

    fn account_or_new(&mut self, name: &Name) -> AccountId {
        if let Some(id) = self.account_ids.get(name) {
            return *id;
        }
        let id = AccountId(self.new_id(table::ACCOUNTS));
        let account = Account { name: name.clone(), is_disabled: false, resets: Vec::new() };
        self.accounts.insert(id.0, account);
        self.account_ids.insert(name.clone(), id);
        id
    }

    fn account_name(&self, id: AccountId) -> &Name {
        &self.accounts.get(id.0).expect("accounts are never removed").name
    }

    fn initialize(&mut self, hash: TokenHash, shards: u16, at: Moment) {
        if !self.is_initialized() {
            let admin = self.insert_admin_token(hash, at);
            self.insert_project(Name::DEFAULT, admin, shards, at);
        }
    }

    fn act(&mut self, by: TokenId, action: Action, at: Moment) -> Result<Bytes> {
        let token = self.grant(by, at)?.token.clone();
        let account = self.account_name(token.account).clone();
        Ok(match action {
            Action::CreateProject { name, shards } => {
                encode_outcome(self.create_project(by, name, shards, at))
            }
            Action::AddMember(project, add) => {
                encode_outcome(self.add_member(&token, project, add))
            }
            Action::RemoveMember(project, remove) => {
                encode_outcome(self.remove_member(&token, project, remove))
            }
            Action::CreateToken { hash, arguments } => {
                encode_outcome(self.create_token(by, hash, arguments, at))
            }
            Action::SignIn(change) => encode_outcome(self.change_sign_in(by, change, at)),
            Action::SetRetention(project, retention) => {
                encode_outcome(self.set_retention(&token, project, retention))
            }
            Action::DeleteProject(project) => encode_outcome(self.delete_project(&token, project)),
            Action::TransferProject(project, to) => {
                encode_outcome(self.transfer_project(&token, project, &to))
            }
            Action::DisableAccount(name) => encode_outcome(self.disable_account(&token, name)),
            Action::EnableAccount(name) => encode_outcome(self.enable_account(&name)),
            Action::RevokeToken(id) => encode_outcome(self.revoke_token(by, id, at)),
            Action::Publish(draft) => {
                encode_outcome(Ok(self.catalog.publish(draft, Some(account), at)))
            }
            Action::Retire(retire) => encode_outcome(self.catalog.retire(retire, account, at)),
            Action::SetTemplate(set) => encode_outcome(self.templates.set(token.account, set)),
            Action::SetHandle(project, handle) => {
                encode_outcome(self.set_handle(project, token.account, handle))
            }
        })
    }
}

impl State for Control {
    type Command = Command;
    type Fetched = ();
    /// Someone may have lost access.
    type Notice = ();

    fn reads_disk(_: &Command) -> bool {
        false
    }

    fn fetch(_: &Replica<Self>, _: &Command) -> io::Result<()> {
        Ok(())
    }

    fn apply(&mut self, command: Command, (): (), at: Moment, notices: &mut Vec<()>) -> Bytes {
        match command {
            Command::Initialize { admin, shards } => {
                self.initialize(admin, shards, at);
                encode_outcome(Ok(()))
            }
            Command::Ship(drafts) => {
                drafts.into_iter().for_each(|draft| self.catalog.ship(draft, at));
                encode_outcome(Ok(()))
            }
            Command::ResetAdmin(hash) => {
                notices.push(());
                encode_outcome(self.reset_admin(hash, at))
            }
            Command::By(by, action) => {
                if matches!(
                    action,
                    Action::RevokeToken(_)
                        | Action::RemoveMember(..)
                        | Action::DeleteProject(_)
                        | Action::DisableAccount(_)
                ) {
                    notices.push(());
                }
                self.act(by, action, at).unwrap_or_else(crate::codec::encode_refusal)
            }
        }
    }

    fn load(&mut self, key: RecordKey, value: &[u8]) -> io::Result<()> {
        match key.table {
            table::COUNTERS => _ = self.counters.load(key.id, value)?,
            table::ACCOUNTS => {
                let account = self.accounts.load(key.id, value)?;
                self.account_ids.insert(account.name.clone(), AccountId(key.id));
            }
            table::TOKENS => {
                let token = self.tokens.load(key.id, value)?;
                self.token_ids.insert(token.hash, TokenId(key.id));
            }
            table::PROJECTS => {
                let project = self.projects.load(key.id, value)?;
                self.project_ids.insert(project.name.clone(), ProjectId(key.id));
                for member in project.members.keys() {
                    self.projects_of.entry(*member).or_default().insert(ProjectId(key.id));
                }
            }
            table::DELETED_PROJECTS => _ = self.deleted.load(key.id, value)?,
            table::CATALOG => self.catalog.load(key.id, value)?,
            table::TEMPLATES => self.templates.load(key.id, value)?,
            _ => return Err(key.unknown()),
        }
        Ok(())
    }

    fn capture(&mut self, changes: &mut Changes) {
        self.counters.capture(0, changes);
        self.accounts.capture(0, changes);
        self.tokens.capture(0, changes);
        self.projects.capture(0, changes);
        self.deleted.capture(0, changes);
        self.catalog.capture(changes);
        self.templates.capture(changes);
    }
}

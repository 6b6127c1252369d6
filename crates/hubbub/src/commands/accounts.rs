//! `hubbub account`.

use hubbub_model::Name;
use hubbub_model::ops::{AccountDisable, AccountEnable, AccountList};

use super::{Format, LONG_PAGE, Session};
use crate::terminal::{self, commas, or_dash, yes_no};

#[derive(clap::Args)]
#[command(after_help = "\
These need the admin scope. `hubbub token create --account NAME` makes an account.

Examples:
  hubbub account disable kim
  hubbub account enable kim && hubbub token create --account kim")]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the accounts (the default)
    List,
    /// End all of an account's tokens, free its claims and paths, and refuse new mail to it
    Disable {
        /// The account's name
        account: Name,
    },
    /// Let a disabled account back into its projects. It needs a new token
    Enable {
        /// The account's name
        account: Name,
    },
}

pub async fn run(Arguments { action, format }: Arguments) -> anyhow::Result<()> {
    let session = Session::new()?;
    match action.unwrap_or(Action::List) {
        Action::List => {
            let page = |cursor| AccountList { limit: LONG_PAGE, cursor };
            let accounts = session.list(page, |page| (page.accounts, page.more)).await?;
            format.print_list(("accounts", &accounts), ["ACCOUNT", "DISABLED", "PROJECTS"], |it| {
                let projects = Some(commas(&it.projects)).filter(|all| !all.is_empty());
                [it.account.to_string(), yes_no(it.disabled), or_dash(projects)]
            })
        }
        Action::Disable { account } => {
            let done = session.call(AccountDisable { account }).await?;
            for project in &done.ownerless {
                terminal::note(format!(
                    "{project} has no owner now: hubbub project transfer ACCOUNT \
                     --project {project}"
                ));
            }
            format.print(&done, || match commas(&done.revoked).as_str() {
                "" => format!("Disabled {}", done.account),
                tokens => format!("Disabled {}, and revoked {tokens}", done.account),
            })
        }
        Action::Enable { account } => {
            let back = session.call(AccountEnable { account }).await?;
            format.print(&back, || {
                format!(
                    "Enabled {0}. Give it a token: hubbub token create --account {0}",
                    back.account
                )
            })
        }
    }
}

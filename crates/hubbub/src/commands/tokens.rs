//! `hubbub token`.

use hubbub_client::{Client, Credentials};
use hubbub_model::ops::{NewToken, ProjectList, TokenCreate, TokenList, TokenRevoke};
use hubbub_model::{Name, Scope};

use super::{Format, LONG_PAGE, Session, reset_admin};
use crate::terminal::{self, commas, local_time, or_dash};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub token create --account kim --project demo > kim.token
  hubbub token list --account kim
  hubbub token revoke t7")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token, and print it alone on stdout
    Create(Create),
    /// List tokens, without their secrets
    List {
        /// Only this account's
        #[arg(long)]
        account: Option<Name>,
    },
    /// End a token, and all that it made unless it is an admin's
    Revoke {
        /// The token's id in `hubbub token list`, such as t7
        id: String,
    },
    /// Replace a lost admin token: end all admin tokens, and print a new one alone on stdout
    ResetAdmin(reset_admin::Arguments),
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub token create --account kim --project demo > kim.token
  hubbub token create --agent ci --scope messages:write --expires 30d")]
struct Create {
    /// Whose it is. An admin may name anyone, and a new name makes the account [default: yours]
    #[arg(long)]
    account: Option<Name>,
    /// A project that it reaches. If an admin names it, the account becomes a member [default: all
    /// of the account's]
    #[arg(long = "project", value_name = "PROJECT", value_delimiter = ',')]
    projects: Vec<Name>,
    /// What it may do: messages:read, messages:write, memory:read, memory:write, files:read,
    /// files:write, projects:write, human or admin [default: all but admin]
    #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',')]
    scopes: Vec<Scope>,
    /// Let it speak only as this agent
    #[arg(long)]
    agent: Option<Name>,
    /// Its lifetime, such as 12h or 30d [default: until revoked]
    #[arg(long, value_name = "AGE")]
    expires: Option<String>,
}

pub async fn run(Arguments { action, format }: Arguments) -> anyhow::Result<()> {
    match action {
        Action::Create(Create { account, projects, scopes, agent, expires }) => {
            let request = TokenCreate { account, projects, scopes, agent, expires };
            let session = Session::new()?;
            let made = session.call(request).await?;
            format.print(&made, || made.token.clone())?;
            if made.info.projects.is_none() && reaches_nothing(&session, &made).await == Ok(true) {
                terminal::note(format!(
                    "{0} is in no project yet. Add it to one: hubbub member add {0} --project NAME",
                    made.info.account
                ));
            }
            Ok(())
        }
        Action::List { account } => {
            let page = |cursor| TokenList { account: account.clone(), limit: LONG_PAGE, cursor };
            let tokens = Session::new()?.list(page, |page| (page.tokens, page.more)).await?;
            let headings =
                ["ID", "ACCOUNT", "PROJECTS", "AGENT", "MADE BY", "PARENT", "EXPIRES", "SCOPES"];
            format.print_list(("tokens", &tokens), headings, |token| {
                [
                    token.id.clone(),
                    token.account.to_string(),
                    token.projects.as_deref().map_or_else(|| "(all)".to_owned(), commas),
                    or_dash(token.agent.as_ref()),
                    or_dash(token.made_by.as_ref()),
                    or_dash(token.parent.as_ref()),
                    or_dash(token.expires_at.map(local_time)),
                    commas(&token.scopes),
                ]
            })
        }
        Action::Revoke { id } => {
            let ended = Session::new()?.call(TokenRevoke { id }).await?;
            format.print(&ended, || format!("Revoked {}", commas(&ended.revoked)))
        }
        Action::ResetAdmin(arguments) => reset_admin::run(arguments, format).await,
    }
}

/// Asks with the new token itself, which is the one that knows what it reaches.
async fn reaches_nothing(session: &Session, made: &NewToken) -> hubbub_model::Result<bool> {
    let client = Client::new(Credentials { token: made.token.parse()?, ..Credentials::find()? })?;
    Ok(client.call(&session.common, &ProjectList::default()).await?.projects.is_empty())
}

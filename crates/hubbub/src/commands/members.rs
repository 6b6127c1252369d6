//! `hubbub member`.

use hubbub_model::Name;
use hubbub_model::ops::{MemberAdd, MemberList, MemberRemove};

use super::{Format, InProject, LONG_PAGE};
use crate::terminal::yes_no;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  hubbub member add kim --project demo")]
pub struct Member {
    #[command(subcommand)]
    action: MemberAction,
    #[command(flatten)]
    place: InProject,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum MemberAction {
    /// Let an account into the project
    Add {
        /// The account's name
        account: Name,
        /// Also make it an owner, who may add and remove members
        #[arg(long)]
        owner: bool,
    },
    /// Take an account out of the project
    Remove {
        /// The account's name
        account: Name,
    },
    /// List the project's members
    List,
}

pub async fn member(Member { action, place, format }: Member) -> anyhow::Result<()> {
    let session = place.connect()?;
    match action {
        MemberAction::Add { account, owner } => {
            let added = session.call(MemberAdd { account, owner }).await?;
            let role = if added.owner { "an owner" } else { "a member" };
            format.print(&added, || format!("{} is {role} of {}", added.account, added.project))
        }
        MemberAction::Remove { account } => {
            let gone = session.call(MemberRemove { account }).await?;
            format.print(&gone, || format!("Removed {} from {}", gone.account, gone.project))
        }
        MemberAction::List => {
            let page = |cursor| MemberList { limit: LONG_PAGE, cursor };
            let members = session.list(page, |page| (page.members, page.more)).await?;
            let headings = ["ACCOUNT", "PROJECT", "OWNER", "DISABLED"];
            format.print_list(("members", &members), headings, |it| {
                [
                    it.account.to_string(),
                    it.project.to_string(),
                    yes_no(it.owner),
                    yes_no(it.disabled),
                ]
            })
        }
    }
}

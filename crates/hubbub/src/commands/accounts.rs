//! `hubbub project` and `hubbub member`.

use hubbub_model::Name;
use hubbub_model::ops::{MemberAdd, MemberList, MemberRemove, ProjectCreate, ProjectList};

use super::{Format, InProject, Session};
use crate::terminal::{commas, local_time, yes_no};

#[derive(clap::Args)]
pub struct Project {
    #[command(subcommand)]
    action: Option<ProjectAction>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum ProjectAction {
    /// Create a project, which you then own
    Create {
        /// The project's name
        name: Name,
    },
    /// List the projects that your token reaches (the default)
    List,
}

pub async fn project(Project { action, format }: Project) -> anyhow::Result<()> {
    let session = Session::new()?;
    if let Some(ProjectAction::Create { name }) = action {
        let made = session.call(ProjectCreate { slug: name }).await?;
        return format.print(&made, || format!("Created the project {}", made.project));
    }
    let page = |cursor| ProjectList { limit: None, cursor };
    let projects = session.list(page, |page| (page.projects, page.more)).await?;
    format.print_list(("projects", &projects), ["PROJECT", "OWNERS", "CREATED"], |project| {
        [project.project.to_string(), commas(&project.owners), local_time(project.created_at)]
    })
}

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
            let page = |cursor| MemberList { limit: None, cursor };
            let members = session.list(page, |page| (page.members, page.more)).await?;
            format.print_list(("members", &members), ["ACCOUNT", "PROJECT", "OWNER"], |member| {
                [member.account.to_string(), member.project.to_string(), yes_no(member.owner)]
            })
        }
    }
}

//! `hubbub project` and `hubbub redact`.

use std::time::Duration;

use hubbub_model::ops::{
    CheckMessages, ProjectCreate, ProjectDelete, ProjectInfo, ProjectList, ProjectRetention,
    ProjectTransfer, Redact,
};
use hubbub_model::{Error, Limits, Name};

use super::rows::Reader;
use super::{Format, InProject, LONG_PAGE, Session};
use crate::terminal::{self, commas, local_time};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub project create demo
  hubbub project retention 90d --project demo
  hubbub project transfer lee --project demo
  hubbub project export demo > demo.jsonl")]
pub struct Project {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a project, which you then own
    Create {
        /// The project's name
        name: Name,
    },
    /// List the projects that your token reaches (the default)
    List,
    /// Set how long a project keeps its rows. Older ones are erased for good
    Retention {
        /// Such as 90d or 12h, or forever
        keep: String,
        #[command(flatten)]
        place: InProject,
    },
    /// Make an account the project's only owner. Earlier owners stay members
    Transfer {
        /// The new owner
        account: Name,
        #[command(flatten)]
        place: InProject,
    },
    /// Print every row that you may read, as JSON Lines
    Export {
        /// The project's name, in place of --project
        name: Option<Name>,
        #[command(flatten)]
        place: InProject,
    },
    /// Erase a project and all in it for good
    Delete {
        /// The project's name
        name: Name,
        /// Confirm that it cannot be undone
        #[arg(long, short)]
        yes: bool,
    },
}

pub async fn project(Project { action, format }: Project) -> anyhow::Result<()> {
    match action.unwrap_or(Action::List) {
        Action::Create { name } => {
            let made = Session::new()?.call(ProjectCreate { slug: name }).await?;
            let advice = format!(
                "The project {0} is ready, and you own it. With several projects, name one by \
                 --project, or put `project = \"{0}\"` in a repository's .hubbub.toml.",
                made.project
            );
            format.print(&made, || advice)
        }
        Action::List => {
            let page = |cursor| ProjectList { limit: LONG_PAGE, cursor };
            let projects = Session::new()?.list(page, |page| (page.projects, page.more)).await?;
            let headings = ["PROJECT", "OWNERS", "CREATED", "RETENTION"];
            format.print_list(("projects", &projects), headings, |it| {
                [
                    it.project.to_string(),
                    commas(&it.owners),
                    local_time(it.created_at),
                    retention(it),
                ]
            })
        }
        Action::Retention { keep, place } => {
            let set = place.connect()?.call(ProjectRetention { keep }).await?;
            format
                .print(&set, || format!("The retention of {} is {}", set.project, retention(&set)))
        }
        Action::Transfer { account, place } => {
            let given = place.connect()?.call(ProjectTransfer { account }).await?;
            format.print(&given, || format!("{} owns {}", commas(&given.owners), given.project))
        }
        Action::Export { name, place } => {
            export(InProject { project: name.or(place.project) }.connect()?).await
        }
        Action::Delete { name, yes: false } => Err(Error::invalid_argument(format!(
            "This erases every row of {name} for good. To keep them, run `hubbub project export \
             {name}` first. To go ahead, add --yes."
        ))
        .into()),
        Action::Delete { name, yes: true } => {
            let gone = Session::new()?.call(ProjectDelete { slug: name }).await?;
            format.print(&gone, || format!("Deleted the project {}", gone.project))
        }
    }
}

fn retention(project: &ProjectInfo) -> String {
    const DAY_S: u64 = 24 * 60 * 60;
    match project.retention_s {
        None => "forever".to_owned(),
        Some(seconds) if seconds.is_multiple_of(DAY_S) => format!("{}d", seconds / DAY_S),
        Some(seconds) => {
            let exact = jiff::SignedDuration::try_from(Duration::from_secs(seconds));
            format!("{:#}", exact.unwrap_or(jiff::SignedDuration::MAX))
        }
    }
}

/// Ends at the row that was the newest when it began, however fast others write.
async fn export(session: Session) -> anyhow::Result<()> {
    let reader = Reader { session, outlasts_outages: false };
    let newest = reader.read(CheckMessages { last: Some(1), ..Default::default() }).await?;
    let last_seq = newest.messages.first().map_or(0, |row| row.seq);
    let (limit, max_bytes) = (Limits::DEFAULT.page_rows_max, Limits::DEFAULT.page_bytes_max);
    let mut request =
        CheckMessages { limit: Some(limit), max_bytes: Some(max_bytes), ..Default::default() };
    loop {
        let page = reader.read(request.clone()).await?;
        let is_last =
            !page.truncated || page.messages.last().is_some_and(|row| row.seq >= last_seq);
        let mut lines = Vec::new();
        for row in page.messages.into_iter().take_while(|row| row.seq <= last_seq) {
            lines.push(serde_json::to_string(&reader.whole(row).await?)?);
        }
        if !lines.is_empty() {
            terminal::print(lines.join("\n"))?;
        }
        if is_last {
            return Ok(());
        }
        request.cursor = Some(page.next_cursor);
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  hubbub redact 42 --project demo")]
pub struct Redaction {
    /// The row's number, as `hubbub tail` shows it
    seq: u64,
    #[command(flatten)]
    place: InProject,
    #[command(flatten)]
    format: Format,
}

pub async fn redact(Redaction { seq, place, format }: Redaction) -> anyhow::Result<()> {
    let redacted = place.connect()?.call(Redact { seq }).await?;
    format.print(&redacted, || format!("Redacted row {seq}"))
}

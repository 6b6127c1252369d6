//! `hubbub catalog`: between folders of Markdown files and the catalog.

mod push;
mod sync;
mod tree;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use hubbub_harness::Workplace;
use hubbub_model::Error;
use hubbub_model::catalog::{CONTENT_BYTES_MAX, ItemName};
use hubbub_model::ops::{ItemInfo, OverrideDeclare, ProjectSeed, SystemList};

use super::{Format, InProject, LONG_PAGE, Session};
use crate::terminal::{or_dash, table};

/// The largest item, with room for a stamp and for CRLF line ends.
const FILE_BYTES_MAX: usize = 2 * CONTENT_BYTES_MAX;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubbub catalog push team-skills --provenance 'team-skills at 4f2a91c'
  hubbub catalog pull
  hubbub catalog override .claude/skills/deploy/SKILL.md --reason 'We deploy by hand'")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the latest version of each item
    List,
    /// Publish the items in a folder that differ from their latest version. For admins
    Push(push::Push),
    /// Write canon and the project's overrides into a working tree. Local edits are kept
    Pull(sync::InTree),
    /// Tell a working tree's current, stale, overridden and drifted files apart
    Status(sync::InTree),
    /// Make an edited skill or agent the project's own version. For its owners
    Override {
        /// The file, as `pull` wrote it and you changed it
        file: PathBuf,
        /// The item, if the file has no stamp
        #[arg(long)]
        name: Option<ItemName>,
        /// Why the project departs from canon
        #[arg(long)]
        reason: Option<String>,
        #[command(flatten)]
        place: InProject,
    },
    /// Record the project's role and git remote from a PROJECT.md. For its owners
    Seed {
        /// [default: PROJECT.md at the top of the working tree]
        file: Option<PathBuf>,
        #[command(flatten)]
        place: InProject,
    },
}

pub async fn run(Arguments { action, format }: Arguments) -> anyhow::Result<()> {
    match action {
        Action::List => {
            let mut items = all_items(&Session::new()?).await?;
            items.retain(|item| item.tombstone.is_none());
            format.print_list(("items", &items), ["ITEM", "VERSION", "PROVENANCE"], |item| {
                [item.name.to_string(), item.version.to_string(), item.provenance.clone()]
            })
        }
        Action::Push(arguments) => push::run(arguments, format).await,
        Action::Pull(tree) => sync::pull(tree, format).await,
        Action::Status(tree) => sync::status(tree, format).await,
        Action::Override { file, name, reason, place } => {
            let declare = OverrideDeclare { name, content: read_text(&file)?, reason };
            let made = place.connect()?.call(declare).await?;
            format.print(&made, || {
                format!("The project now overrides version {} of {}", made.base_version, made.name)
            })
        }
        Action::Seed { file, place } => {
            let file = file.unwrap_or_else(|| Workplace::here().root.join("PROJECT.md"));
            let record = place.connect()?.call(ProjectSeed { content: read_text(&file)? }).await?;
            let row = [&record.role, &record.remote].map(|it| or_dash(it.as_ref()));
            format.print(&record, || table(["ROLE", "REMOTE"], [row]))
        }
    }
}

/// The latest version of every item, the retired ones too.
async fn all_items(session: &Session) -> hubbub_model::Result<Vec<ItemInfo>> {
    let page = |cursor| SystemList {
        verbose: true,
        retired: true,
        limit: LONG_PAGE,
        cursor,
        ..Default::default()
    };
    session.list(page, |page| (page.items.unwrap_or_default(), page.more)).await
}

fn read_text(path: &Path) -> anyhow::Result<String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    std::fs::File::open(path)
        .and_then(|file| file.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("Cannot read {name}"))?;
    if bytes.len() > FILE_BYTES_MAX {
        let limit = format!("{name} is too large. The limit is {CONTENT_BYTES_MAX} bytes.");
        return Err(Error::too_large(limit).into());
    }
    let not_text =
        |_| Error::invalid_argument(format!("{name} is not UTF-8 text. Save it as UTF-8."));
    Ok(String::from_utf8(bytes).map_err(not_text)?)
}

//! `hubbub catalog push`. Every file is read and checked before the first is published.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use hubbub_model::catalog::{self, ItemKind, ItemName, Stamp};
use hubbub_model::ops::{ItemInfo, SystemPublish, SystemRead};
use hubbub_model::{Error, Name};
use serde::Serialize;

use super::{all_items, read_text};
use crate::commands::{Format, Session};
use crate::terminal;

const SKILL_FILE: &str = "SKILL.md";
/// A folder's instructions for a harness. In lower case they are items like any other.
const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];

#[derive(clap::Args)]
#[command(after_help = "\
The folder holds any of skills/NAME/SKILL.md, agents/NAME.md, processes/NAME.md and
methodologies/NAME.md. It may also be a folder of skills, or one skill's own.")]
pub struct Push {
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Where these versions come from, such as a repository and commit [default: this command and
    /// the file's place in the folder]
    #[arg(long)]
    provenance: Option<String>,
    /// Show what would be published, and publish nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Pushed {
    name: ItemName,
    version: u64,
    state: &'static str,
}

pub async fn run(Push { folder, provenance, dry_run }: Push, format: Format) -> anyhow::Result<()> {
    let mut drafts = Vec::new();
    for (name, path) in files(&folder)? {
        let (stamp, content) = Stamp::take_off(&read_text(&path)?)
            .and_then(|taken| catalog::describe(&taken.1).map(|_| taken))
            .with_context(|| format!("Nothing was published. {}", path.display()))?;
        let place = path.strip_prefix(&folder).unwrap_or(&path).display();
        let provenance = provenance.clone().unwrap_or(format!("hubbub catalog push of {place}"));
        let stamp = stamp.filter(|it| it.item == name);
        drafts.push((SystemPublish { name, content, provenance }, stamp));
    }

    let (session, mut pushed) = (Session::new()?, Vec::new());
    let known = all_items(&session).await?;
    let mut plan = Vec::new();
    for (draft, stamp) in drafts {
        let latest = known.iter().find(|it| it.name == draft.name);
        let left = match latest {
            Some(latest) => reason_to_leave(&session, latest, stamp, &draft.content).await?,
            None => None,
        };
        plan.push((draft, latest, left));
    }
    for (draft, latest, left) in plan {
        let name = draft.name.clone();
        let (version, state) = match latest.zip(left) {
            Some((latest, state)) => (latest.version, state),
            _ if dry_run => (latest.map_or(0, |it| it.version) + 1, "changed"),
            _ => {
                let published = session.call(draft).await;
                (published.with_context(|| format!("Cannot publish {name}"))?.version, "published")
            }
        };
        pushed.push(Pushed { name, version, state });
    }
    format.print_list(("items", &pushed), ["ITEM", "VERSION", "STATE"], |it| {
        [it.name.to_string(), it.version.to_string(), it.state.to_owned()]
    })
}

/// Why a file is not published. One that was pulled must not undo later versions, or make one
/// project's override everybody's.
async fn reason_to_leave(
    session: &Session,
    latest: &ItemInfo,
    stamp: Option<Stamp>,
    content: &str,
) -> anyhow::Result<Option<&'static str>> {
    if is_same(session, latest, content).await? {
        return Ok(Some(if latest.tombstone.is_some() { "retired" } else { "unchanged" }));
    }
    let Some(stamp) = stamp else { return Ok(None) };
    let (state, origin) = match stamp.revision {
        Some(_) => ("overridden", "a project's override".to_owned()),
        None if stamp.version < latest.version => ("stale", format!("version {}", stamp.version)),
        None => return Ok(None),
    };
    if stamp.is_of(content) {
        return Ok(Some(state));
    }
    Err(Error::conflict(format!(
        "Nothing was published. The file of {} is an edit of {origin}, and canon is at version {}. \
         To replace canon with it, delete the line of its stamp.",
        latest.name, latest.version
    ))
    .into())
}

/// A checkout with other line ends is no change, and nor is what `pull` adds.
async fn is_same(session: &Session, latest: &ItemInfo, content: &str) -> anyhow::Result<bool> {
    if latest.sha256 == catalog::sha256(content) {
        return Ok(true);
    }
    let name = &latest.name;
    let item =
        session.call(SystemRead { name: name.clone(), version: Some(latest.version) }).await?;
    let content = catalog::normalized(content);
    Ok(content == catalog::normalized(&item.content)
        || content == catalog::with_front_matter(name, &item.content))
}

fn files(folder: &Path) -> anyhow::Result<BTreeMap<ItemName, PathBuf>> {
    let mut found = Vec::new();
    if let Some(file) = skill_in(folder)? {
        found.push((ItemKind::Skills, folder.canonicalize()?, file));
    } else {
        let kind_of = |path: &Path| path.file_name()?.to_str()?.parse::<ItemKind>().ok();
        let own_kind = kind_of(&folder.canonicalize()?);
        add_items(folder, own_kind, &mut found)?;
        for inner in entries(folder)?.iter().filter(|path| path.is_dir() && own_kind.is_none()) {
            if let Some(kind) = kind_of(inner) {
                add_items(inner, Some(kind), &mut found)?;
            }
        }
    }

    let mut files = BTreeMap::new();
    for (kind, named_by, file) in found {
        let name = named_by.file_name().unwrap_or_default().to_string_lossy().parse::<Name>();
        let name =
            ItemName::new(kind, &name.with_context(|| format!("Rename {}", file.display()))?);
        if let Some(other) = files.insert(name.clone(), file.clone()) {
            let both =
                format!("{} and {} are both {name}. Keep one.", other.display(), file.display());
            return Err(Error::invalid_argument(both).into());
        }
    }
    if files.is_empty() {
        return Err(Error::invalid_argument(format!(
            "{} has no items. It needs skills/NAME/SKILL.md, agents/NAME.md, processes/NAME.md or \
             methodologies/NAME.md.",
            folder.display()
        ))
        .into());
    }
    Ok(files)
}

/// An item's kind, the path whose last part names it, and its file.
type Found = (ItemKind, PathBuf, PathBuf);

/// Adds each `NAME/SKILL.md`, and in the folder of a kind each `NAME.md`.
fn add_items(folder: &Path, kind: Option<ItemKind>, found: &mut Vec<Found>) -> anyhow::Result<()> {
    for path in entries(folder)? {
        let is = |part: Option<&std::ffi::OsStr>, word| {
            part.is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        let is_for_harness = INSTRUCTION_FILES.iter().any(|name| path.ends_with(name));
        match (if path.is_dir() { skill_in(&path)? } else { None }, kind) {
            (Some(file), _) => found.push((kind.unwrap_or(ItemKind::Skills), path, file)),
            (None, Some(_)) if is(path.file_stem(), "README") || is_for_harness => {}
            (None, Some(kind)) if path.is_file() && is(path.extension(), "md") => {
                found.push((kind, path.with_extension(""), path));
            }
            (None, Some(_)) => {
                terminal::note(format!("warning: {} is not an item.", path.display()))
            }
            (None, None) => {}
        }
    }
    Ok(())
}

fn skill_in(folder: &Path) -> anyhow::Result<Option<PathBuf>> {
    let all = entries(folder)?;
    let is_it =
        |path: &&PathBuf| path.file_name().is_some_and(|it| it.eq_ignore_ascii_case(SKILL_FILE));
    let file = all.iter().find(is_it).cloned();
    if file.is_some() && all.len() > 1 {
        let folder = folder.display();
        terminal::note(format!(
            "warning: an item is one file, so of {folder} only {SKILL_FILE} counts."
        ));
    }
    Ok(file)
}

/// Without the hidden ones.
fn entries(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let all = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let all = all.with_context(|| format!("Cannot read the folder {}", folder.display()))?;
    let shown = all.iter().filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    Ok(shown.map(std::fs::DirEntry::path).collect())
}

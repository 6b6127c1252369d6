//! `hubbub catalog pull` and `status`: how each file in a working tree stands to what is in force.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Context;
use futures::{StreamExt, TryStreamExt, stream};
use hubbub_harness::Workplace;
use hubbub_model::Error;
use hubbub_model::catalog::{ItemName, Stamp, with_front_matter};
use hubbub_model::ops::{ItemInfo, Override, OverrideList, SystemRead};
use serde::Serialize;

use super::tree::{Inside, places};
use super::{all_items, read_text};
use crate::commands::{Format, InProject, Session};
use crate::terminal;

/// Each item takes a call, and the node may be far away.
const READS_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct InTree {
    /// The working tree [default: the one that you are in]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    place: InProject,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Current,
    /// It is the project's override.
    Overridden,
    /// It is as it was pulled, and something else is in force by now.
    Stale,
    /// It holds text that hubbub does not have, so it is never touched.
    Drifted,
    Missing,
    /// As `Stale`, where nothing is in force.
    Retired,
    /// A symbolic link leads out of the tree, or a file is in the way.
    Blocked,
}

/// What is in force for an item.
struct Wanted {
    name: ItemName,
    /// Nothing, if it is retired.
    file: Option<(Stamp, String)>,
    /// The stamp of a retired override. A file that became that override has never borne it.
    former: Option<Stamp>,
    /// The latest version of canon.
    version: u64,
}

#[derive(Serialize)]
struct Report {
    path: String,
    name: ItemName,
    state: State,
    /// The version of canon that is in force, or that the override departs from.
    version: u64,
    latest: u64,
    /// Whether this pull wrote or removed the file.
    changed: bool,
}

impl Wanted {
    async fn fetch(
        session: &Session,
        info: ItemInfo,
        own: Option<Override>,
    ) -> anyhow::Result<Self> {
        let ItemInfo { name, version, tombstone, .. } = info;
        let stamped = |content: &str, version, revision| {
            let text = with_front_matter(&name, content);
            (Stamp::new(name.clone(), version, revision, &text), text)
        };
        let own = own.map(|it| {
            (
                stamped(&it.content.unwrap_or_default(), it.base_version, Some(it.revision)),
                it.tombstone,
            )
        });
        let (file, former) = match own {
            Some((file, None)) => (Some(file), None),
            retired => {
                let read = SystemRead { name: name.clone(), version: Some(version) };
                let canon =
                    if tombstone.is_none() { Some(session.call(read).await?) } else { None };
                let file = canon.map(|item| stamped(&item.content, version, None));
                (file, retired.map(|((stamp, _), _)| stamp))
            }
        };
        Ok(Self { name, file, former, version })
    }

    fn settled(&self) -> State {
        match &self.file {
            Some((Stamp { revision: Some(_), .. }, _)) => State::Overridden,
            Some(_) => State::Current,
            None => State::Retired,
        }
    }

    /// How a file stands, and whether a pull would change it.
    fn judge(&self, file: &str) -> (State, bool) {
        let Ok((stamp, text)) = Stamp::take_off(file) else { return (State::Drifted, false) };
        let text = with_front_matter(&self.name, &text);
        let is_as_pulled = stamp.as_ref().is_some_and(|it| it.item == self.name && it.is_of(&text));
        let is_kept = is_as_pulled || self.former.as_ref().is_some_and(|it| it.is_of(&text));
        match &self.file {
            Some((wanted, _)) if stamp.as_ref() == Some(wanted) && is_as_pulled => {
                (self.settled(), false)
            }
            Some((wanted, _)) if wanted.is_of(&text) => (self.settled(), true),
            Some(_) if is_kept => (State::Stale, true),
            None if is_kept => (State::Retired, true),
            _ => (State::Drifted, false),
        }
    }

    /// Nothing, for a retired item that has no file.
    fn visit(&self, root: &Path, path: String, pulls: bool) -> anyhow::Result<Option<Report>> {
        let inside = Inside::find(root, &path);
        let (mut state, differs) = match &inside {
            Some(file) if file.path().exists() => {
                read_text(file.path()).map_or((State::Drifted, false), |text| self.judge(&text))
            }
            _ if self.file.is_none() => return Ok(None),
            Some(_) => (State::Missing, true),
            None => (State::Blocked, false),
        };
        let changed = pulls && differs;
        if let Some(inside) = inside.filter(|_| changed) {
            let done = match &self.file {
                Some((stamp, text)) => inside.write(&stamp.put_on(text)),
                None => inside.remove(),
            };
            done.with_context(|| format!("Cannot change {path}"))?;
            state = self.settled();
        }
        let version = self.file.as_ref().map_or(self.version, |(stamp, _)| stamp.version);
        Ok(Some(Report {
            path,
            name: self.name.clone(),
            state,
            version,
            latest: self.version,
            changed,
        }))
    }
}

async fn survey(
    InTree { folder, place }: InTree,
    pulls: bool,
    format: Format,
) -> anyhow::Result<Vec<Report>> {
    // The tree's own .hubbub.toml names the project.
    let root = match folder {
        Some(folder) => std::env::set_current_dir(&folder)
            .and_then(|()| std::env::current_dir())
            .with_context(|| format!("Cannot open the folder {}", folder.display()))?,
        None => Workplace::here().root,
    };
    let (root, session) = (root.canonicalize()?, place.connect()?);
    let page = |cursor| OverrideList { cursor, ..Default::default() };
    let overrides = session.list(page, |page| (page.overrides, page.more)).await?;

    let overridden: HashSet<_> = overrides.iter().map(|it| &it.name).collect();
    let fetch = async |info: ItemInfo| {
        let mut own = None;
        if overridden.contains(&info.name) {
            let list = OverrideList { name: Some(info.name.clone()), ..Default::default() };
            own = session.call(list).await?.overrides.pop();
        }
        Wanted::fetch(&session, info, own).await
    };
    let mut fetched = stream::iter(all_items(&session).await?).map(fetch).buffered(READS_AT_ONCE);
    let mut reports = Vec::new();
    while let Some(wanted) = fetched.try_next().await? {
        for path in places(&wanted.name) {
            reports.extend(wanted.visit(&root, path, pulls)?);
        }
    }
    format.print_list(("files", &reports), ["FILE", "STATE", "VERSION", "NOTE"], |it| {
        let note = match it.state {
            State::Retired if it.changed => "removed".to_owned(),
            _ if it.changed => "written".to_owned(),
            State::Drifted if pulls => "kept".to_owned(),
            _ if it.version < it.latest => format!("canon is at {}", it.latest),
            _ => String::new(),
        };
        [it.path.clone(), format!("{:?}", it.state).to_lowercase(), it.version.to_string(), note]
    })?;
    Ok(reports)
}

pub async fn status(tree: InTree, format: Format) -> anyhow::Result<()> {
    survey(tree, false, format).await.map(drop)
}

pub async fn pull(tree: InTree, format: Format) -> anyhow::Result<()> {
    let reports = survey(tree, true, format).await?;
    let first = |state| reports.iter().find(|it| it.state == state).map(|it| &it.path);
    if let Some(path) = first(State::Drifted) {
        terminal::note(format!(
            "Local edits were kept, as in {path}. Delete a file to get what is in force, or make a \
             skill or an agent the project's own with `hubbub catalog override FILE`."
        ));
    }
    first(State::Blocked).map_or(Ok(()), |path| {
        let why = format!(
            "{path} was not written: a symbolic link leads out of the working tree or nowhere, or \
             a file is where a folder must be."
        );
        Err(Error::conflict(why).into())
    })
}

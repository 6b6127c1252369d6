//! Putting hubbub into a harness's settings, and taking it out. All of a harness's changes are
//! worked out before any is made, so one bad file leaves the others alone too. All of it blocks.

mod change;
mod document;
mod entry;
mod hooks;
mod inspection;
mod places;

use std::path::{Path, PathBuf};

use hubbub_model::{Error, Name, Result};

pub use self::change::Change;
use self::change::{Backup, Text};
use self::document::Document;
pub use self::inspection::{Installation, inspect};
pub use self::places::{Machine, Scope};
use crate::{Harness, own_program};

/// Where a harness finds its token for HTTP. It is not HUBBUB_TOKEN, which is the person's.
pub const TOKEN_VARIABLE: &str = "HUBBUB_AGENT_TOKEN";

pub struct Options {
    pub scope: Scope,
    /// The command that runs hubbub.
    pub program: String,
    /// A node's URL, for an entry that goes without the stdio front end.
    pub http: Option<String>,
    pub project: Option<Name>,
    pub tools: Option<String>,
    pub hooks: bool,
}

/// How settings name this program. A link on the PATH outlives an upgrade, and a file that is
/// committed must work on other machines.
pub fn program(scope: Scope) -> Result<String> {
    let own = own_program()?;
    let is_own = |found: &PathBuf| found.canonicalize().ok() == own.canonicalize().ok();
    let path = match which::which("hubbub").ok().filter(is_own) {
        Some(_) if scope == Scope::Project => return Ok("hubbub".to_owned()),
        linked => linked.unwrap_or(own),
    };
    // Every shell of Windows takes forward slashes, and one of them eats the others.
    Ok(path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
}

/// A file of a harness's, and what hubbub keeps in it.
struct Part {
    harness: Harness,
    scope: Scope,
    file: PathBuf,
    has_entry: bool,
    has_hooks: bool,
}

impl Part {
    fn all(machine: &Machine, harness: Harness, scope: Scope) -> Result<Vec<Self>> {
        let files = machine.files(harness, scope).ok_or_else(|| {
            let title = harness.title();
            Error::invalid_argument(format!("{title} has no project settings. Use --scope user."))
        })?;
        let part = |file: &Path| Self {
            harness,
            scope,
            file: file.to_owned(),
            has_entry: file == files.servers,
            has_hooks: Some(file) == files.hooks.as_deref(),
        };
        let apart = files.hooks.as_deref().filter(|file| *file != files.servers);
        Ok([files.servers.as_path()].into_iter().chain(apart).map(part).collect())
    }

    fn without_hubbub(&self, text: &Text) -> Result<Text> {
        let backup = Backup::of(&self.file);
        if let Some(backup) = backup.as_ref().filter(|backup| backup.fits(text)) {
            return Ok(backup.text.clone());
        }
        let Some(text) = text else { return Ok(None) };
        let mut document = Document::parse(&self.file, text)?;
        if self.has_entry {
            document.remove(&entry::path(self.harness));
        }
        if self.has_hooks {
            hooks::remove(&mut document, self.harness);
        }
        Ok(Some(document.text()))
    }

    fn change(&self, before: Text, after: Text, original: Option<Text>) -> Option<Change> {
        let (file, is_private) = (self.file.clone(), self.scope == Scope::User);
        (before != after).then_some(Change { file, before, after, original, is_private })
    }
}

pub fn add(machine: &Machine, harness: Harness, options: &Options) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for part in Part::all(machine, harness, options.scope)? {
        let before = change::read(&part.file)?;
        let mut document = Document::parse(&part.file, before.as_deref().unwrap_or_default())?;
        if part.has_entry {
            entry::add(&mut document, harness, machine, options)?;
        }
        match (part.has_hooks, options.hooks) {
            (true, true) => hooks::add(&mut document, harness, options)?,
            (true, false) => hooks::remove(&mut document, harness),
            (false, _) => {}
        }
        let after = Some(document.text()).filter(|text| !text.is_empty() || before.is_some());
        let is_first = Backup::of(&part.file).is_none();
        let original = if is_first { before.clone() } else { part.without_hubbub(&before)? };
        changes.extend(part.change(before, after, Some(original)));
    }
    Ok(changes)
}

pub fn remove(machine: &Machine, harness: Harness, scope: Scope) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    // In reverse, so that the file which made a folder is the last to leave it.
    for part in Part::all(machine, harness, scope)?.into_iter().rev() {
        let before = change::read(&part.file)?;
        let after = part.without_hubbub(&before)?;
        changes.extend(part.change(before, after, None));
    }
    Ok(changes)
}

//! Replacing one settings file, and the copy that lets `remove` put back its very bytes.

use std::io;
use std::path::{Path, PathBuf};

use hubbub_client::local;
use hubbub_model::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::record::Content;
use crate::{cannot, fingerprint};

const LINKS_MAX: usize = 40;

/// A file's text, where `None` is no file.
pub type Text = Option<String>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Backup {
    /// The file without hubbub.
    pub text: Text,
    /// The fingerprint of what `add` made of it.
    made: String,
    /// The folders that `add` made, innermost first.
    new_folders: Vec<PathBuf>,
}

impl Content for Backup {
    const FOLDER: &'static str = "backups";
}

impl Backup {
    fn file(of: &Path) -> Result<PathBuf> {
        Self::path(&of.to_string_lossy())
    }

    pub fn of(file: &Path) -> Option<Self> {
        Self::parse(&std::fs::read_to_string(Self::file(file).ok()?).ok()?)
    }

    /// Whether nobody has changed the file since `add`.
    pub fn fits(&self, text: &Text) -> bool {
        text.as_ref().is_some_and(|text| fingerprint(text) == self.made)
    }
}

pub fn read(file: &Path) -> Result<Text> {
    match std::fs::read_to_string(file) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(Error::invalid_argument(
            format!("{} is not UTF-8. It was left alone. Save it as UTF-8.", file.display()),
        )),
        Err(error) => Err(cannot("read", file)(error)),
    }
}

pub struct Change {
    pub file: PathBuf,
    pub(super) before: Text,
    pub(super) after: Text,
    /// What a later `remove` restores. `None` in a removal.
    pub(super) original: Option<Text>,
    /// It is the user's own, and a harness may later put secrets in it.
    pub(super) is_private: bool,
}

impl Change {
    /// Only the changed lines, since their neighbours may hold secrets.
    pub fn diff(&self) -> String {
        let [before, after] = [&self.before, &self.after].map(|it| it.as_deref().unwrap_or(""));
        let (name, diff) =
            (self.file.to_string_lossy(), similar::TextDiff::from_lines(before, after));
        diff.unified_diff().context_radius(0).header(&name, &name).to_string().replace('\r', "")
    }

    /// Finds what would stop it, before any of its harness's files has changed.
    pub fn check(&self) -> Result<()> {
        if self.file.metadata().is_ok_and(|it| it.permissions().readonly()) {
            return Err(cannot("write", &self.file)(io::Error::other("it is read-only")));
        }
        Ok(())
    }

    pub fn apply(&self) -> Result<()> {
        let (file, backup_file) = (&self.file, Backup::file(&self.file)?);
        if read(file)? != self.before {
            return Err(Error::conflict(format!(
                "{} has just changed. Try again.",
                file.display()
            )));
        }
        let mut new_folders = Backup::of(file).unwrap_or_default().new_folders;
        new_folders.extend(file.ancestors().skip(1).take_while(|it| !it.exists()).map(Into::into));
        if let (Some(text), Some(made)) = (self.original.clone(), &self.after) {
            let backup = Backup { text, made: fingerprint(made), new_folders };
            local::write_secret(&backup_file, &backup.text())
                .map_err(cannot("write", &backup_file))?;
            return self.write().map_err(cannot("write", file));
        }
        self.write().map_err(cannot("write", file))?;
        let _ = std::fs::remove_file(backup_file);
        // This fails for a folder that holds anything.
        let _ = new_folders.iter().try_for_each(std::fs::remove_dir);
        Ok(())
    }

    fn write(&self) -> io::Result<()> {
        // A link's target is replaced, even one that does not exist yet, and the link stays.
        let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let chain = std::iter::successors(Some(self.file.clone()), follow).take(LINKS_MAX);
        let target = chain.last().unwrap_or_default();
        let Some(text) = &self.after else { return std::fs::remove_file(target) };
        local::replace(&target, text, self.is_private, |file| {
            if let Ok(old) = target.metadata() {
                file.set_permissions(old.permissions())?;
                // Under sudo, the file must stay its owner's.
                #[cfg(unix)]
                {
                    use std::os::unix::fs::{MetadataExt, fchown};
                    let _ = fchown(file, Some(old.uid()), Some(old.gid()));
                }
            }
            file.sync_all()
        })
    }
}

//! The places in a working tree where items go, and the only code that writes to them.

use std::io;
use std::path::{Path, PathBuf};

use hubbub_model::catalog::{ItemKind, ItemName};

/// Claude Code looks in `.claude`, and Codex, Gemini CLI, Cursor and others in `.agents`.
pub fn places(name: &ItemName) -> Vec<String> {
    let leaf = name.leaf();
    match name.kind() {
        ItemKind::Skills => {
            [".claude", ".agents"].map(|top| format!("{top}/skills/{leaf}/SKILL.md")).into()
        }
        ItemKind::Agents => vec![format!(".claude/agents/{leaf}.md")],
        ItemKind::Processes | ItemKind::Methodologies => vec![format!(".hubbub/{name}.md")],
    }
}

/// A file's real path, which is inside the tree. It may not exist yet.
pub struct Inside(PathBuf);

impl Inside {
    /// `None` if a symbolic link leads out of `root`, which is canonical, or to nothing, or if a
    /// file is where a folder must be.
    pub fn find(root: &Path, place: &str) -> Option<Self> {
        let path = root.join(place);
        let existing = path.ancestors().find(|start| start.symlink_metadata().is_ok())?;
        let mut real = existing.canonicalize().ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        (real.starts_with(root) && (existing == path || existing.is_dir())).then_some(Self(real))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Not synced: the next pull writes it again.
    pub fn write(&self, text: &str) -> io::Result<()> {
        hubbub_client::local::replace(&self.0, text, false, |_| Ok(()))
    }

    pub fn remove(&self) -> io::Result<()> {
        std::fs::remove_file(&self.0)?;
        // The folder goes too, if that was all it held.
        let _ = self.0.parent().map(std::fs::remove_dir);
        Ok(())
    }
}

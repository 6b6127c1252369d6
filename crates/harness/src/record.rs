//! A small JSON file in the state folder, locked for as long as it is open. Losing one can repeat
//! rows and never lose any, so it is not synced, and one that cannot be read counts as new.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hubbub_client::local;
use hubbub_model::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{cannot, fingerprint, off_thread};

const FORMAT: u32 = 1;

pub trait Content:
    Default + Clone + PartialEq + Serialize + DeserializeOwned + Send + 'static
{
    const FOLDER: &'static str;

    fn folder() -> Result<PathBuf> {
        Ok(local::state_dir()?.join(Self::FOLDER))
    }

    fn path(key: &str) -> Result<PathBuf> {
        Ok(Self::folder()?.join(fingerprint(key)).with_extension("json"))
    }

    fn parse(text: &str) -> Option<Self> {
        let stamped: Stamped<Self> = serde_json::from_str(text).ok()?;
        (stamped.format == FORMAT).then_some(stamped.content)
    }

    fn text(&self) -> String {
        serde_json::to_string(&Stamped { format: FORMAT, content: self }).unwrap_or_default()
    }
}

#[derive(Serialize, Deserialize)]
struct Stamped<T> {
    format: u32,
    content: T,
}

pub struct Record<T> {
    path: PathBuf,
    file: Arc<File>,
    content: T,
    saved: T,
}

/// Opens or makes a file that only its owner can read.
pub fn private_file(path: &Path) -> io::Result<File> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(false).open(path)
}

impl<T: Content> Record<T> {
    /// Waits for the lock.
    pub async fn open(key: &str) -> Result<Self> {
        let path = T::path(key)?;
        off_thread(move || {
            let file = private_file(&path).map_err(cannot("write", &path))?;
            file.lock().map_err(cannot("lock", &path))?;
            Ok(Self::read(path, file))
        })
        .await
    }

    /// `None` if there is no such record.
    pub async fn find(key: &str) -> Result<Option<Self>> {
        match tokio::fs::try_exists(T::path(key)?).await {
            Ok(true) => Self::open(key).await.map(Some),
            _ => Ok(None),
        }
    }

    /// `None` if another process has it open.
    pub async fn claim(key: &str) -> Result<Option<Self>> {
        let path = T::path(key)?;
        off_thread(move || {
            let file = private_file(&path).map_err(cannot("write", &path))?;
            Ok(file.try_lock().is_ok().then(|| Self::read(path, file)))
        })
        .await
    }

    fn read(path: PathBuf, mut file: File) -> Self {
        let mut text = String::new();
        let content = file.read_to_string(&mut text).ok().and_then(|_| T::parse(&text));
        let content = content.unwrap_or_default();
        Self { path, file: Arc::new(file), saved: content.clone(), content }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub async fn save(&mut self) -> Result<()> {
        if self.content == self.saved {
            return Ok(());
        }
        let (path, file, text) = (self.path.clone(), self.file.clone(), self.content.text());
        let write = move || {
            (&*file).rewind()?;
            (&*file).write_all(text.as_bytes())?;
            file.set_len(text.len() as u64)
        };
        off_thread(move || write().map_err(cannot("write", &path))).await?;
        self.saved = self.content.clone();
        Ok(())
    }
}

impl<T> Deref for Record<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.content
    }
}

impl<T> DerefMut for Record<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.content
    }
}

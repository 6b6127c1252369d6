//! The node's one embedding model: where it comes from, and who may use it when.

use std::fmt::{self, Display};
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use hubbub_embed::Model;
use hubbub_model::suggest::quoted;
use hubbub_model::{Error, Result};
use tokio::sync::{Notify, Semaphore};

use super::hub;
use crate::background;

const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const DEFAULT_HUB: &str = "https://huggingface.co";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ModelSource {
    /// `OWNER/NAME` on Hugging Face.
    Named(String),
    Folder(PathBuf),
    /// Recall works on words alone.
    None,
}

impl Default for ModelSource {
    fn default() -> Self {
        Self::Named(DEFAULT_MODEL.to_owned())
    }
}

impl Display for ModelSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => name.fmt(formatter),
            Self::Folder(folder) => folder.display().fmt(formatter),
            Self::None => "none".fmt(formatter),
        }
    }
}

impl FromStr for ModelSource {
    type Err = Error;

    /// A folder need not exist yet, if it is written as a path.
    fn from_str(text: &str) -> Result<Self> {
        let (text, path) = (text.trim(), Path::new(text.trim()));
        let name = text.strip_prefix(DEFAULT_HUB).unwrap_or(text).trim_matches('/');
        let is_part = |part: &str| {
            part.starts_with(|it: char| it.is_ascii_alphanumeric())
                && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
        };
        if ["none", "off"].contains(&text.to_ascii_lowercase().as_str()) {
            Ok(Self::None)
        } else if path.is_absolute() || text.starts_with('.') || path.is_dir() {
            Ok(Self::Folder(path.to_owned()))
        } else if name.split_once('/').is_some_and(|(owner, it)| is_part(owner) && is_part(it)) {
            Ok(Self::Named(name.to_owned()))
        } else {
            Err(Error::invalid_argument(format!(
                "{} is not a model. Write a name such as {DEFAULT_MODEL}, the full path of a \
                 folder, or none.",
                quoted(text)
            )))
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct ModelOptions {
    pub source: ModelSource,
    /// Where named models are kept. By default, `models` in the data folder.
    pub cache: Option<PathBuf>,
    /// The URL of a mirror of Hugging Face.
    pub hub: Option<String>,
    /// A named model must be in the cache already.
    pub offline: bool,
}

pub struct Embedder {
    pub options: ModelOptions,
    cache: PathBuf,
    model: OnceLock<Arc<Model>>,
    /// Calls compute on all cores but one, which stays free for sends and heartbeats.
    pub turns: Arc<Semaphore>,
    /// Told when a call has left passages to embed, and when one has gone without the model.
    pub has_work: Notify,
    pub is_missed: Notify,
}

impl Embedder {
    pub fn new(options: ModelOptions, data_dir: &Path) -> Self {
        let cache = options.cache.clone().unwrap_or_else(|| data_dir.join("models"));
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let turns = Arc::new(Semaphore::new(cores.max(2) - 1));
        let (model, has_work, is_missed) = Default::default();
        Self { options, cache, model, turns, has_work, is_missed }
    }

    pub fn model(&self) -> Option<Arc<Model>> {
        self.model.get().cloned()
    }

    /// Downloads the model if need be, and loads it.
    pub async fn load(&self) -> io::Result<()> {
        let ModelOptions { source, hub, offline, .. } = &self.options;
        let folder = match source {
            ModelSource::None => return Ok(()),
            ModelSource::Folder(folder) => folder.clone(),
            ModelSource::Named(name) => {
                let folder = self.cache.join(name.replace('/', "--"));
                match (tokio::fs::try_exists(&folder).await?, offline) {
                    (true, _) => {}
                    (false, false) => {
                        hub::download(hub.as_deref().unwrap_or(DEFAULT_HUB), name, &folder).await?;
                    }
                    (false, true) => {
                        let why =
                            format!("downloads are off, and there is no {}", folder.display());
                        return Err(io::Error::other(why));
                    }
                }
                folder
            }
        };
        let model = background::run(move || Model::load(&folder)).await?;
        let _ = self.model.set(Arc::new(model));
        self.has_work.notify_one();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_a_name_a_path_or_none() {
        for typed in [DEFAULT_MODEL, &format!(" {DEFAULT_HUB}/{DEFAULT_MODEL}/ ")] {
            assert_eq!(typed.parse(), Ok(ModelSource::default()));
        }
        assert_eq!("./a/b".parse(), Ok(ModelSource::Folder("./a/b".into())));
        assert_eq!("None".parse(), Ok(ModelSource::None));
        for typed in ["minilm", "a/..", "a/b/c", "~/model", ""] {
            assert!(typed.parse::<ModelSource>().is_err(), "{typed}");
        }
    }
}

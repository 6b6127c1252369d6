//! The settings of recall's embedding model.

use std::path::PathBuf;

use hubbub_bus::{ModelOptions, ModelSource};

#[derive(clap::Args)]
pub struct ModelSettings {
    /// A model's name on Hugging Face, a folder with its files, or none to recall by words alone.
    /// It is loaded once a project has memory. HF_ENDPOINT and HF_HUB_OFFLINE apply
    #[arg(long, env = "HUBBUB_EMBEDDING_MODEL", value_name = "MODEL", default_value_t)]
    embedding_model: ModelSource,
    /// Where downloaded models are kept [default: models in the data folder]
    #[arg(long, env = "HUBBUB_MODEL_CACHE", value_name = "FOLDER")]
    model_cache: Option<PathBuf>,
}

impl ModelSettings {
    pub fn options(&self) -> ModelOptions {
        let variable = |name| Some(std::env::var(name).ok()?.trim().to_owned());
        let offline = variable("HF_HUB_OFFLINE").unwrap_or_default().to_ascii_lowercase();
        ModelOptions {
            source: self.embedding_model.clone(),
            cache: self.model_cache.clone(),
            hub: variable("HF_ENDPOINT").filter(|url| !url.is_empty()),
            offline: ["1", "on", "yes", "true"].contains(&offline.as_str()),
        }
    }
}

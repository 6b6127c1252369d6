//! What a node keeps for recall: the embedding model, and an index of each project's memory.

mod hub;
mod indexes;
mod model;

pub use self::indexes::{MemoryIndexes, ProjectIndex};
pub use self::model::{Embedder, ModelOptions, ModelSource};

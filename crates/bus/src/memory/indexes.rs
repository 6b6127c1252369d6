//! The indexes of a shard's memories on this node. A call brings one up to date itself, so it never
//! misses an entry. Upkeep does so ahead of calls, and makes and saves the vectors.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use hubbub_embed::Model;
use hubbub_model::ProjectId;
use hubbub_model::memory::{Event, MemoryId, Mode};
use hubbub_recall::memory::{Batch, Hit, MemoryIndex, Sight, VectorFile};
use hubbub_store::shard::{Project, ProjectRef};
use hubbub_store::{Replica, Shard};
use parking_lot::{Mutex, RwLock};

/// The shard and the index are locked for this many changes at a time.
const EVENTS_AT_ONCE: usize = 128;
/// The text that the model takes at once. A recall embeds this much itself, to stay hybrid.
const BATCH_BYTES: usize = 1024;
/// Then the next project has its turn.
const TURN: Duration = Duration::from_secs(1);

pub struct MemoryIndexes {
    folder: PathBuf,
    projects: Mutex<HashMap<ProjectId, Arc<ProjectIndex>>>,
}

impl MemoryIndexes {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, projects: Mutex::default() }
    }

    pub fn of(&self, project: &ProjectRef) -> Arc<ProjectIndex> {
        let new = || {
            let (index, file) = Default::default();
            let path = self.folder.join(project.id.0.to_string());
            Arc::new(ProjectIndex { project: project.clone(), path, index, file })
        };
        self.projects.lock().entry(project.id).or_insert_with(new).clone()
    }

    /// Removes the vectors of forgotten entries and of deleted projects. Blocks.
    pub fn erase(&self, replica: &Replica<Shard>) -> io::Result<()> {
        let live: Vec<_> = (replica.state().live_projects())
            .map(|project| (project.reference(), project.memory().forgotten() > 0))
            .collect();
        self.keep_only(&live.iter().map(|(project, _)| project.id).collect::<Vec<_>>())?;
        for (project, _) in live.iter().filter(|(_, has_forgotten)| *has_forgotten) {
            let index = self.of(project);
            index.catch_up(replica);
            index.with_file(|file| file.write_anew(&index.index))?;
        }
        Ok(())
    }

    /// Blocks.
    pub fn keep_only(&self, kept: &[ProjectId]) -> io::Result<()> {
        let gone: Vec<_> = self.projects.lock().extract_if(|id, _| !kept.contains(id)).collect();
        gone.iter().for_each(|(_, index)| *index.file.lock() = Saved::Never);
        if !self.folder.exists() {
            return Ok(());
        }
        for file in fs::read_dir(&self.folder)? {
            let path = file?.path();
            let id = path.file_stem().and_then(|name| name.to_str()?.parse().ok()).map(ProjectId);
            // A project that is newer than `kept` has an index by now.
            if !id.is_some_and(|id| kept.contains(&id) || self.projects.lock().contains_key(&id)) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
enum Saved {
    #[default]
    Unread,
    In(VectorFile),
    /// The project has left this node, though a thread may still be embedding for it.
    Never,
}

/// All but [`is_behind`](Self::is_behind) blocks.
pub struct ProjectIndex {
    project: ProjectRef,
    path: PathBuf,
    index: RwLock<MemoryIndex>,
    /// Taken before `index`.
    file: Mutex<Saved>,
}

impl ProjectIndex {
    /// Whether upkeep may have work here.
    pub fn is_behind(&self, revision: u64, model: Option<&Model>) -> bool {
        self.index.try_read().is_none_or(|index| {
            index.revision() < revision
                || index.has_unsaved()
                || model.is_some_and(|model| index.unembedded(model) != Some(0))
        })
    }

    /// Takes in the changes that the replica has now.
    pub fn catch_up(&self, replica: &Replica<Shard>) {
        // A deleted project's entries linger in memory, and must not reach the disk again.
        let revision = |it: &Project| if it.is_deleted() { 0 } else { it.memory().revision() };
        let goal = replica.state().with_project(&self.project, revision);
        while self.index.read().revision() < goal {
            let mut index = self.index.write();
            let events: Vec<Event> = replica.state().with_project(&self.project, |project| {
                project.memory().events(index.revision()).take(EVENTS_AT_ONCE).collect()
            });
            if events.is_empty() {
                break;
            }
            events.into_iter().for_each(|event| index.apply(event));
        }
    }

    /// Embeds for one turn. Gives how many passages that were, and how many are left.
    pub fn embed_and_save(&self, model: Option<&Model>) -> io::Result<(usize, usize)> {
        self.with_file(|_| Ok(()))?;
        let Some(model) = model else { return Ok((0, 0)) };
        self.adopt(model);
        let (began, mut embedded) = (Instant::now(), 0);
        while began.elapsed() < TURN {
            let batch = self.index.read().next_batch(BATCH_BYTES);
            if batch.is_empty() {
                break;
            }
            embedded += batch.len();
            self.embed(batch, model);
        }
        if self.index.read().has_unsaved() {
            self.with_file(|file| file.save(&self.index))?;
        }
        Ok((embedded, self.index.read().unembedded(model).unwrap_or(0)))
    }

    pub fn recall(
        &self,
        question: &str,
        sight: Sight,
        model: Option<&Model>,
        limit: usize,
    ) -> (Vec<Hit>, Mode) {
        if let Some(model) = model {
            self.adopt(model);
            let (batch, missing) = {
                let index = self.index.read();
                (index.next_batch(BATCH_BYTES), index.unembedded(model))
            };
            if Some(batch.len()) == missing {
                self.embed(batch, model);
            }
        }
        self.index.read().recall(question, sight, model, limit)
    }

    pub fn similar(
        &self,
        id: MemoryId,
        revision: u64,
        model: Option<&Model>,
        limit: usize,
    ) -> Vec<Hit> {
        if let Some(model) = model {
            let batch = self.index.read().opening_of(id);
            self.embed(batch, model);
        }
        self.index.read().similar(id, revision, model, limit)
    }

    fn adopt(&self, model: &Model) {
        if self.index.read().unembedded(model).is_none() {
            self.index.write().adopt(model);
        }
    }

    fn embed(&self, mut batch: Batch, model: &Model) {
        if !batch.is_empty() {
            batch.embed(model);
            self.index.write().fill(batch);
        }
    }

    fn with_file(&self, work: impl FnOnce(&mut VectorFile) -> io::Result<()>) -> io::Result<()> {
        let mut saved = self.file.lock();
        if let Saved::Unread = *saved {
            *saved = Saved::In(VectorFile::open(self.path.clone(), &self.index));
        }
        if let Saved::In(file) = &mut *saved { work(file) } else { Ok(()) }
    }
}

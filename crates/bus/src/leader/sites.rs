//! The projects that are in use on this node.

use std::collections::HashMap;
use std::sync::Arc;

use hubbub_cluster::GroupId;
use hubbub_model::ProjectId;
use hubbub_store::shard::Notice;
use parking_lot::Mutex;

use super::Site;

#[derive(Default)]
pub struct Sites(Mutex<HashMap<ProjectId, Arc<Site>>>);

impl Sites {
    pub(super) fn get_or_open(&self, id: ProjectId, open: impl FnOnce() -> Site) -> Arc<Site> {
        self.0.lock().entry(id).or_insert_with(|| Arc::new(open())).clone()
    }

    pub(super) fn get(&self, id: ProjectId) -> Option<Arc<Site>> {
        self.0.lock().get(&id).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<Site>> {
        self.0.lock().values().cloned().collect()
    }

    pub(super) fn by_project(&self) -> HashMap<ProjectId, Arc<Site>> {
        self.0.lock().clone()
    }

    /// Passes on what a log entry just added. A follower has no sites, so it does nothing.
    pub fn announce(&self, notices: &[Notice]) {
        for notice in notices {
            let (Notice::Room(project, _) | Notice::Agent(project, _)) = notice;
            if let Some(site) = self.get(*project) {
                site.announce(*notice);
            }
        }
    }

    pub(super) fn close(&self, group: GroupId) {
        let closed: Vec<_> = self.0.lock().extract_if(|_, site| site.group_id == group).collect();
        closed.iter().for_each(|(_, site)| site.close());
    }

    pub(super) fn sweep(&self) {
        self.all().iter().for_each(|site| site.sweep());
        // Actors and calls each hold their site.
        self.0.lock().retain(|_, site| Arc::strong_count(site) > 1 || !site.presence.is_empty());
    }
}

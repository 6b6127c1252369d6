//! What a running node does about damaged files.
//!
//! It never repairs in place: a voter that has forgotten what it acknowledged could help elect a
//! leader who lacks it. It notes the damage in its folder and stops, and the next start rebuilds
//! it from its peers under a new id (see [`DataDir`](crate::DataDir)).

use std::{io, time::Duration};

use tokio::{sync::watch, time::sleep};

use crate::{blocking, node::Node};

const HEALTH_POLL: Duration = Duration::from_secs(1);

/// Where damage is reported. Each field keeps its first report.
#[derive(Default)]
pub struct Alarm {
    /// The node cannot go on.
    pub fatal: watch::Sender<Option<String>>,
    /// The node cannot help others catch up, but its vote and its answers are still good.
    pub snapshot: watch::Sender<Option<String>>,
}

pub fn keep_first(slot: &watch::Sender<Option<String>>, text: String) {
    slot.send_modify(|first| *first = first.take().or(Some(text)));
}

pub async fn first(slot: &watch::Sender<Option<String>>) -> String {
    let mut slot = slot.subscribe();
    slot.wait_for(Option::is_some).await.ok().and_then(|text| text.clone()).unwrap_or_default()
}

/// A failed checksum has this kind, from the WAL and from a machine alike.
pub fn is_damage(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

pub fn damage(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.into())
}

impl Node {
    /// Returns once there is damage that stops the node.
    pub async fn await_damage(&self) -> String {
        let when_others_can_cope = async {
            let reason = first(&self.alarm.snapshot).await;
            tracing::error!(reason, "a snapshot is damaged");
            // Without copies elsewhere, the running state is all that is left.
            while !self.folder.is_replicated() {
                sleep(HEALTH_POLL).await;
            }
            self.retire();
            self.await_health().await;
            keep_first(&self.alarm.fatal, reason);
            std::future::pending().await
        };
        tokio::select! {
            reason = first(&self.alarm.fatal) => reason,
            never = when_others_can_cope => never,
        }
    }

    /// Says why the node has failed, and prepares the rebuild if that is because of damage.
    pub async fn explain(&self, failure: String) -> String {
        let Some(reason) = self.alarm.fatal.borrow().clone() else { return failure };
        let folder = self.folder.clone();
        let verdict = blocking::run(move || Ok(folder.condemn(&reason).to_string()));
        verdict.await.unwrap_or(failure)
    }

    /// Deletes what an earlier start set aside, once it can no longer be anyone's last hope.
    pub async fn discard_set_aside(&self) -> io::Result<()> {
        if self.folder.has_set_aside() {
            self.await_health().await;
            let folder = self.folder.clone();
            blocking::run(move || folder.discard_set_aside()).await?;
        }
        Ok(())
    }

    /// Keeps the folder's note of whether the others could do without it up to date.
    pub async fn track_replication(&self) -> io::Result<()> {
        let mut changes = self.topology.subscribe();
        loop {
            let topology = changes.borrow_and_update().clone();
            if topology.serves_through(self.id) {
                self.set_replicated(topology.can_spare(self.id)).await?;
            }
            let _ = changes.changed().await;
        }
    }

    pub async fn set_replicated(&self, is_replicated: bool) -> io::Result<()> {
        let folder = self.folder.clone();
        blocking::run(move || folder.set_replicated(is_replicated)).await
    }

    async fn await_health(&self) {
        while !self.status().await.healthy {
            sleep(HEALTH_POLL).await;
        }
    }
}

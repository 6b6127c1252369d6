//! What a rolling restart waits for.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::Bus;

const HEALTH_POLL: Duration = Duration::from_millis(250);

impl Bus {
    /// As [`readiness`](Self::readiness), but only once the node has caught up since its start.
    /// Falling behind later does not count, or a burst of writes would take nodes out of service.
    pub async fn readiness_once_caught_up(&self) -> Result<(), String> {
        self.readiness()?;
        if !self.0.caught_up.initialized() {
            if let Some(group) = self.0.node.cluster.group_behind().await {
                return Err(format!("this node is catching up with {group}"));
            }
            let _ = self.0.caught_up.set(());
        }
        Ok(())
    }

    /// Comes before [`drain`](Self::drain). Serves on, for up to `patience`, until the rest of the
    /// cluster is healthy. If it has to wait, the node takes no more leaderships.
    pub async fn wait_until_spared(&self, patience: Duration) {
        let cluster = &self.0.node.cluster;
        let spared = async {
            let Some(group) = cluster.group_in_need().await else { return };
            tracing::warn!("{group} is not healthy; waiting up to {patience:?} before stopping");
            self.hand_over().await;
            while cluster.group_in_need().await.is_some() {
                sleep(HEALTH_POLL).await;
            }
        };
        if !patience.is_zero() && timeout(patience, spared).await.is_err() {
            tracing::warn!("stopping although the cluster is not healthy");
        }
    }
}

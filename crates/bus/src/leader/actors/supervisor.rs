//! The parent of every room and cursor actor on a node.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::metrics::Counter;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};

use crate::leader::Sites;

const SWEEP_INTERVAL: Duration = Duration::from_secs(15);

pub struct Supervisor {
    pub restarts: Counter<u64>,
}

/// Time to stop idle actors and to commit presence.
pub struct Sweep;

impl Actor for Supervisor {
    type Msg = Sweep;
    type State = Arc<Sites>;
    type Arguments = Arc<Sites>;

    async fn pre_start(
        &self,
        myself: ActorRef<Sweep>,
        sites: Arc<Sites>,
    ) -> Result<Arc<Sites>, ActorProcessingErr> {
        myself.send_after(SWEEP_INTERVAL, || Sweep);
        Ok(sites)
    }

    async fn handle(
        &self,
        myself: ActorRef<Sweep>,
        _: Sweep,
        sites: &mut Arc<Sites>,
    ) -> Result<(), ActorProcessingErr> {
        sites.sweep();
        myself.send_after(SWEEP_INTERVAL, || Sweep);
        Ok(())
    }

    /// The calls that a failed actor held are retried by their nodes, which starts its successor.
    /// Only a wake-up that it held would be lost, so every waiting pull gets one.
    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Sweep>,
        event: SupervisionEvent,
        sites: &mut Arc<Sites>,
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(_, error) = event {
            self.restarts.add(1, &[]);
            tracing::error!(%error, "an actor failed, and restarts from the stored state");
            for site in sites.all() {
                site.presence.listeners(None).into_iter().for_each(|agent| site.wake(agent));
            }
        }
        Ok(())
    }
}

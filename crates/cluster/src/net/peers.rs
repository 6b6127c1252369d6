//! Connections to other nodes, made on first use and again after they break.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::Shared};
use hubbub_proto::{Intro, PROTOCOL, PROTOCOL_MIN};
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{Directory, FrameStream, Session, Transport};
use crate::NodeId;

const CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long a failure to connect stands as the answer.
const RECONNECT_PAUSE: Duration = Duration::from_millis(50);

/// Separate streams keep a flood of calls from delaying heartbeats, and a file from delaying calls.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Raft,
    Calls,
    Bulk,
}

type Connecting = Shared<oneshot::Receiver<Result<Arc<Session>, String>>>;

pub struct Peers {
    pub directory: Directory,
    /// `None` on a node that stands alone.
    pub transport: Option<Arc<dyn Transport>>,
    links: Mutex<HashMap<(NodeId, Lane), Connecting>>,
    stop: CancellationToken,
}

impl Peers {
    pub fn new(
        directory: Directory,
        transport: Option<Arc<dyn Transport>>,
        stop: CancellationToken,
    ) -> Self {
        Self { directory, transport, links: Mutex::default(), stop }
    }

    /// An error is a phrase about the peer, and means that nothing was sent.
    pub async fn session(
        self: &Arc<Self>,
        peer: NodeId,
        lane: Lane,
    ) -> Result<Arc<Session>, String> {
        self.link(peer, lane)
            .await
            .unwrap_or_else(|_| Err("is out of reach, as this node is stopping".into()))
    }

    /// The session if it is up. Otherwise it starts to connect.
    pub fn session_now(self: &Arc<Self>, peer: NodeId, lane: Lane) -> Option<Arc<Session>> {
        self.link(peer, lane).now_or_never()?.ok()?.ok()
    }

    fn link(self: &Arc<Self>, peer: NodeId, lane: Lane) -> Connecting {
        let start = || {
            let (connected, connecting) = oneshot::channel();
            tokio::spawn(
                self.stop
                    .clone()
                    .run_until_cancelled_owned(self.clone().run_link(peer, lane, connected)),
            );
            connecting.shared()
        };
        self.links.lock().entry((peer, lane)).or_insert_with(start).clone()
    }

    async fn run_link(
        self: Arc<Self>,
        peer: NodeId,
        lane: Lane,
        connected: oneshot::Sender<Result<Arc<Session>, String>>,
    ) {
        let (session, _open) = Session::new();
        match self.connect(peer, session.requests()).await {
            Ok(mut replies) => {
                let _ = connected.send(Ok(session.clone()));
                while let Some(frames) = replies.next().await {
                    self.directory.hear(peer);
                    session.deliver(frames);
                }
            }
            Err(problem) => {
                tracing::debug!(peer, problem, "cannot connect");
                let _ = connected.send(Err(problem));
                tokio::time::sleep(RECONNECT_PAUSE).await;
            }
        }
        self.links.lock().remove(&(peer, lane));
    }

    async fn connect(&self, peer: NodeId, requests: FrameStream) -> Result<FrameStream, String> {
        let directory = &self.directory;
        let (Some(transport), Some(&cluster_id), Some(address)) =
            (&self.transport, directory.cluster_id.get(), directory.address(peer))
        else {
            return Err("has no known address".into());
        };
        let intro = Intro {
            protocol: PROTOCOL,
            protocol_min: PROTOCOL_MIN,
            cluster_id,
            sender: Some(directory.own_contact()),
            target_id: peer,
        };
        let opened = timeout(CONNECT_TIMEOUT, transport.open(&address, intro, requests)).await;
        opened
            .unwrap_or_else(|_| Err("does not answer".into()))
            .map_err(|problem| format!("at {address} {problem}"))
    }
}

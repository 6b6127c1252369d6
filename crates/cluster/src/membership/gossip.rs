//! chitchat over the cluster's own transport. It spreads each node's address and the leaders that
//! it knows of, and judges who is alive.
//!
//! chitchat wants a socket address per node. It gets one made from the node's id, which the
//! directory turns into the real one, so a node can move without gossip losing track of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use chitchat::{
    Chitchat, ChitchatConfig, ChitchatHandle, ChitchatId, ChitchatMessage, Deserializable,
    FailureDetectorConfig, Serializable,
    transport::{Socket, Transport},
};
use hubbub_proto::{Contact, Kind};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::{
    GroupId, NodeId,
    net::{Lane, Peers},
    node::Node,
    raft::Leader,
};

const INTERVAL: Duration = Duration::from_millis(500);
const ADDRESS_KEY: &str = "address";
const LEADERS_KEY: &str = "leaders";

pub type Inbox = mpsc::Receiver<(NodeId, Bytes)>;

pub async fn run(node: &Node, inbox: Inbox) -> anyhow::Result<()> {
    let cluster_id = loop {
        match node.directory().cluster_id.get() {
            Some(id) => break id.to_string(),
            None => node.cluster_known.notified().await,
        }
    };
    let generation = node.identity.lock().starts;
    let config = ChitchatConfig {
        chitchat_id: ChitchatId::new(node.id.to_string(), generation, stand_in(node.id)),
        cluster_id,
        gossip_interval: INTERVAL,
        listen_addr: stand_in(node.id),
        seed_nodes: Vec::new(),
        failure_detector_config: FailureDetectorConfig {
            initial_interval: INTERVAL,
            max_interval: INTERVAL * 4,
            dead_node_grace_period: Duration::from_secs(600),
            ..FailureDetectorConfig::default()
        },
        marked_for_deletion_grace_period: Duration::from_secs(600),
        catchup_callback: None,
        extra_liveness_predicate: None,
    };
    let socket = OverPeers(Mutex::new(Some(PeerSocket { peers: node.peers.clone(), inbox })));
    // The task behind the handle ends when the handle is dropped.
    let handle: ChitchatHandle = chitchat::spawn_chitchat(config, Vec::new(), &socket).await?;
    let mut addresses = BTreeMap::new();
    loop {
        let live = handle.with_chitchat(|chitchat| exchange(node, chitchat, &mut addresses)).await;
        for &missing in node.topology().nodes.keys().filter(|id| !live.contains(id)) {
            handle.gossip(stand_in(missing))?;
        }
        node.directory().set_live_by_gossip(live);
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Publishes what this node knows, takes in what others do, and returns who is live.
fn exchange(
    node: &Node,
    chitchat: &mut Chitchat,
    taken: &mut BTreeMap<NodeId, u64>,
) -> BTreeSet<NodeId> {
    let leaders: Vec<Option<Leader>> =
        node.groups.iter().map(|group| *group.leader.borrow()).collect();
    chitchat.self_node_state().set(LEADERS_KEY, serde_json::json!(leaders));
    if let Some(address) = node.directory().own_address.get() {
        chitchat.self_node_state().set(ADDRESS_KEY, address);
    }
    for (peer, state) in chitchat.node_states() {
        // A node has one address per run, and only its latest run counts.
        let id = node_id(peer.gossip_advertise_addr);
        if let Some(address) = state.get(ADDRESS_KEY)
            && taken.get(&id) < Some(&peer.generation_id)
        {
            taken.insert(id, peer.generation_id);
            node.directory().learn(Contact { id, address: address.into() });
        }
        let leaders = state
            .get(LEADERS_KEY)
            .and_then(|json| serde_json::from_str::<Vec<Option<Leader>>>(json).ok());
        for (group, leader) in node.groups.iter().zip(leaders.unwrap_or_default()) {
            leader.inspect(|&leader| group.hear_of(leader));
        }
    }
    chitchat.live_nodes().map(|peer| node_id(peer.gossip_advertise_addr)).collect()
}

fn stand_in(id: NodeId) -> SocketAddr {
    (Ipv6Addr::from_bits(id.into()), 0).into()
}

fn node_id(stand_in: SocketAddr) -> NodeId {
    match stand_in.ip() {
        IpAddr::V6(ip) => ip.to_bits() as NodeId,
        IpAddr::V4(_) => 0,
    }
}

struct OverPeers(Mutex<Option<PeerSocket>>);

#[async_trait]
impl Transport for OverPeers {
    async fn open(&self, _: SocketAddr) -> anyhow::Result<Box<dyn Socket>> {
        Ok(Box::new(
            self.0.lock().take().ok_or_else(|| anyhow::anyhow!("the gossip socket is taken"))?,
        ))
    }
}

struct PeerSocket {
    peers: Arc<Peers>,
    inbox: Inbox,
}

#[async_trait]
impl Socket for PeerSocket {
    async fn send(&mut self, to: SocketAddr, message: ChitchatMessage) -> anyhow::Result<()> {
        // To chitchat, this node's earlier runs are peers.
        if node_id(to) != self.peers.directory.own_id
            && let Some(session) = self.peers.session_now(node_id(to), Lane::Raft)
        {
            session.tell(Kind::Gossip, GroupId::CONTROL, message.serialize_to_vec().into());
        }
        Ok(())
    }

    async fn recv(&mut self) -> anyhow::Result<(SocketAddr, ChitchatMessage)> {
        while let Some((from, bytes)) = self.inbox.recv().await {
            match ChitchatMessage::deserialize(&mut &bytes[..]) {
                Ok(message) => return Ok((stand_in(from), message)),
                Err(error) => tracing::debug!(from, %error, "unreadable gossip"),
            }
        }
        std::future::pending().await
    }
}

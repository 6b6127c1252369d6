//! Where each node is, and whether it is alive.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
    time::Duration,
};

use hubbub_proto::Contact;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::NodeId;

/// Direct traffic shows that a node is alive before gossip has an opinion.
const HEARD_WITHIN: Duration = Duration::from_secs(2);

pub struct Directory {
    pub own_id: NodeId,
    pub own_address: OnceLock<String>,
    pub cluster_id: OnceLock<u64>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    addresses: BTreeMap<NodeId, String>,
    heard: BTreeMap<NodeId, Instant>,
    live_by_gossip: BTreeSet<NodeId>,
}

impl Directory {
    pub fn new(own_id: NodeId) -> Self {
        Self {
            own_id,
            own_address: OnceLock::new(),
            cluster_id: OnceLock::new(),
            known: Mutex::default(),
        }
    }

    pub fn own_contact(&self) -> Contact {
        Contact { id: self.own_id, address: self.own_address.get().cloned().unwrap_or_default() }
    }

    /// Records an address that the node itself has just given out.
    pub fn learn(&self, Contact { id, address }: Contact) {
        if id != self.own_id && !address.is_empty() {
            self.known.lock().addresses.insert(id, address);
        }
    }

    /// Records an address that may be old, unless one is known.
    pub fn suggest(&self, Contact { id, address }: Contact) {
        if id != self.own_id && !address.is_empty() {
            self.known.lock().addresses.entry(id).or_insert(address);
        }
    }

    pub fn address(&self, node: NodeId) -> Option<String> {
        if node == self.own_id {
            self.own_address.get().cloned()
        } else {
            self.known.lock().addresses.get(&node).cloned()
        }
    }

    /// Every other node with a known address.
    pub fn contacts(&self) -> Vec<Contact> {
        self.known
            .lock()
            .addresses
            .iter()
            .map(|(&id, address)| Contact { id, address: address.clone() })
            .collect()
    }

    pub fn hear(&self, node: NodeId) {
        self.known.lock().heard.insert(node, Instant::now());
    }

    pub fn set_live_by_gossip(&self, nodes: BTreeSet<NodeId>) {
        self.known.lock().live_by_gossip = nodes;
    }

    pub fn is_live(&self, node: NodeId) -> bool {
        let known = self.known.lock();
        node == self.own_id
            || known.live_by_gossip.contains(&node)
            || known.heard.get(&node).is_some_and(|at| at.elapsed() < HEARD_WITHIN)
    }
}

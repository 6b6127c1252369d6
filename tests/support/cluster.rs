//! Three nodes that know each other as seeds.

use super::{Node, Port, Tools, Value, eventually, find, json, text};

pub const CLUSTER_SECRET: &str = "the-cluster-secret-of-a-test";

pub struct Cluster {
    /// Named `n0`, `n1` and so on.
    pub nodes: Vec<Node>,
    peer_ports: Vec<Port>,
}

impl Cluster {
    /// Three nodes that have formed a healthy cluster.
    pub fn start() -> Self {
        Self::new().started()
    }

    /// Three nodes that are not running yet.
    pub fn new() -> Self {
        let peer_ports = (0..3).map(|_| Port::claim()).collect();
        let mut cluster = Self { nodes: Vec::new(), peer_ports };
        let founder = |index| cluster.member(index).args(&["--bootstrap-size", "3"]);
        cluster.nodes = (0..3).map(founder).collect();
        cluster
    }

    /// Gives every node the variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.nodes = self.nodes.into_iter().map(|node| node.env(name, value)).collect();
        self
    }

    pub fn started(mut self) -> Self {
        self.nodes.iter_mut().for_each(Node::spawn);
        self.wait_healthy();
        self
    }

    /// One more node, not running yet, that has the seeds and the secret but no bootstrap size.
    pub fn newcomer(&mut self) -> Node {
        self.peer_ports.push(Port::claim());
        self.member(self.peer_ports.len() - 1)
    }

    fn member(&self, index: usize) -> Node {
        let seeds: Vec<_> = self.peer_ports[..3].iter().map(Port::address).collect();
        Node::new()
            .env("HUBBUB_CLUSTER_SECRET", CLUSTER_SECRET)
            .args(&["--node-name", &format!("n{index}"), "--seeds", &seeds.join(",")])
            .args(&["--cluster-listen", &self.peer_ports[index].address()])
    }

    #[track_caller]
    pub fn wait_healthy(&mut self) {
        self.nodes.iter_mut().for_each(Node::wait_ready);
        eventually("the cluster is healthy", || {
            let status = self.nodes[0].admin().call("cluster_status", json!({}));
            status.is_ok_and(|status| status["healthy"] == true)
        });
    }

    /// The index of the node that leads a project. Every node must be running.
    pub fn leader(&self, project: &str) -> usize {
        let mut leader = Value::Null;
        eventually("the project has a leader", || {
            let status = self.nodes[0].admin().ok("cluster_status", json!({}));
            leader = find(&status["projects"], "project", project)["leader"].clone();
            leader.is_string()
        });
        text(&leader).trim_start_matches('n').parse().unwrap()
    }

    /// All the nodes, as `HUBBUB_URL` takes them.
    pub fn urls(&self) -> String {
        self.nodes.iter().map(Node::url).collect::<Vec<_>>().join(",")
    }
}

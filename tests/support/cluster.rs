//! Three nodes that know each other as seeds.

use super::{Network, Node, Port, Tools, Value, eventually, find, json, text, until_some};

pub const CLUSTER_SECRET: &str = "the-cluster-secret-of-a-test";
const FOUNDERS: usize = 3;
const FOUNDING: [&str; 2] = ["--bootstrap-size", "3"];

pub struct Cluster {
    /// Named `n0`, `n1` and so on.
    pub nodes: Vec<Node>,
    network: Option<Network>,
    ports: Vec<PeerPorts>,
    variables: Vec<(String, String)>,
}

struct PeerPorts {
    listen: Port,
    /// Where the network shows the node: its address among the seeds, and another.
    fronts: [Port; 2],
}

impl PeerPorts {
    fn claim() -> Self {
        Self { listen: Port::claim(), fronts: [Port::claim(), Port::claim()] }
    }
}

impl Cluster {
    /// Three nodes that have formed a healthy cluster.
    pub fn start() -> Self {
        Self::new().started()
    }

    /// Three nodes that are not running yet.
    pub fn new() -> Self {
        Self::on(None, &FOUNDING)
    }

    /// As `new`, with no bootstrap size.
    pub fn of_joiners() -> Self {
        Self::on(None, &[])
    }

    /// As `new`, on a network that can be cut.
    pub fn proxied() -> Self {
        Self::on(Some(Network::new()), &FOUNDING)
    }

    fn on(network: Option<Network>, arguments: &[&str]) -> Self {
        let ports = (0..FOUNDERS).map(|_| PeerPorts::claim()).collect();
        let mut cluster = Self { nodes: Vec::new(), network, ports, variables: Vec::new() };
        cluster.nodes = (0..FOUNDERS).map(|index| cluster.member(index).args(arguments)).collect();
        cluster
    }

    /// Gives every node the variable, newcomers included.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.nodes.iter_mut().for_each(|node| node.set(name, value));
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn started(mut self) -> Self {
        self.nodes.iter_mut().for_each(Node::spawn);
        self.wait_healthy();
        self
    }

    /// One more node, not running yet, that has the seeds and the secret but no bootstrap size.
    pub fn newcomer(&mut self) -> Node {
        self.ports.push(PeerPorts::claim());
        self.member(self.ports.len() - 1)
    }

    fn member(&mut self, index: usize) -> Node {
        let seed = |ports: &PeerPorts| match self.network {
            Some(_) => ports.fronts[0].address(),
            None => ports.listen.address(),
        };
        let seeds: Vec<_> = self.ports[..FOUNDERS].iter().map(seed).collect();
        let PeerPorts { listen, fronts } = &self.ports[index];
        let mut node = Node::new()
            .env("HUBBUB_CLUSTER_SECRET", CLUSTER_SECRET)
            .args(&["--node-name", &format!("n{index}"), "--seeds", &seeds.join(",")])
            .args(&["--cluster-listen", &listen.address()]);
        self.variables.iter().for_each(|(name, value)| node.set(name, value));
        if let Some(network) = &mut self.network {
            network.route(index, &mut node, &fronts[0], listen);
        }
        node
    }

    pub fn network(&self) -> &Network {
        self.network.as_ref().expect("the cluster is not proxied")
    }

    /// Gives a node that is down an address that no seed names, or its first one back.
    pub fn move_node(&mut self, index: usize, is_away: bool) {
        let PeerPorts { listen, fronts } = &self.ports[index];
        let network = self.network.as_mut().expect("the cluster is not proxied");
        network.route(index, &mut self.nodes[index], &fronts[usize::from(is_away)], listen);
    }

    /// Waits until the cluster is just `nodes`, all of them live, and every group is whole.
    #[track_caller]
    pub fn wait_healthy(&mut self) {
        eventually("the cluster is healthy", || {
            self.nodes.iter_mut().for_each(Node::wait_ready);
            let status = self.nodes[0].admin().call("cluster_status", json!({}));
            status.is_ok_and(|status| {
                let members = status["nodes"].as_array().unwrap();
                let all_live = members.iter().all(|member| member["live"] == true);
                status["healthy"] == true && members.len() == self.nodes.len() && all_live
            })
        });
    }

    /// The status as the first node gives it, once it can.
    #[track_caller]
    pub fn status(&self) -> Value {
        let ask = || self.nodes[0].admin().call("cluster_status", json!({})).ok();
        until_some("the first node gives the status", ask)
    }

    /// The index of the node that leads a project. The first node must be running.
    #[track_caller]
    pub fn leader(&self, project: &str) -> usize {
        let leader = until_some("the project has a leader", || {
            find(&self.status()["projects"], "project", project).get("leader").cloned()
        });
        text(&leader).trim_start_matches('n').parse().unwrap()
    }

    /// All the nodes, as `HUBBUB_URL` takes them.
    pub fn urls(&self) -> String {
        self.nodes.iter().map(Node::url).collect::<Vec<_>>().join(",")
    }
}

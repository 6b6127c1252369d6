//! A few nodes with their folders and ports.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    net::SocketAddr,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use hubbub_cluster::{GroupId, Options, Peering, StartError, Status, testing::ToyNode};
use tempfile::TempDir;
use tokio::{
    net::TcpSocket,
    sync::{Semaphore, SemaphorePermit},
};

pub const SHARD: GroupId = GroupId(1);
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// More sites at once would starve each other's heartbeats on a small machine.
static TURNS: Semaphore = Semaphore::const_new(2);

pub struct Site {
    pub options: Vec<Options>,
    nodes: BTreeMap<usize, Arc<ToyNode>>,
    folder: TempDir,
    /// Bound but not listening, which keeps each port from others while its node is down.
    ports: Vec<TcpSocket>,
    /// What each group has acknowledged, in order.
    pub written: BTreeMap<GroupId, Vec<u64>>,
    _turn: SemaphorePermit<'static>,
}

/// Tries until `attempt` succeeds.
pub async fn eventually<T, E: Debug>(mut attempt: impl AsyncFnMut() -> Result<T, E>) -> T {
    let start = Instant::now();
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => assert!(start.elapsed() < PATIENCE, "still {error:?}"),
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

impl Site {
    /// Options for nodes named `n0` and so on. The first three are the seeds and found a cluster.
    pub async fn new(size: usize) -> Self {
        let filter = tracing_subscriber::EnvFilter::try_from_default_env().unwrap_or("off".into());
        let _ = tracing_subscriber::fmt().with_env_filter(filter).with_test_writer().try_init();
        let mut site = Self {
            _turn: TURNS.acquire().await.unwrap(),
            options: Vec::new(),
            nodes: BTreeMap::new(),
            folder: tempfile::tempdir().unwrap(),
            ports: Vec::new(),
            written: BTreeMap::new(),
        };
        let addresses: Vec<_> = (0..size).map(|_| site.new_address()).collect();
        let options = |(index, &listen)| Options {
            node_name: Some(format!("n{index}")),
            peering: (size > 1).then(|| Peering {
                listen,
                advertise: None,
                seeds: addresses.iter().take(3).map(SocketAddr::to_string).collect(),
                bootstrap_size: (index < 3).then_some(3),
                secret: "open sesame".into(),
            }),
            ..Options::default()
        };
        site.options = addresses.iter().enumerate().map(options).collect();
        site
    }

    pub async fn running(size: usize) -> Self {
        let mut site = Self::new(size).await;
        site.start(0..size).await;
        site.settle().await;
        site
    }

    pub fn new_address(&mut self) -> SocketAddr {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        self.ports.push_mut(socket).local_addr().unwrap()
    }

    pub fn peering(&mut self, index: usize) -> &mut Peering {
        self.options[index].peering.as_mut().unwrap()
    }

    pub fn folder(&self, index: usize) -> PathBuf {
        self.folder.path().join(index.to_string())
    }

    pub fn node(&self, index: usize) -> &Arc<ToyNode> {
        &self.nodes[&index]
    }

    pub fn any(&self) -> &Arc<ToyNode> {
        self.nodes.values().next().unwrap()
    }

    pub async fn try_start(&mut self, index: usize) -> Result<(), StartError> {
        let node = ToyNode::start(&self.folder(index), self.options[index].clone()).await?;
        self.nodes.insert(index, node);
        Ok(())
    }

    pub async fn start(&mut self, indexes: impl IntoIterator<Item = usize>) {
        for index in indexes {
            self.try_start(index).await.unwrap();
        }
    }

    /// Without handing anything over.
    pub async fn stop(&mut self, indexes: impl IntoIterator<Item = usize>) {
        for index in indexes {
            self.nodes.remove(&index).unwrap().cluster.shutdown().await;
        }
    }

    /// Waits until every running node is ready, in a healthy cluster.
    pub async fn settle(&self) -> Status {
        eventually(async || {
            self.nodes.values().try_for_each(|node| node.cluster.readiness())?;
            let status = self.any().cluster.status().await;
            if status.healthy { Ok(status) } else { Err(format!("{status:?}")) }
        })
        .await
    }

    pub async fn expect_unready(&self, index: usize, words: &str) {
        let cluster = &self.node(index).cluster;
        eventually(async || match cluster.readiness() {
            Err(cause) if cause.contains(words) => Ok(()),
            other => Err(other),
        })
        .await;
    }

    pub async fn leader(&self, group: GroupId) -> usize {
        let leads = |node: &ToyNode| node.cluster.group(group).leadership().borrow().is_some();
        let find = async || self.nodes.iter().find(|(_, node)| leads(node)).ok_or("no leader");
        *eventually(find).await.0
    }

    /// Writes `count` commands, through each running node in turn.
    pub async fn write_to(&mut self, group: GroupId, count: usize, body: &[u8]) {
        let written = self.written.entry(group).or_default();
        for node in self.nodes.values().cycle().take(count) {
            let id = written.len() as u64 + 1;
            assert_eq!(eventually(async || node.write(group, id, body).await).await, written.len());
            written.push(id);
        }
    }

    pub async fn write(&mut self, count: usize) {
        for group in GroupId::all() {
            self.write_to(group, count, b"").await;
        }
    }

    /// Every running node reads exactly what was acknowledged.
    pub async fn verify(&self) {
        for node in self.nodes.values() {
            for (&group, written) in &self.written {
                assert_eq!(&eventually(async || node.read(group).await).await, written, "{group}");
            }
        }
    }

    /// Waits until the node's own copy of every group is whole.
    pub async fn expect_copies(&self, index: usize) {
        for (group, written) in &self.written {
            let toy = &self.node(index).toys[group.index()];
            eventually(async || if toy.ids() == *written { Ok(()) } else { Err(group) }).await;
        }
    }
}

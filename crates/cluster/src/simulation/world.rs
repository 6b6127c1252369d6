//! The hosts, the network between them and the one clock that steps them all.

use std::{collections::BTreeMap, fmt::Display, net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::task::JoinHandle;

use super::{
    clients::{Clients, Tally},
    disk::SimDisk,
    host::Host,
    network::Network,
};
use crate::{GroupId, Options, Peering, Status, testing::ToyNode};

/// Also the least time that a packet or a sync takes.
pub const TICK_MS: u64 = 2;
/// With every fault over, the cluster has this long to be whole again.
const RECOVERY_MAX_MS: u64 = 40_000;
const SUPERVISOR_INTERVAL_MS: u64 = 100;

pub struct World {
    pub now_ms: u64,
    pub hosts: BTreeMap<usize, Host>,
    pub network: Arc<Mutex<Network>>,
    pub clients: Clients,
    /// The chance that a disk finishes its writes in a tick.
    pub sync_chance: f64,
    replace_after: Option<Duration>,
    addresses_used: u16,
    folder: TempDir,
}

impl World {
    /// The hosts of a cluster that is yet to start. The first three are the seeds.
    pub fn new(size: usize, replace_after: Option<Duration>) -> Self {
        let mut world = Self {
            now_ms: 0,
            hosts: BTreeMap::new(),
            network: Arc::default(),
            clients: Clients::new(),
            sync_chance: 0.6,
            replace_after,
            addresses_used: 0,
            folder: tempfile::tempdir().unwrap(),
        };
        let addresses: Vec<_> = (0..size).map(|_| world.new_address()).collect();
        for (index, &address) in addresses.iter().enumerate() {
            world.add_host(address, &addresses[..3], (index < 3).then_some(3));
        }
        world
    }

    /// Formed, and with every leader where it belongs.
    pub fn running(size: usize) -> Self {
        let mut world = Self::new(size, None);
        world.start_all();
        world.settle();
        world.run_for(2000);
        world
    }

    pub fn new_address(&mut self) -> SocketAddr {
        self.addresses_used += 1;
        ([127, 0, 0, 1], self.addresses_used).into()
    }

    pub fn add_host(
        &mut self,
        listen: SocketAddr,
        seeds: &[SocketAddr],
        bootstrap_size: Option<usize>,
    ) -> usize {
        let index = usize::from(listen.port()) - 1;
        let seeds = seeds.iter().map(ToString::to_string).collect();
        let options = Options {
            node_name: Some(format!("n{index}")),
            peering: Some(Peering {
                listen,
                advertise: None,
                seeds,
                bootstrap_size,
                secret: String::new(),
            }),
            replace_after: self.replace_after,
            snapshot_after_entries: Some(16),
            ..Options::default()
        };
        let (folder, disk) = (self.folder.path().join(index.to_string()), SimDisk::new());
        self.hosts
            .insert(index, Host { index, options, folder, disk, is_harmed: false, process: None });
        index
    }

    pub fn indexes(&self) -> Vec<usize> {
        self.hosts.keys().copied().collect()
    }

    pub fn host(&mut self, index: usize) -> &mut Host {
        self.hosts.get_mut(&index).unwrap()
    }

    pub fn note(&self, event: impl Display) {
        eprintln!("{:>6} ms  {event}", self.now_ms);
    }

    pub fn start(&mut self, index: usize) {
        if let Some(host) = self.hosts.get_mut(&index).filter(|host| host.process.is_none()) {
            host.start(&self.network, &self.clients);
        }
    }

    pub fn start_all(&mut self) {
        self.indexes().into_iter().for_each(|index| self.start(index));
    }

    pub fn lose_power(&mut self, index: usize) {
        self.network.lock().cut(index);
        self.host(index).disk.lose_power();
        self.host(index).kill();
    }

    pub fn step(&mut self) {
        self.now_ms += TICK_MS;
        self.clients.0.lock().now_ms = self.now_ms;
        self.network.lock().step();
        for host in self.hosts.values() {
            if rand::random_bool(self.sync_chance) {
                host.disk.sync();
            }
            if !self.network.lock().paused.contains(&host.index) {
                host.step(self.now_ms);
            }
        }
        if self.now_ms.is_multiple_of(SUPERVISOR_INTERVAL_MS) {
            self.restart_failed();
        }
    }

    fn restart_failed(&mut self) {
        for index in self.indexes() {
            if let Some(failure) = self.host(index).failure() {
                self.note(format!("n{index} stops: {failure}"));
                assert!(self.host(index).is_harmed, "a node stopped with no damage");
                self.host(index).kill();
                self.start(index);
            }
        }
    }

    pub fn run_for(&mut self, ms: u64) {
        (0..ms / TICK_MS).for_each(|_| self.step());
    }

    /// `None` if the node is not up.
    pub fn spawn<F>(
        &self,
        index: usize,
        work: impl FnOnce(Arc<ToyNode>) -> F,
    ) -> Option<JoinHandle<F::Output>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let host = self.hosts.get(&index)?;
        Some(host.process.as_ref()?.runtime.spawn(work(host.node()?.clone())))
    }

    /// `None` if the node died first.
    pub fn finish<T>(&mut self, task: JoinHandle<T>) -> Option<T> {
        let start_ms = self.now_ms;
        while !task.is_finished() {
            assert!(self.now_ms - start_ms < RECOVERY_MAX_MS, "a call is stuck");
            self.step();
        }
        futures::executor::block_on(task).ok()
    }

    /// Runs until every node is a ready member of one healthy cluster.
    pub fn settle(&mut self) -> Status {
        let start_ms = self.now_ms;
        loop {
            self.run_for(100);
            let obstacle = match self.health() {
                Ok(status) => return status,
                Err(obstacle) => obstacle,
            };
            assert!(self.now_ms - start_ms < RECOVERY_MAX_MS, "no recovery: {obstacle}");
        }
    }

    fn health(&mut self) -> Result<Status, String> {
        for (index, host) in &self.hosts {
            let _clock = host.process.as_ref().map(|process| process.runtime.enter());
            let node = host.node().ok_or(format!("n{index} is not up"))?;
            node.cluster.readiness().map_err(|cause| format!("n{index}: {cause}"))?;
        }
        let asked = self.spawn(self.indexes()[0], async |node| node.cluster.status().await);
        let status = asked.and_then(|asked| self.finish(asked)).ok_or("no status")?;
        let is_ours =
            |host: &Host| host.node().is_some_and(|node| node.cluster.id() == status.cluster_id);
        let all_serve = status.nodes.len() == self.hosts.len()
            && status.nodes.iter().all(|node| node.standing.is_none())
            && status.groups.iter().all(|group| group.replicas.len() >= 3);
        match status.healthy && all_serve && self.hosts.values().all(is_ours) {
            true => Ok(status),
            false => Err(format!("{status:#?}")),
        }
    }

    /// Begins a read and a write of every group on the node.
    pub fn call_every_group(&self, index: usize) {
        for group in GroupId::all() {
            self.spawn(index, |node| self.clients.clone().write(node, group));
            self.spawn(index, |node| self.clients.clone().read(node, group));
        }
    }

    /// How the calls that `begin` makes end.
    pub fn tally(&mut self, begin: impl FnOnce(&mut Self)) -> Tally {
        self.clients.0.lock().tally = Tally::default();
        begin(self);
        let start_ms = self.now_ms;
        loop {
            self.step();
            let tally = self.clients.0.lock().tally;
            if tally.begun == tally.succeeded + tally.unavailable + tally.unknown {
                return tally;
            }
            assert!(self.now_ms - start_ms < RECOVERY_MAX_MS, "a call is stuck: {tally:?}");
        }
    }

    /// Every node serves every group, and all copies come to agree.
    pub fn verify(&mut self) {
        self.clients.0.lock().is_busy = false;
        self.settle();
        self.run_for(500);
        let tally = self.tally(|world| {
            world.indexes().into_iter().for_each(|index| world.call_every_group(index))
        });
        assert_eq!(tally.succeeded, tally.begun, "{tally:?}");
        self.run_for(500);
        for group in self.settle().groups {
            let holders = self.hosts.values().filter(|host| group.replicas.contains(&host.name()));
            let copies: Vec<_> =
                holders.map(|host| host.node().unwrap().toys[group.group.index()].ids()).collect();
            assert!(
                copies.iter().all(|copy| *copy == copies[0]),
                "copies of {} differ",
                group.group
            );
        }
    }
}

//! One machine: its disk, its folder, and the node's process while that runs.

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::runtime::{self, Runtime};

use super::{
    clients::Clients,
    disk::SimDisk,
    network::{Network, SimTransport},
    world::TICK_MS,
};
use crate::{Cluster, DataDir, Options, testing::ToyNode};

pub struct Host {
    pub index: usize,
    pub options: Options,
    pub folder: PathBuf,
    pub disk: Arc<SimDisk>,
    /// Whether the node has a reason to stop by itself.
    pub is_harmed: bool,
    pub process: Option<Process>,
}

pub struct Process {
    pub runtime: Runtime,
    node: Arc<OnceLock<Arc<ToyNode>>>,
}

impl Host {
    pub fn name(&self) -> String {
        self.options.name()
    }

    pub fn address(&mut self) -> &mut SocketAddr {
        &mut self.options.peering.as_mut().unwrap().listen
    }

    pub fn node(&self) -> Option<&Arc<ToyNode>> {
        self.process.as_ref()?.node.get()
    }

    pub fn start(&mut self, network: &Arc<Mutex<Network>>, clients: &Clients) {
        let runtime =
            runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let process = Process { runtime: runtime.unwrap(), node: Arc::default() };
        let transport =
            SimTransport { network: network.clone(), host: self.index, address: *self.address() };
        let (transport, slot, clients) =
            (Arc::new(transport), process.node.clone(), clients.clone());
        let (folder, disk, options) =
            (self.folder.clone(), self.disk.clone(), self.options.clone());
        let open = move || {
            let disk = disk.clone();
            DataDir::open_with(&folder, Box::new(move |wal, must_exist| disk.open(wal, must_exist)))
        };
        let start = move |dir, machines| {
            Cluster::start_with(dir, options.clone(), machines, Some(transport.clone()), None)
                .boxed()
        };
        let run = async move {
            let node = ToyNode::start_with(open, start).await.unwrap();
            clients.keep_calling(slot.get_or_init(|| node).clone()).await;
        };
        process.runtime.spawn(run);
        self.process = Some(process);
    }

    pub fn step(&self, now_ms: u64) {
        if let Some(process) = &self.process {
            let _span = tracing::info_span!("at", ms = now_ms, node = self.index).entered();
            process
                .runtime
                .block_on(async { tokio::time::sleep(Duration::from_millis(TICK_MS)).await });
        }
    }

    pub fn jump_clock(&self, ms: u64) {
        if let Some(process) = &self.process {
            process
                .runtime
                .block_on(async { tokio::time::advance(Duration::from_millis(ms)).await });
        }
    }

    pub fn failure(&self) -> Option<String> {
        self.node()?.cluster.failed().now_or_never()
    }

    /// Ends the process at once, wherever it is.
    pub fn kill(&mut self) {
        if let Some(node) = self.node().filter(|_| rand::random()) {
            node.toys.iter().for_each(|toy| toy.checkpoint().unwrap());
        }
        self.process = None;
        self.disk.end_process();
    }
}

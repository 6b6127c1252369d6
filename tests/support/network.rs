//! The network between nodes, as a TCP proxy in front of each cluster port.
//!
//! A cut holds bytes back and tells nobody, as a real one does. They arrive when it heals, so every
//! partition also delivers stale requests. It needs Linux: the traffic is encrypted, so the proxy
//! asks `/proc` which node is calling.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::{Node, Port};

/// Nodes are given by their index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// No byte goes this way, on any connection.
    Bytes { from: usize, to: usize },
    /// Connections that are opened this way carry nothing. Those opened the other way work.
    Calls { from: usize, to: usize },
}

impl Cut {
    pub fn between(a: usize, b: usize) -> [Self; 2] {
        [Self::Bytes { from: a, to: b }, Self::Bytes { from: b, to: a }]
    }
}

type ProcessIds = Arc<Mutex<BTreeMap<usize, Arc<AtomicU32>>>>;

pub struct Network {
    runtime: Runtime,
    cuts: watch::Sender<Vec<Cut>>,
    process_ids: ProcessIds,
    listeners: BTreeMap<usize, JoinHandle<()>>,
}

impl Network {
    pub fn new() -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (cuts, process_ids, listeners) = Default::default();
        Self { runtime, cuts, process_ids, listeners }
    }

    /// Makes `front` the only way to the node's cluster port, `back`, from its next run on.
    pub fn route(&mut self, index: usize, node: &mut Node, front: &Port, back: &Port) {
        node.set("HUBBUB_ADVERTISE", &front.address());
        self.process_ids.lock().unwrap().insert(index, node.process_id.clone());
        if let Some(earlier) = self.listeners.remove(&index) {
            earlier.abort();
            self.runtime.block_on(earlier).unwrap_err();
        }
        let listener = self.runtime.block_on(TcpListener::bind(front.address())).unwrap();
        let (cuts, process_ids) = (self.cuts.subscribe(), self.process_ids.clone());
        let door = Door { to: index, address: back.address(), cuts, process_ids };
        let accept = async move {
            loop {
                tokio::spawn(door.clone().carry(listener.accept().await.unwrap().0));
            }
        };
        self.listeners.insert(index, self.runtime.spawn(accept));
    }

    pub fn cut(&self, cuts: impl IntoIterator<Item = Cut>) {
        self.cuts.send_modify(|all| all.extend(cuts));
    }

    pub fn isolate(&self, node: usize) {
        let others = self.listeners.keys().filter(|&&other| other != node);
        self.cut(others.flat_map(|&other| Cut::between(node, other)));
    }

    pub fn heal(&self) {
        self.cuts.send_modify(Vec::clear);
    }
}

#[derive(Clone)]
struct Door {
    to: usize,
    address: String,
    cuts: watch::Receiver<Vec<Cut>>,
    process_ids: ProcessIds,
}

impl Door {
    async fn carry(self, caller: TcpStream) -> Option<()> {
        let callee = TcpStream::connect(&self.address).await.ok()?;
        caller.set_nodelay(true).and(callee.set_nodelay(true)).ok()?;
        let ports = (caller.peer_addr().ok()?.port(), caller.local_addr().ok()?.port());
        let process_ids = self.process_ids.lock().unwrap().clone();
        let lookup = tokio::task::spawn_blocking(move || owner(ports, &process_ids));
        let (from, to) = (lookup.await.ok()??, self.to);

        let ((requests, answer), (replies, ask)) = (caller.into_split(), callee.into_split());
        let calls = Cut::Calls { from, to };
        let [there, back] = Cut::between(from, to);
        tokio::join!(
            pump(requests, ask, [calls, there], self.cuts.clone()),
            pump(replies, answer, [calls, back], self.cuts.clone()),
        );
        Some(())
    }
}

async fn pump(
    mut source: OwnedReadHalf,
    mut sink: OwnedWriteHalf,
    held_by: [Cut; 2],
    mut cuts: watch::Receiver<Vec<Cut>>,
) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = source.read(&mut buffer).await.unwrap_or(0);
        let is_open = |cuts: &Vec<Cut>| !held_by.iter().any(|cut| cuts.contains(cut));
        let has_ended = cuts.wait_for(is_open).await.is_err() || count == 0;
        if has_ended || sink.write_all(&buffer[..count]).await.is_err() {
            return;
        }
    }
}

/// The node that holds the socket between these loopback ports.
fn owner((from, to): (u16, u16), process_ids: &BTreeMap<usize, Arc<AtomicU32>>) -> Option<usize> {
    let (from, to) = (format!(":{from:04X}"), format!(":{to:04X}"));
    let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
    let socket = sockets.lines().filter(|line| line.contains(&from)).find_map(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let is_it = fields[1].ends_with(&from) && fields[2].ends_with(&to);
        is_it.then(|| format!("socket:[{}]", fields[9]))
    })?;
    let holds = |id: &AtomicU32| {
        let open = fs::read_dir(format!("/proc/{}/fd", id.load(Ordering::SeqCst)));
        let mut targets = open.into_iter().flatten().flatten().flat_map(|fd| fd.path().read_link());
        targets.any(|target| target.as_os_str() == socket.as_str())
    };
    process_ids.iter().find(|(_, id)| holds(id)).map(|(&index, _)| index)
}

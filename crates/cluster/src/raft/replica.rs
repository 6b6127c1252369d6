//! One openraft instance with its log and its machine. A node that gives up its copy of a group
//! replaces this with an empty one.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use openraft::{
    Config, LogIdOptionExt, RaftLogReader, SnapshotPolicy, async_runtime::WatchReceiver,
    storage::RaftLogStorage,
};
use tokio::sync::{Mutex, Notify, RwLock, watch};

use super::{Applier, LogId, Raft, network::Network};
use crate::{
    GroupId, Machine,
    healing::{Alarm, damage},
    machine::MachineGate,
    membership::Topology,
    net::Peers,
    wal::{Disk, GroupLog},
};

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(150);
/// What a shard still takes from its leader once the disk is full. When all disks fill at once,
/// that finishes the entry in flight and lets a new leader begin, so reads go on.
const FULL_DISK_BYTES_MAX: usize = 1 << 20;
/// The log that is kept behind a snapshot, for a replica that is only a little late.
const KEPT_ENTRIES_MAX: u64 = 256;

/// What all the groups of a node share.
pub struct Host {
    pub disk: Arc<dyn Disk>,
    pub peers: Arc<Peers>,
    pub topology: watch::Sender<Arc<Topology>>,
    pub alarm: Arc<Alarm>,
    pub snapshot_after_entries: u64,
    /// Set once the node wants no more leaderships.
    pub retiring: watch::Sender<bool>,
}

impl Host {
    pub fn is_full(&self) -> bool {
        *self.disk.is_full().borrow()
    }

    pub fn wants_to_lead(&self) -> bool {
        !*self.retiring.borrow() && !self.is_full()
    }
}

pub struct Replica {
    pub raft: Raft,
    pub machine: MachineGate,
    log: GroupLog,
    /// See [`Key::Floor`](crate::wal::Key::Floor).
    pub(super) floor: Option<LogId>,
    pub(super) snapshot_turn: Arc<Mutex<()>>,
    snapshot_due: Arc<Notify>,
    /// See [`Network::sending`].
    sending: Arc<RwLock<()>>,
    bytes_while_full: AtomicUsize,
}

fn config(group: GroupId, snapshot_after_entries: u64) -> io::Result<Config> {
    let config = Config {
        cluster_name: group.to_string(),
        heartbeat_interval: HEARTBEAT_INTERVAL.as_millis() as u64,
        // One timer sends the heartbeats of all groups, so that they share a packet.
        enable_tick: false,
        // Turned on by `Replica::run`.
        enable_elect: false,
        // A follower first waits out the leader's lease, so an election starts after 570 to 700 ms.
        election_timeout_min: 220,
        election_timeout_max: 350,
        enable_pre_vote: Some(true),
        // A node may give up its copy just as it is asked to hold one again.
        allow_log_reversion: Some(true),
        backoff: Some("10ms 20ms ...200ms".into()),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(snapshot_after_entries),
        // `Replica::purge_behind_snapshots` does that.
        max_in_snapshot_log_to_keep: u64::MAX,
        // A transfer takes as long as it takes. The transport notices a dead peer.
        install_snapshot_timeout: 24 * 60 * 60 * 1000,
        ..Config::default()
    };
    config.validate().map_err(io::Error::other)
}

impl Replica {
    pub async fn open(id: GroupId, machine: Arc<dyn Machine>, host: &Host) -> io::Result<Self> {
        let mut log = GroupLog::open(id, host.disk.clone(), host.alarm.clone()).await?;
        let held = log.get_log_state().await?;
        let applied = machine.mark().map(|mark| mark.index);
        let machine = MachineGate::new(machine);
        if applied.is_some() && log.read_vote().await?.is_none() {
            return Err(damage(format!("{id} has state, but its WAL is missing")));
        } else if applied < held.last_purged_log_id.index() {
            return Err(damage(format!("the snapshot of {id} is missing or out of date")));
        } else if applied > held.last_log_id.index() {
            // An entry may be applied before this node's own sync. Raft then restarts the log
            // behind the mark, which is safe only once a snapshot covers it.
            machine.blocking(|machine| machine.take_snapshot()).await?;
        }
        let applier = Applier::new(machine.clone(), host.topology.clone(), host.alarm.clone())?;
        let (snapshot_turn, snapshot_due) =
            (applier.snapshot_turn.clone(), applier.snapshot_due.clone());
        let (own_id, config) =
            (host.peers.directory.own_id, config(id, host.snapshot_after_entries)?);
        let (peers, alarm, sending) = (host.peers.clone(), host.alarm.clone(), Arc::default());
        let network = Network { group: id, peers, alarm, sending: Arc::clone(&sending) };
        let raft = Raft::new(own_id, config.into(), network, log.clone(), applier).await;
        let raft = raft.map_err(io::Error::other)?;
        let (floor, bytes_while_full) = (log.floor()?, 0.into());
        Ok(Self {
            raft,
            machine,
            log,
            floor,
            snapshot_turn,
            snapshot_due,
            sending,
            bytes_while_full,
        })
    }

    /// Never returns.
    pub async fn run(&self, host: &Host) {
        let elections = async {
            // Below its floor the log may name voters of long ago, perhaps this node alone.
            let mut metrics = self.raft.data_metrics();
            while metrics.borrow_and_update().last_log < self.floor {
                if metrics.changed().await.is_err() {
                    return;
                }
            }
            self.raft.runtime_config().elect(true);
            let _ = host.retiring.subscribe().wait_for(|&is_retiring| is_retiring).await;
            self.raft.runtime_config().elect(false);
        };
        let snapshots = async {
            loop {
                self.snapshot_due.notified().await;
                let _ = self.raft.trigger().snapshot().await;
            }
        };
        tokio::join!(elections, snapshots, self.purge_behind_snapshots(host));
    }

    /// A replica that is being sent a snapshot needs all of the log after it. Without that it would
    /// be sent the next one, and under load never catch up. So the log grows until a transfer ends.
    async fn purge_behind_snapshots(&self, host: &Host) {
        let kept = (host.snapshot_after_entries / 4).min(KEPT_ENTRIES_MAX);
        let (mut metrics, mut seen) = (self.raft.data_metrics(), None);
        loop {
            let snapshot = metrics.borrow_and_update().snapshot.index();
            let is_new = std::mem::replace(&mut seen, snapshot) != snapshot;
            if let Some(last) = snapshot.filter(|_| is_new).and_then(|it| it.checked_sub(kept))
                && (self.sending.try_write().is_ok() || host.is_full())
            {
                let _ = self.raft.trigger().purge_log(last).await;
            }
            if metrics.changed().await.is_err() {
                return;
            }
            // The metrics change with every entry.
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.raft.data_metrics().borrow_watched().last_log.is_none()
    }

    /// Whether this many bytes of commands may be taken from the leader.
    pub(super) fn has_room_for(&self, bytes: usize, host: &Host) -> bool {
        let taken = &self.bytes_while_full;
        if !host.is_full() {
            taken.store(0, Ordering::Relaxed);
        } else if bytes > 0 && taken.load(Ordering::Relaxed) >= FULL_DISK_BYTES_MAX {
            return false;
        } else {
            taken.fetch_add(bytes, Ordering::Relaxed);
        }
        true
    }

    /// Takes a snapshot and drops from the log every entry that was applied before the call.
    pub async fn purge_applied(&self) -> io::Result<()> {
        let applied = self.machine.inline(|machine| Ok(machine.mark()))?.map(|mark| mark.index);
        let Some(applied) = applied else { return Ok(()) };
        let mut metrics = self.raft.data_metrics();
        loop {
            let (snapshot, purged) = {
                let metrics = metrics.borrow_and_update();
                (metrics.snapshot.index(), metrics.purged.index())
            };
            // Raft ignores a request for a snapshot while it is taking an earlier one.
            let asked = if snapshot < Some(applied) {
                self.raft.trigger().snapshot().await
            } else if purged < Some(applied) {
                self.raft.trigger().purge_log(applied).await
            } else {
                return self.log.flush().await;
            };
            asked.map_err(io::Error::other)?;
            metrics.changed().await.map_err(io::Error::other)?;
        }
    }

    /// Returns the machine, once nothing else uses it.
    pub async fn close(&self) -> Option<Arc<dyn Machine>> {
        let _ = self.raft.shutdown().await;
        self.machine.close().await
    }

    /// Deletes the log and the state, and returns the empty replica that takes over.
    pub async fn discard(&self, id: GroupId, host: &Host) -> io::Result<Self> {
        let machine = self.close().await.ok_or_else(|| io::Error::other("the node is stopping"))?;
        // In this order a crash leaves a state without a log, which is like a snapshot.
        self.log.clone().discard().await?;
        let machine = crate::blocking::run(move || machine.clear().map(|()| machine)).await?;
        // Rows that are erased later must not live on in this node's old WAL files.
        if let Err(error) = host.disk.scrub().await {
            tracing::warn!(group = %id, %error, "cannot erase a moved replica from the WAL");
        }
        Self::open(id, machine, host).await
    }
}

//! Feeds committed entries to the [`Machine`](crate::Machine), and keeps Raft's own applied state
//! in the machine's mark so that the two can never part.

use std::{collections::BTreeSet, io, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{FutureExt, Stream, StreamExt};
use openraft::{
    EntryPayload, LogIdOptionExt, Membership, RaftSnapshotBuilder,
    storage::{EntryResponder, RaftStateMachine},
    type_config::alias::{LeaderIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf},
};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Notify, watch};

use super::{Entry, LogId, Proposal, Types, commands, size_bytes};
use crate::{
    Mark, NodeId, StagedSnapshot,
    codec::{decode, encode},
    healing::{Alarm, is_damage, keep_first},
    machine::MachineGate,
    membership::{Member, Topology},
};

const SNAPSHOT_AFTER_BYTES: usize = 64 << 20;
/// Bounds how long one call to the machine holds a runtime thread.
const APPLY_BYTES_MAX: usize = 256 << 10;
const FULL_DISK_PAUSE: Duration = Duration::from_secs(5);

/// What a [`Mark`]'s bytes hold.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Applied {
    log_id: Option<LogId>,
    membership: StoredMembershipOf<Types>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    topology: Option<Arc<Topology>>,
}

impl Applied {
    pub fn from_mark(mark: Option<Mark>) -> io::Result<Self> {
        mark.map_or_else(|| Ok(Self::default()), |mark| decode(&mark.bytes))
    }

    pub fn meta(&self) -> SnapshotMetaOf<Types> {
        SnapshotMetaOf::<Types> {
            last_log_id: self.log_id,
            last_membership: self.membership.clone(),
        }
    }

    /// The step after this one, as taken by a new cluster that has only `node`.
    pub fn adopted_by(self, node: NodeId) -> (LogId, Mark) {
        let leader = LeaderIdOf::<Types> { term: 1, node_id: node };
        let id = LogId::new(leader, self.log_id.next_index());
        let alone = Membership::new_with_defaults(vec![BTreeSet::from([node])], []);
        // The node fills in its name when it starts.
        let founded = |old: Arc<Topology>| {
            Topology::founded(node, Member { rules: old.rules, ..Member::default() }, 1).into()
        };
        let adopted = Self {
            log_id: Some(id),
            membership: StoredMembershipOf::<Types>::new(Some(id), alone),
            topology: self.topology.map(founded),
        };
        (id, Mark { index: id.index, bytes: encode(&adopted) })
    }

    fn advance(&mut self, entry: &Entry) {
        self.log_id = Some(entry.log_id);
        match &entry.payload {
            EntryPayload::Membership(membership) => {
                self.membership = StoredMembershipOf::<Types>::new(self.log_id, membership.clone());
            }
            EntryPayload::Normal(Proposal::Topology(next))
                if next.version
                    == self.topology.as_ref().map_or(0, |topology| topology.version) + 1 =>
            {
                self.topology = Some(next.clone());
            }
            _ => {}
        }
    }
}

pub enum SnapshotData {
    /// The newest snapshot of a machine, read only when it is needed.
    Held(MachineGate),
    Received(Box<dyn StagedSnapshot>),
}

pub struct Applier {
    machine: MachineGate,
    applied: Applied,
    topology: watch::Sender<Arc<Topology>>,
    alarm: Arc<Alarm>,
    bytes_since_snapshot: usize,
    pub(super) snapshot_due: Arc<Notify>,
    /// Keeps a snapshot of the old state from landing on top of an installed one.
    pub(super) snapshot_turn: Arc<Mutex<()>>,
}

impl Applier {
    pub(crate) fn new(
        machine: MachineGate,
        topology: watch::Sender<Arc<Topology>>,
        alarm: Arc<Alarm>,
    ) -> io::Result<Self> {
        let mut applier = Self {
            alarm,
            machine,
            applied: Applied::default(),
            topology,
            bytes_since_snapshot: 0,
            snapshot_due: Arc::default(),
            snapshot_turn: Arc::default(),
        };
        applier.reload()?;
        Ok(applier)
    }

    fn reload(&mut self) -> io::Result<()> {
        self.applied = self.machine.inline(|machine| Applied::from_mark(machine.mark()))?;
        self.bytes_since_snapshot = 0;
        self.publish_topology();
        Ok(())
    }

    fn publish_topology(&self) {
        if let Some(topology) = &self.applied.topology
            && topology.version != self.topology.borrow().version
        {
            self.topology.send_replace(topology.clone());
        }
    }

    async fn apply_together(&mut self, entries: Vec<EntryResponder<Types>>) -> io::Result<()> {
        entries.iter().for_each(|(entry, _)| self.applied.advance(entry));
        let Some(last) = self.applied.log_id else { return Ok(()) };
        let mark = Mark { index: last.index, bytes: encode(&self.applied) };
        let batch: Vec<Bytes> =
            entries.iter().flat_map(|(entry, _)| commands(entry)).cloned().collect();
        let count = batch.len();
        let outcomes = if self.machine.inline(|machine| Ok(machine.may_block(&batch)))? {
            self.machine.blocking(move |machine| machine.apply(&batch, mark)).await?
        } else {
            self.machine.inline(|machine| machine.apply(&batch, mark))?
        };
        if outcomes.len() != count {
            return Err(io::Error::other(format!(
                "{count} commands had {} outcomes",
                outcomes.len()
            )));
        }
        self.publish_topology();
        let mut outcomes = outcomes.into_iter();
        for (entry, responder) in entries {
            let own = outcomes.by_ref().take(commands(&entry).len()).collect();
            if let Some(responder) = responder {
                responder.send(own);
            }
        }
        Ok(())
    }
}

impl RaftStateMachine<Types> for Applier {
    type SnapshotData = SnapshotData;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        Ok((self.applied.log_id, self.applied.membership.clone()))
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut entries = entries.fuse();
        while let Some(first) = entries.next().await.transpose()? {
            let mut bytes = size_bytes(&first.0);
            let mut ready = vec![first];
            while bytes < APPLY_BYTES_MAX
                && let Some(next) = entries.next().now_or_never().flatten().transpose()?
            {
                bytes += size_bytes(&next.0);
                ready.push(next);
            }
            self.apply_together(ready).await?;
            self.bytes_since_snapshot += bytes;
            if bytes >= APPLY_BYTES_MAX {
                tokio::task::yield_now().await;
            }
        }
        if self.bytes_since_snapshot >= SNAPSHOT_AFTER_BYTES {
            self.snapshot_due.notify_one();
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        self.bytes_since_snapshot = 0;
        SnapshotBuilder {
            machine: self.machine.clone(),
            meta: self.applied.meta(),
            turn: self.snapshot_turn.clone(),
            alarm: self.alarm.clone(),
        }
    }

    async fn install_snapshot(
        &mut self,
        _: &SnapshotMetaOf<Types>,
        snapshot: SnapshotData,
    ) -> io::Result<()> {
        let _turn = self.snapshot_turn.clone().lock_owned().await;
        let installing = self.machine.blocking(|machine| match snapshot {
            SnapshotData::Received(staged) => staged.install(),
            SnapshotData::Held(source) => {
                let (_, mut stream) = source
                    .inline(|source| source.read_snapshot())?
                    .ok_or(io::ErrorKind::NotFound)?;
                machine.stage_snapshot(&mut stream)?.install()
            }
        });
        installing.await?;
        self.reload()
    }

    async fn get_current_snapshot(
        &mut self,
    ) -> io::Result<Option<SnapshotOf<Types, SnapshotData>>> {
        let meta =
            self.machine.inline(|machine| Applied::from_mark(machine.snapshot_mark()))?.meta();
        let snapshot = SnapshotData::Held(self.machine.clone());
        Ok(meta.last_log_id.is_some().then_some(openraft::Snapshot { meta, snapshot }))
    }
}

pub struct SnapshotBuilder {
    machine: MachineGate,
    /// Where the machine stood when Raft asked. The snapshot may reach further, which is harmless.
    meta: SnapshotMetaOf<Types>,
    turn: Arc<Mutex<()>>,
    alarm: Arc<Alarm>,
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = SnapshotData;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, SnapshotData>> {
        while let Err(error) = take_snapshot(&self.machine, &self.turn).await {
            if is_damage(&error) {
                keep_first(&self.alarm.fatal, error.to_string());
            }
            if !matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
                return Err(error);
            }
            tokio::time::sleep(FULL_DISK_PAUSE).await;
        }
        Ok(openraft::Snapshot {
            meta: self.meta.clone(),
            snapshot: SnapshotData::Held(self.machine.clone()),
        })
    }
}

pub async fn take_snapshot(machine: &MachineGate, turn: &Arc<Mutex<()>>) -> io::Result<()> {
    // The work holds the turn, since it goes on even if this future is dropped.
    let turn = turn.clone().lock_owned().await;
    machine.blocking(move |machine| machine.take_snapshot().map(|_| drop(turn))).await
}

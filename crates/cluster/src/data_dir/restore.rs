//! Makes the first node of a new cluster out of another cluster's snapshots.

use std::{io, sync::Arc};

use super::{DataDir, random_id};
use crate::{
    GroupId, Machine, StartError,
    raft::{self, Applied},
    wal::GroupLog,
};

impl DataDir {
    /// Turns an unused folder into that of a one-node cluster with a new id. Blocks.
    ///
    /// `install` puts a stream from [`Cluster::fetch_snapshot`](crate::Cluster::fetch_snapshot)
    /// into each of `machines`, by staging and installing it. Each machine is then given one
    /// `apply` of no commands, whose mark belongs to the new cluster and has the next index, and
    /// takes a snapshot. A folder in which this was cut short does not start.
    pub fn restore(
        &mut self,
        machines: &[Arc<dyn Machine>],
        install: impl FnOnce() -> io::Result<()>,
    ) -> Result<(), StartError> {
        assert_eq!(machines.len(), GroupId::all().count(), "every group needs a machine");
        let has_state = machines.iter().any(|machine| machine.mark().is_some());
        if has_state || self.identity.cluster_id.is_some() || self.folder.is_replicated() {
            return Err(StartError::NotEmpty(self.path().into()));
        }
        install().and_then(|()| self.adopt(machines)).map_err(StartError::storage(self.path()))
    }

    fn adopt(&mut self, machines: &[Arc<dyn Machine>]) -> io::Result<()> {
        let id = self.identity.node_id;
        let mut starts = Vec::new();
        for (group, machine) in GroupId::all().zip(machines) {
            let missing = || io::Error::other(format!("there is no snapshot of {group}"));
            let old = Applied::from_mark(Some(machine.mark().ok_or_else(missing)?))?;
            let (start, mark) = old.adopted_by(id);
            machine.apply(&[], mark)?;
            machine.take_snapshot()?;
            starts.push((group, start));
        }
        futures::executor::block_on(async {
            for (group, start) in starts {
                let log = GroupLog::open(group, self.disk.clone(), Arc::default()).await?;
                log.begin_after(start, raft::Vote::new_committed(start.leader_id.term, id)).await?;
            }
            io::Result::Ok(())
        })?;
        self.identity.cluster_id = Some(random_id());
        self.identity.save(&self.folder)
    }
}

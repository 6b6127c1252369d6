//! openraft's own checks of a log and a state machine.

use std::{io, path::Path, sync::Arc};

use openraft::{
    StorageError,
    testing::log::{StoreBuilder, Suite},
    type_config::TypeConfigExt,
};
use raft_engine::env::DefaultFileSystem;
use tempfile::TempDir;
use tokio::sync::watch;

use crate::{
    GroupId, Machine,
    machine::MachineGate,
    raft::{Applier, Types},
    wal::{EngineDisk, GroupLog},
};

/// Runs openraft's storage test suite on the real WAL and on machines made in empty folders.
///
/// # Panics
/// If a test fails.
pub async fn storage_suite(make_machine: impl Fn(&Path) -> Arc<dyn Machine> + Send + Sync) {
    Suite::test_all(Stores(make_machine)).await.expect("the storage suite passes");
}

struct Stores<F>(F);

impl<F: Fn(&Path) -> Arc<dyn Machine> + Send + Sync> StoreBuilder<Types, GroupLog, Applier, TempDir>
    for Stores<F>
{
    async fn build(&self) -> Result<(TempDir, GroupLog, Applier), StorageError<Types>> {
        let built = async {
            let folder = tempfile::tempdir()?;
            let disk =
                EngineDisk::open(&folder.path().join("wal"), false, Arc::new(DefaultFileSystem))?;
            let log = GroupLog::open(GroupId(1), Arc::new(disk), Arc::default()).await?;
            let applier = Applier::new(
                MachineGate::new(self.0(folder.path())),
                watch::Sender::default(),
                Arc::default(),
            )?;
            io::Result::Ok((folder, log, applier))
        };
        built.await.map_err(|error| StorageError::write(Types::err_from_error(&error)))
    }
}

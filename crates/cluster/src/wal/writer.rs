//! The thread that takes all queued writes into one batch and one sync.

use std::{
    fs, io,
    sync::{atomic::Ordering, mpsc},
    thread,
};

use protobuf::well_known_types::BytesValue;
use raft_engine::{Command, LogBatch, env::FileSystem, internals::LogQueue};

use super::{
    Change, Key, Synced,
    engine::{BATCHES_KEY, END_KEY, Files, Indexed, OWN_GROUP, SPACE_POLL, guarded, name},
    witness::Witness,
};

/// What raft-engine may allocate beyond a batch.
const SLACK_BYTES: u64 = 64 << 10;

pub struct Write {
    pub group: u64,
    pub changes: Vec<Change>,
    pub synced: Synced,
}

pub fn run<F: FileSystem>(files: &Files<F>, mut witness: Witness, queue: &mpsc::Receiver<Write>) {
    let mut batch = LogBatch::default();
    // After one failure every write fails, or the log would have a hole.
    let mut outcome = Ok(());
    while let Ok(first) = queue.recv() {
        let mut writes: Vec<_> = [first].into_iter().chain(queue.try_iter()).collect();
        outcome = outcome.and_then(|()| write(files, &mut batch, &mut witness, &mut writes));
        for write in writes {
            let copy =
                |error: &io::Error| io::Error::other(format!("cannot write the WAL: {error}"));
            (write.synced)(outcome.as_ref().copied().map_err(copy));
        }
        // A witness that says too little is harmless, so nobody waits for it.
        if outcome.is_ok() {
            let _ = witness.record();
        }
    }
}

/// Waits for as long as the disk has no room.
fn write<F: FileSystem>(
    files: &Files<F>,
    batch: &mut LogBatch,
    witness: &mut Witness,
    writes: &mut [Write],
) -> io::Result<()> {
    witness.extent.batches += 1;
    let mut has_stalled = false;
    loop {
        let mut batch_bytes = 0;
        let turn = files.appending.lock();
        let written = guarded(|| {
            batch.put(
                OWN_GROUP,
                BATCHES_KEY.into(),
                witness.extent.batches.to_le_bytes().into(),
            )?;
            for Write { group, changes, .. } in &mut *writes {
                for change in changes {
                    witness.extent.voters |=
                        u64::from(matches!(change, Change::Put(Key::Vote, _))) << *group;
                    add(files, batch, *group, change)?;
                }
            }
            batch_bytes = batch.approximate_size() as u64;
            files.engine.write(batch, true)
        });
        let error = match written {
            Ok(_) if has_stalled => break files.space.set_stalled(false),
            Ok(_) => break,
            Err(error) => error,
        };
        if !matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
            return Err(error);
        }
        // A next file that was only begun would make the current one's unused end look damaged.
        let next = files.engine.file_span(LogQueue::Append).1 + 1;
        let _ = fs::remove_file(files.folder.join(format!("{next:016}.raftlog")));
        drop(turn);
        *batch = LogBatch::default();
        has_stalled = true;
        files.space.set_stalled(true);
        loop {
            thread::sleep(SPACE_POLL / 10);
            if files.is_closing.load(Ordering::Relaxed) {
                return Err(error);
            } else if files.space.has_room_for(batch_bytes + SLACK_BYTES) {
                break;
            }
        }
    }

    Ok(())
}

/// Leaves `change` as it was, in case the batch has to be made again.
fn add<F: FileSystem>(
    files: &Files<F>,
    batch: &mut LogBatch,
    group: u64,
    change: &mut Change,
) -> raft_engine::Result<()> {
    match change {
        Change::Append { first, entries } => {
            // Overwritten and not deleted, because a deleted value can come back after a rewrite.
            if files.engine.get(group, END_KEY).is_some_and(|end| !end.is_empty()) {
                batch.put(group, END_KEY.into(), Vec::new())?;
            }
            let lend = |(value, index)| Indexed::wrap(value, index);
            let indexed: Vec<BytesValue> = entries.drain(..).zip(*first..).map(lend).collect();
            let added = batch.add_entries::<Indexed>(group, &indexed);
            entries.extend(indexed.into_iter().map(Indexed::unwrap));
            return added;
        }
        Change::DropFrom(index) => batch.put(group, END_KEY.into(), index.to_le_bytes().into())?,
        Change::DropBefore(index) => batch.add_command(group, Command::Compact { index: *index }),
        Change::DropAll => batch.add_command(group, Command::Clean),
        Change::Put(key, value) => batch.put(group, name(*key).into(), value.clone())?,
    }
    Ok(())
}

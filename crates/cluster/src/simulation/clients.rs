//! The callers on each node, and the record of what they were told.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;

use super::history::{Began, History};
use crate::{CallError, GroupId, testing::ToyNode};

#[derive(Clone)]
pub struct Clients(pub Arc<Mutex<Record>>);

#[derive(Default)]
pub struct Record {
    pub now_ms: u64,
    pub is_busy: bool,
    pub tally: Tally,
    histories: Vec<History>,
    last_id: u64,
    /// Of every answer and its time.
    fingerprint: DefaultHasher,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub begun: u64,
    pub succeeded: u64,
    pub unavailable: u64,
    pub unknown: u64,
    pub slowest_ms: u64,
}

impl Record {
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint.finish()
    }

    fn count<T: Hash>(&mut self, began_ms: u64, answer: &Result<T, CallError>) {
        (self.now_ms, answer.as_ref().ok()).hash(&mut self.fingerprint);
        self.tally.slowest_ms = self.tally.slowest_ms.max(self.now_ms - began_ms);
        *match answer {
            Ok(_) => &mut self.tally.succeeded,
            Err(CallError::Unavailable(_)) => &mut self.tally.unavailable,
            Err(CallError::OutcomeUnknown(_)) => &mut self.tally.unknown,
        } += 1;
    }
}

impl Clients {
    pub fn new() -> Self {
        let histories = GroupId::all().map(|_| History::default()).collect();
        Self(Arc::new(Mutex::new(Record { histories, ..Record::default() })))
    }

    async fn call<T: Hash>(
        &self,
        group: GroupId,
        call: impl Future<Output = Result<T, CallError>>,
        judge: impl FnOnce(&mut History, Began, Result<T, CallError>) -> Result<(), String>,
    ) {
        let (began_ms, began) = {
            let mut record = self.0.lock();
            record.tally.begun += 1;
            (record.now_ms, record.histories[group.index()].begin())
        };
        let answer = call.await;
        let mut record = self.0.lock();
        record.count(began_ms, &answer);
        if let Err(fault) = judge(&mut record.histories[group.index()], began, answer) {
            panic!("at {} ms in {group}: {fault}", record.now_ms);
        }
    }

    pub async fn write(self, node: Arc<ToyNode>, group: GroupId) {
        self.0.lock().last_id += 1;
        let id = self.0.lock().last_id;
        self.call(group, node.write(group, id, b""), |history, began, answer| match answer {
            Ok(position) => history.acknowledged(began, id, position),
            Err(CallError::Unavailable(_)) => history.refused(id),
            Err(CallError::OutcomeUnknown(_)) => Ok(()),
        })
        .await;
    }

    /// The control group is read from the node's own copy, as an application would.
    pub async fn read(self, node: Arc<ToyNode>, group: GroupId) {
        let read = async {
            if group != GroupId::CONTROL {
                return node.read(group).await;
            }
            node.cluster.catch_up(Duration::from_secs(4)).await.map(|()| node.toys[0].ids())
        };
        self.call(group, read, |history, began, ids| {
            ids.map_or(Ok(()), |ids| history.read(began, &ids))
        })
        .await;
    }

    /// Calls come at their own pace, however long the earlier ones take.
    pub async fn keep_calling(self, node: Arc<ToyNode>) {
        loop {
            tokio::time::sleep(Duration::from_millis(rand::random_range(1..120))).await;
            // Most go to a few groups, so that they meet there.
            let last = if rand::random_bool(0.8) { 2 } else { crate::SHARDS };
            let group = GroupId(rand::random_range(0..=last));
            if !self.0.lock().is_busy {
                continue;
            }
            if rand::random_bool(0.7) {
                tokio::spawn(self.clone().write(node.clone(), group));
            } else {
                tokio::spawn(self.clone().read(node.clone(), group));
            }
        }
    }
}

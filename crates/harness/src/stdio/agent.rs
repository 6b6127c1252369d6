//! An agent that a conversation speaks for. An `attend` call is held open for it: that keeps it
//! online, and the closing of that connection tells the node at once that this process is gone.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hubbub_client::Speaker;
use hubbub_model::ops::{Attend, Operation};
use hubbub_model::schema::Object;
use hubbub_model::{ProcessId, Result};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::delivery::Delivery;
use super::link::Link;
use crate::attendance;

/// The way to call as one agent.
#[derive(Clone)]
pub struct Voice {
    pub link: Arc<Link>,
    pub process: ProcessId,
    pub speaker: Speaker,
}

impl Voice {
    pub async fn call(&self, tool: &str, writes: bool, arguments: Object) -> Result<Value> {
        self.link.call((self.process, &self.speaker, None), (tool, writes), arguments).await
    }

    /// As the persona that is bound to this working tree, if there is one.
    pub async fn call_seated(&self, tool: &str, writes: bool, arguments: Object) -> Result<Value> {
        let seated = (self.process, &self.speaker, Some(self.link.seat()));
        self.link.call(seated, (tool, writes), arguments).await
    }

    async fn attend(&self, name: &str, value: Value) -> Result<Value> {
        let arguments = Object::from_iter([(name.to_owned(), value)]);
        self.call(Attend::NAME, Attend::WRITES, arguments).await
    }
}

/// Dropping it ends the attendance.
pub struct Agent {
    pub voice: Voice,
    pub delivery: Arc<Mutex<Delivery>>,
    superseded: Arc<AtomicBool>,
    attendance: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Agent {
    pub fn new(voice: Voice, delivery: Arc<Mutex<Delivery>>) -> Self {
        Self { voice, delivery, superseded: Arc::default(), attendance: Mutex::new(None) }
    }

    /// Another process has taken the name.
    pub fn is_superseded(&self) -> bool {
        self.superseded.load(Relaxed)
    }

    /// Starts attending, unless that is under way.
    pub fn attend(&self) {
        let mut attendance = self.attendance.lock();
        if self.voice.link.bridge.is_none()
            && !self.is_superseded()
            && attendance.as_ref().is_none_or(|task| task.is_finished())
        {
            let task = tokio::spawn(keep_attending(self.voice.clone(), self.superseded.clone()));
            *attendance = Some(AbortOnDropHandle::new(task));
        }
    }

    pub fn stop_attending(&self) {
        *self.attendance.lock() = None;
    }

    /// Tells the node of rows that the model has and that no pull has acknowledged yet.
    pub async fn acknowledge(&self) {
        let Some(cursor) = self.delivery.lock().new_cursor() else { return };
        // After a failure the next pull carries the same cursor.
        if !self.is_superseded()
            && let Err(error) = self.voice.attend("cursor", cursor.into()).await
        {
            tracing::debug!(%error, "an acknowledgement failed");
        }
    }
}

async fn keep_attending(voice: Voice, superseded: Arc<AtomicBool>) {
    let attend = |wait_ms: u64| {
        let voice = voice.clone();
        async move { Ok(voice.attend("wait_ms", wait_ms.into()).await?["superseded"] == true) }
    };
    match attendance::until_superseded(attend).await {
        Ok(()) => superseded.store(true, Relaxed),
        // The agent's next call that succeeds starts this again.
        Err(error) => tracing::debug!(%error, "stopped attending"),
    }
}

//! The calling end of a stream: many requests in flight, matched to their replies by id.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    sync::Arc,
};

use bytes::Bytes;
use futures::{StreamExt, stream};
use hubbub_proto::{Frame, Frames, Kind};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, oneshot};

use super::{FrameStream, Reply};
use crate::{GroupId, codec::decode};

/// Parked long polls count too.
pub(super) const IN_FLIGHT_MAX: usize = 65_536;
const OUTBOX_BYTES_MAX: usize = 64 << 20;
/// A message takes no more frames once it is this large.
pub(super) const MESSAGE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undelivered {
    #[error("the connection closed before the request was sent")]
    NotSent,
    #[error("too many requests are waiting for that node")]
    Full,
    #[error("the connection closed before the answer came")]
    Unanswered,
}

#[derive(Default)]
pub struct Session {
    state: Mutex<State>,
    queued: Notify,
}

#[derive(Default)]
struct State {
    last_id: u64,
    waiting: BTreeMap<u64, oneshot::Sender<Result<Reply, Undelivered>>>,
    outbox: VecDeque<Frame>,
    outbox_bytes: usize,
    is_closed: bool,
}

/// Closes the session when dropped.
pub struct Open(Arc<Session>);

impl Drop for Open {
    fn drop(&mut self) {
        let closed = State { is_closed: true, ..State::default() };
        let State { mut waiting, outbox, .. } =
            std::mem::replace(&mut *self.0.state.lock(), closed);
        for caller in outbox.iter().filter_map(|unsent| waiting.remove(&unsent.id)) {
            let _ = caller.send(Err(Undelivered::NotSent));
        }
        self.0.queued.notify_one();
    }
}

/// Tells the peer to drop the work if the caller leaves before the reply.
struct CancelOnDrop(Option<(Arc<Session>, u64)>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let Some((session, id)) = self.0.take() else { return };
        let mut state = session.state.lock();
        if state.waiting.remove(&id).is_some() {
            session.push(&mut state, Frame { id, kind: Kind::Cancel.into(), ..Frame::default() });
        }
    }
}

pub(super) fn size_bytes(frame: &Frame) -> usize {
    size_of::<Frame>() + frame.payload.len()
}

impl Session {
    pub(super) fn new() -> (Arc<Self>, Open) {
        let session = Arc::new(Self::default());
        (session.clone(), Open(session))
    }

    /// Queues the request before it returns, so requests arrive in the order of the calls.
    pub fn call(
        self: &Arc<Self>,
        kind: Kind,
        group: GroupId,
        payload: Bytes,
    ) -> impl Future<Output = Result<Reply, Undelivered>> + Send + use<> {
        let (caller, reply) = oneshot::channel();
        let id = self.enqueue(kind, group, payload, Some(caller));
        let cancel = CancelOnDrop(id.ok().map(|id| (self.clone(), id)));
        async move {
            let mut cancel = cancel;
            id?;
            let reply = reply.await.unwrap_or(Err(Undelivered::Unanswered));
            cancel.0 = None;
            reply
        }
    }

    /// A [`call`](Self::call) for those who need only the decoded answer.
    pub fn ask<T: DeserializeOwned>(
        self: &Arc<Self>,
        kind: Kind,
        group: GroupId,
        payload: Bytes,
    ) -> impl Future<Output = io::Result<T>> + Send + use<T> {
        let reply = self.call(kind, group, payload);
        async move {
            match reply.await.map_err(io::Error::other)? {
                Reply::Done(answer) => decode(&answer),
                refusal => Err(io::Error::other(format!("{refusal:?}"))),
            }
        }
    }

    /// Sends a message that has no reply and may be lost.
    pub fn tell(&self, kind: Kind, group: GroupId, payload: Bytes) {
        let _ = self.enqueue(kind, group, payload, None);
    }

    fn enqueue(
        &self,
        kind: Kind,
        group: GroupId,
        payload: Bytes,
        caller: Option<oneshot::Sender<Result<Reply, Undelivered>>>,
    ) -> Result<u64, Undelivered> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(Undelivered::NotSent);
        }
        if state.waiting.len() >= IN_FLIGHT_MAX || state.outbox_bytes >= OUTBOX_BYTES_MAX {
            return Err(Undelivered::Full);
        }
        state.last_id += 1;
        let id = state.last_id;
        state.waiting.extend(caller.map(|caller| (id, caller)));
        self.push(&mut state, Frame { id, kind: kind.into(), group: group.0.into(), payload });
        Ok(id)
    }

    fn push(&self, state: &mut State, frame: Frame) {
        state.outbox_bytes += size_bytes(&frame);
        state.outbox.push_back(frame);
        if state.outbox.len() == 1 {
            self.queued.notify_one();
        }
    }

    pub(super) fn requests(self: &Arc<Self>) -> FrameStream {
        stream::unfold(self.clone(), |session| async {
            Some((session.next_message().await?, session))
        })
        .boxed()
    }

    async fn next_message(&self) -> Option<Frames> {
        loop {
            {
                let mut state = self.state.lock();
                if state.is_closed {
                    return None;
                }
                let (mut frames, mut bytes) = (Vec::new(), 0);
                while bytes < MESSAGE_BYTES
                    && let Some(frame) = state.outbox.pop_front()
                {
                    bytes += size_bytes(&frame);
                    frames.push(frame);
                }
                state.outbox_bytes -= bytes;
                if !frames.is_empty() {
                    return Some(Frames { frames });
                }
            }
            self.queued.notified().await;
            // Tasks that are ready to run get their requests into this message too.
            tokio::task::yield_now().await;
        }
    }

    pub(super) fn deliver(&self, replies: Frames) {
        let mut state = self.state.lock();
        for frame in replies.frames {
            if let Some(caller) = state.waiting.remove(&frame.id) {
                let _ = caller.send(Ok(Reply::from(frame)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_broken_stream_tells_sent_requests_from_unsent_ones() {
        let (session, open) = Session::new();
        let call = || session.call(Kind::Call, GroupId(1), Bytes::new());
        let sent = call();
        assert_eq!(session.next_message().await.unwrap().frames.len(), 1);
        let queued = call();
        drop(open);
        assert_eq!(sent.await.unwrap_err(), Undelivered::Unanswered);
        assert_eq!(queued.await.unwrap_err(), Undelivered::NotSent);
        assert_eq!(call().await.unwrap_err(), Undelivered::NotSent);
    }

    #[tokio::test]
    async fn requests_past_the_bound_are_refused_at_once() {
        let (session, _open) = Session::new();
        let call = || session.call(Kind::Call, GroupId(1), Bytes::new());
        let _in_flight: Vec<_> = (0..IN_FLIGHT_MAX).map(|_| call()).collect();
        assert_eq!(call().await.unwrap_err(), Undelivered::Full);
    }
}

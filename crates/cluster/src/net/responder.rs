//! The answering end of a stream.
//!
//! The requests' futures run inside the stream of replies. So there is no task or channel per
//! request, replies that are ready together leave together, and a broken stream drops them all.

use std::{collections::HashMap, panic::AssertUnwindSafe, task::Poll};

use bytes::Bytes;
use futures::{
    FutureExt, StreamExt,
    future::{AbortHandle, abortable},
    stream::{self, FuturesUnordered},
};
use hubbub_proto::{Frame, Frames, Kind};

use super::{
    FrameStream,
    session::{IN_FLIGHT_MAX, MESSAGE_BYTES, size_bytes},
};
use crate::{
    codec::{decode, encode},
    raft::Leader,
};

#[derive(Debug)]
pub enum Reply {
    Done(Bytes),
    /// Nothing was written. Names the leader, as far as the node knows.
    NotLeader(Option<Leader>),
    /// Nothing was written.
    Busy,
    /// Nothing was written.
    DiskFull,
    /// The request may have taken effect.
    Failed(String),
}

impl Reply {
    fn into_frame(self, id: u64) -> Frame {
        let (kind, payload) = match self {
            Self::Done(answer) => (Kind::Done, answer),
            Self::NotLeader(leader) => (Kind::NotLeader, encode(&leader)),
            Self::Busy => (Kind::Busy, Bytes::new()),
            Self::DiskFull => (Kind::DiskFull, Bytes::new()),
            Self::Failed(problem) => (Kind::Failed, problem.into()),
        };
        Frame { id, kind: kind.into(), group: 0, payload }
    }
}

impl From<Frame> for Reply {
    fn from(frame: Frame) -> Self {
        match frame.kind() {
            Kind::Done => Self::Done(frame.payload),
            Kind::NotLeader => Self::NotLeader(decode(&frame.payload).unwrap_or(None)),
            Kind::Busy => Self::Busy,
            Kind::DiskFull => Self::DiskFull,
            _ => Self::Failed(String::from_utf8_lossy(&frame.payload).into_owned()),
        }
    }
}

/// The replies to `requests`. `answer` returns `None` for a message that has no reply.
pub fn respond<Answer>(
    mut requests: FrameStream,
    mut answer: impl FnMut(Frame) -> Option<Answer> + Send + 'static,
) -> FrameStream
where
    Answer: Future<Output = Reply> + Send + 'static,
{
    let mut running = FuturesUnordered::new();
    let mut cancels = HashMap::<u64, AbortHandle>::new();
    let replies = stream::poll_fn(move |context| {
        let mut frames = Vec::new();
        while let Poll::Ready(message) = requests.poll_next_unpin(context) {
            let Some(message) = message else { return Poll::Ready(None) };
            for request in message.frames {
                let id = request.id;
                if request.kind() == Kind::Cancel {
                    cancels.remove(&id).inspect(|cancel| cancel.abort());
                } else if cancels.len() >= IN_FLIGHT_MAX {
                    frames.push(Reply::Busy.into_frame(id));
                } else if let Some(work) = answer(request) {
                    let (work, cancel) = abortable(AssertUnwindSafe(work).catch_unwind());
                    cancels.insert(id, cancel);
                    running.push(work.map(move |outcome| (id, outcome)));
                }
            }
        }
        let mut bytes = 0;
        while bytes < MESSAGE_BYTES
            && let Poll::Ready(Some((id, outcome))) = running.poll_next_unpin(context)
        {
            let Ok(outcome) = outcome else { continue };
            cancels.remove(&id);
            let frame = outcome
                .unwrap_or_else(|_| Reply::Failed("the handler panicked".into()))
                .into_frame(id);
            bytes += size_bytes(&frame);
            frames.push(frame);
        }
        if frames.is_empty() { Poll::Pending } else { Poll::Ready(Some(Frames { frames })) }
    });
    replies.boxed()
}

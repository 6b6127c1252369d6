//! Reads request bodies within a size, a time, and a budget of memory that all of them share.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::{Buf, Bytes};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use hubbub_model::{Error, Result};
use tokio::sync::{Semaphore, SemaphorePermit};

const BUDGET_BYTES: usize = 64 << 20;
/// A body this small takes nothing from the budget, so uploads cannot crowd out ordinary calls.
const FREE_BYTES: usize = 16 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct BodyReader {
    bytes_max: usize,
    timeout: Duration,
    budget: Semaphore,
}

/// A body's share of the budget. Keep it for as long as what was parsed from the body.
pub type Share<'a> = Option<SemaphorePermit<'a>>;

impl BodyReader {
    pub fn new(bytes_max: usize, timeout: Duration) -> Self {
        Self { bytes_max, timeout, budget: Semaphore::new(BUDGET_BYTES.max(bytes_max)) }
    }

    pub async fn read(&self, body: Body) -> Result<(Bytes, Share<'_>)> {
        let (mut bytes, share) =
            tokio::time::timeout(self.timeout, self.collect(body)).await.map_err(|_| {
                let timeout = self.timeout;
                Error::invalid_argument(format!("The body did not arrive within {timeout:?}."))
            })??;
        if bytes.starts_with(BYTE_ORDER_MARK) {
            bytes.advance(BYTE_ORDER_MARK.len());
        }
        Ok((bytes, share))
    }

    /// A body of any length, piece by piece. The time limit is for each piece.
    pub fn pieces(&self, body: Body) -> BoxStream<'static, Result<Bytes>> {
        let patience = self.timeout;
        let pieces = stream::try_unfold(body.into_data_stream(), move |mut rest| async move {
            match tokio::time::timeout(patience, rest.try_next()).await {
                Ok(Ok(piece)) => Ok(piece.map(|piece| (piece, rest))),
                _ => Err(Error::invalid_argument(
                    "The body was cut short, or stalled. Nothing was stored.",
                )),
            }
        });
        pieces.boxed()
    }

    async fn collect(&self, mut body: Body) -> Result<(Bytes, Share<'_>)> {
        self.check_size(usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX))?;
        let (mut collected, mut share) = (Vec::new(), None);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Error::invalid_argument("The body was cut short."))?;
            let Ok(piece) = frame.into_data() else { continue };
            self.check_size(collected.len() + piece.len())?;
            if collected.len() + piece.len() > FREE_BYTES {
                self.charge(&mut share, piece.len())?;
            }
            if collected.is_empty() && body.is_end_stream() {
                return Ok((piece, share));
            }
            collected.extend_from_slice(&piece);
        }
        Ok((collected.into(), share))
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes <= self.bytes_max {
            return Ok(());
        }
        let max = self.bytes_max;
        Err(Error::too_large(format!("The limit for a request is {max} bytes. Send less.")))
    }

    fn charge<'a>(&'a self, share: &mut Share<'a>, bytes: usize) -> Result<()> {
        let more = self.budget.try_acquire_many(u32::try_from(bytes).unwrap_or(u32::MAX));
        let more = more.map_err(|_| {
            Error::unavailable("The node is reading too many large requests. Retry in a moment.")
        })?;
        match share {
            Some(share) => share.merge(more),
            None => *share = Some(more),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use hubbub_model::Code;

    use super::*;

    /// A body that does not say how long it is.
    fn chunked(bytes: usize) -> Body {
        let pieces = std::iter::repeat_n(Bytes::from_static(&[b' '; 1024]), bytes / 1024);
        Body::from_stream(futures::stream::iter(pieces.map(Ok::<_, std::io::Error>)))
    }

    #[tokio::test]
    async fn large_bodies_share_a_budget_that_small_ones_do_not_need() {
        let reader = BodyReader::new(BUDGET_BYTES, Duration::MAX);
        let held = reader.read(vec![b' '; BUDGET_BYTES].into()).await.unwrap();
        assert_eq!(reader.read(chunked(2 * FREE_BYTES)).await.unwrap_err().code, Code::Unavailable);
        assert_eq!(reader.read(chunked(FREE_BYTES)).await.unwrap().0.len(), FREE_BYTES);
        drop(held);
        assert_eq!(reader.read(chunked(2 * FREE_BYTES)).await.unwrap().0.len(), 2 * FREE_BYTES);
        assert_eq!(reader.budget.available_permits(), BUDGET_BYTES);
    }
}

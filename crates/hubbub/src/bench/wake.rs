//! The time from the start of one agent's `send` to the return of another's waiting pull.

use std::time::{Duration, Instant};

use anyhow::ensure;
use hubbub_model::Limits;
use hubbub_model::ops::PullMessages;

use super::connection::Connection;
use super::latency::Latencies;
use super::load::random_message;

/// Lets the pull reach its node and park. One that is later than this only adds to the figure.
const PARKING: Duration = Duration::from_millis(5);
const WAIT_MS: u64 = 10_000;

pub async fn run(
    mut sender: Connection,
    mut receiver: Connection,
    body_bytes: usize,
    count: u16,
) -> anyhow::Result<Latencies> {
    let mut latencies = Latencies::new()?;
    let max_bytes = Some(Limits::DEFAULT.page_bytes_max);
    let mut pull = PullMessages { wait_ms: Some(WAIT_MS), max_bytes, ..PullMessages::default() };
    for _ in 0..count {
        let message = random_message(body_bytes);
        let receive = async { anyhow::Ok((receiver.call(&pull).await?, Instant::now())) };
        let send = async {
            tokio::time::sleep(PARKING).await;
            anyhow::Ok((Instant::now(), sender.call(&message).await?))
        };
        let ((page, returned), (began, sent)) = tokio::try_join!(receive, send)?;
        let rows = page.messages.iter().map(|row| (row.seq, &row.body));
        ensure!(
            rows.eq([(sent.seq, &message.body)]),
            "A pull did not return just row {}.",
            sent.seq
        );
        latencies.record(returned - began)?;
        pull.cursor = Some(page.next_cursor);
    }
    Ok(latencies)
}

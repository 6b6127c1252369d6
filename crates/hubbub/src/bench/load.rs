//! A closed loop: each agent sends its next row when the last is acknowledged.

use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::future::try_join_all;
use hubbub_model::ops::SendMessage;
use hubbub_model::{Code, Error};

use super::audit::Receipt;
use super::connection::Connection;
use super::latency::Latencies;

pub struct Tally {
    pub receipts: Vec<Receipt>,
    pub latencies: Latencies,
    pub unavailable: u64,
}

impl Tally {
    fn new() -> anyhow::Result<Self> {
        Ok(Self { receipts: Vec::new(), latencies: Latencies::new()?, unavailable: 0 })
    }
}

/// Also returns the time until the last reply.
pub async fn run(
    senders: Vec<Connection>,
    body_bytes: usize,
    duration: Duration,
) -> anyhow::Result<(Tally, Duration)> {
    let started = Instant::now();
    let start = |sender| tokio::spawn(send_until(sender, body_bytes, started + duration));
    let tasks = senders.into_iter().map(start).map(async |task| task.await?);
    let tallies = try_join_all(tasks).await?;
    let elapsed = started.elapsed();

    let mut total = Tally::new()?;
    for tally in tallies {
        total.receipts.extend(tally.receipts);
        total.latencies.add(tally.latencies)?;
        total.unavailable += tally.unavailable;
    }
    ensure!(!total.receipts.is_empty(), "No send was acknowledged. See `hubbub cluster status`.");
    Ok((total, elapsed))
}

async fn send_until(
    mut sender: Connection,
    body_bytes: usize,
    end: Instant,
) -> anyhow::Result<Tally> {
    let mut tally = Tally::new()?;
    while Instant::now() < end {
        let message = random_message(body_bytes);
        let began = Instant::now();
        match sender.call(&message).await {
            Ok(sent) => {
                tally.latencies.record(began.elapsed())?;
                tally.receipts.push(Receipt::new(sent.seq, &message.body));
            }
            Err(error) => match error.downcast_ref::<Error>().map(|refusal| refusal.code) {
                Some(Code::Unavailable) => tally.unavailable += 1,
                Some(Code::RateLimited) => {
                    return Err(error.context(
                        "The send rate limit refused the load. Start the nodes with --send-rate 0",
                    ));
                }
                _ => return Err(error),
            },
        }
    }
    Ok(tally)
}

/// Six random bits a byte, so that compression in the log cannot flatter the result.
pub fn random_message(body_bytes: usize) -> SendMessage {
    const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 .";
    let mut noise = vec![0u8; body_bytes];
    rand::fill(&mut noise[..]);
    let body = noise.iter().map(|byte| char::from(LETTERS[usize::from(byte % 64)])).collect();
    SendMessage { body, ..SendMessage::default() }
}

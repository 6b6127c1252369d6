//! Holding an `attend` call open, which keeps an agent online and its name taken.

use std::time::Duration;

use hubbub_model::{Code, Error, Result};
use tokio::time::{Instant, sleep_until};

const ATTEND_MS: u64 = 20_000;
/// Keeps a call that ends at once from spinning.
const RENEWAL_MIN: Duration = Duration::from_millis(500);

/// `attend` makes one call with a `wait_ms`, and tells whether the name was taken over.
pub async fn until_superseded<F: Future<Output = Result<bool>>>(
    attend: impl Fn(u64) -> F,
) -> Result<()> {
    loop {
        let began = Instant::now();
        if outlasting_outages(|| attend(ATTEND_MS)).await? {
            return Ok(());
        }
        sleep_until(began + RENEWAL_MIN).await;
    }
}

/// Repeats a call that is safe to repeat until the bus answers it.
pub async fn outlasting_outages<T, F: Future<Output = Result<T>>>(
    call: impl Fn() -> F,
) -> Result<T> {
    loop {
        let began = Instant::now();
        match call().await {
            Err(error) if is_outage(&error) => tracing::warn!("still trying: {error}"),
            answer => return answer,
        }
        sleep_until(began + RENEWAL_MIN).await;
    }
}

fn is_outage(error: &Error) -> bool {
    matches!(error.code, Code::Unavailable | Code::RateLimited | Code::OutcomeUnknown)
}

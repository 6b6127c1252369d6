//! The limit on each agent's sends: a steady rate, and a burst of one second's worth.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use hubbub_model::{AccountId, AgentId, Error, Result};

const BURST: Duration = Duration::from_secs(1);

/// An agent that has no record yet counts with its account's others like it.
pub type Sender = (AccountId, Option<AgentId>);

pub struct SendRates {
    per_second: u32,
    /// When each sender's sends so far will have been paid for.
    paid_until: HashMap<Sender, Instant>,
}

impl SendRates {
    /// A rate of zero is no limit.
    pub fn new(per_second: u32) -> Self {
        Self { per_second, paid_until: HashMap::new() }
    }

    pub fn admit(&mut self, sender: Sender, now: Instant) -> Result<()> {
        let Some(cost) = BURST.checked_div(self.per_second) else { return Ok(()) };
        let paid_until = self.paid_until.entry(sender).or_insert(now);
        let next = (*paid_until).max(now) + cost;
        let early = (next - now).saturating_sub(BURST);
        if early.is_zero() {
            *paid_until = next;
            return Ok(());
        }
        Err(Error::rate_limited(format!(
            "An agent may send {} messages a second (--send-rate). Nothing was sent. \
             Retry in {} ms.",
            self.per_second,
            early.as_micros().div_ceil(1000).max(1)
        )))
    }

    pub fn forget_idle(&mut self, now: Instant) {
        self.paid_until.retain(|_, until| *until > now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SENDER: Sender = (AccountId(1), None);

    #[test]
    fn a_flood_gets_one_burst_and_then_the_rate() {
        for rate in [1, 3, 200] {
            let (mut rates, start) = (SendRates::new(rate), Instant::now());
            let moments = (0..=30_000).map(|tick| start + Duration::from_micros(100 * tick));
            let admitted = moments.filter(|now| rates.admit(SENDER, *now).is_ok()).count();
            assert_eq!(admitted, 4 * rate as usize);
            assert!(rates.admit((AccountId(2), None), start).is_ok());
        }
    }

    #[test]
    fn a_refusal_says_when_a_retry_works() {
        let (mut rates, start) = (SendRates::new(1), Instant::now());
        rates.admit(SENDER, start).unwrap();
        let refusal = rates.admit(SENDER, start + Duration::from_millis(750)).unwrap_err();
        assert!(refusal.message.contains("Retry in 250 ms"), "{refusal}");
        assert!(rates.admit(SENDER, start + Duration::from_secs(1)).is_ok());
    }
}

//! Whether a call that failed on one node is tried again, and what its caller is told if not.

use std::time::{Duration, Instant};

use hubbub_model::{Code, Error};

/// How long a node may take beyond a call's wait. Its own retries end sooner than this.
pub(crate) const MARGIN: Duration = Duration::from_secs(6);
/// How long an outage may last: enough for a node to restart.
const PATIENCE: Duration = Duration::from_secs(10);
/// The same while no node has ever been reached, which more likely means that none runs.
const PATIENCE_AT_FIRST: Duration = Duration::from_millis(700);
const PAUSE_MIN: Duration = Duration::from_millis(25);
const PAUSE_MAX: Duration = Duration::from_millis(400);

/// How one attempt failed.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The call never got to a hubbub node.
    Unreached(String),
    /// The call left, and the connection broke before its answer.
    Cut(String),
    /// The call left, and the node has been silent for [`MARGIN`].
    Hung,
    Refused(Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Read,
    /// A write that its request id makes safe to repeat.
    Write,
    /// A write whose result cannot be given a second time.
    WriteOnce,
}

/// The failures of one call so far.
#[derive(Debug)]
pub(crate) struct Retries {
    effect: Effect,
    node_count: usize,
    /// When the present outage began, and how many attempts it has cost.
    outage: Option<(Instant, usize)>,
    /// Some attempt may have been written.
    in_doubt: bool,
    patience_max: Duration,
}

impl Retries {
    pub fn new(effect: Effect, node_count: usize) -> Self {
        Self { effect, node_count, outage: None, in_doubt: false, patience_max: PATIENCE }
    }

    pub fn impatient(self) -> Self {
        Self { patience_max: Duration::ZERO, ..self }
    }

    /// The pause before the next attempt, or the call's final error. The failed attempt ran from
    /// `began` to `now`, and `reached` tells whether this client has ever reached a node.
    pub fn after(
        &mut self,
        failure: Failure,
        (began, now): (Instant, Instant),
        reached: bool,
    ) -> Result<Duration, Error> {
        let hung = matches!(failure, Failure::Hung);
        let (why, unknown) = match failure {
            Failure::Unreached(why) => (why, false),
            Failure::Cut(why) => (why, true),
            Failure::Hung => ("The node stopped answering.".to_owned(), true),
            Failure::Refused(error) => match error.code {
                Code::Unavailable => (error.message, false),
                Code::OutcomeUnknown => (error.message, true),
                // These come before the check for a repeat, so they say nothing of the first try.
                Code::RateLimited if self.in_doubt => (error.message, false),
                Code::Unauthenticated | Code::PermissionDenied if self.in_doubt => {
                    return Err(self.give_up(&error.message));
                }
                _ => return Err(error),
            },
        };
        self.in_doubt |= unknown && self.effect != Effect::Read;
        if self.in_doubt && self.effect == Effect::WriteOnce {
            return Err(self.give_up(&why));
        }
        if !hung && now - began > MARGIN {
            // A node held the wait for a good while, so any earlier outage was over.
            self.outage = None;
        }
        let silent_since = if hung { now.checked_sub(MARGIN).unwrap_or(now) } else { now };
        let (since, attempts) = self.outage.get_or_insert((silent_since, 0));
        *attempts += 1;
        let (lasted, attempts) = (now - *since, *attempts);
        let patience = if reached { PATIENCE } else { PATIENCE_AT_FIRST };
        if attempts >= self.node_count && lasted >= patience.min(self.patience_max) {
            Err(self.give_up(&why))
        } else if attempts.is_multiple_of(self.node_count) {
            Ok(lasted.clamp(PAUSE_MIN, PAUSE_MAX))
        } else {
            Ok(Duration::ZERO)
        }
    }

    fn give_up(&self, why: &str) -> Error {
        match (self.in_doubt, self.effect) {
            (false, _) => Error::unavailable(why),
            (true, Effect::WriteOnce) => Error::outcome_unknown(format!(
                "The token may have been made. Look in `hubbub token list`, revoke it if it is \
                 there, and make another. The last failure: {why}"
            )),
            (true, _) => Error::outcome_unknown(format!(
                "This may have been written. Repeat it only with the same idempotency_key, or \
                 after checking. The last failure: {why}"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn down() -> Failure {
        Failure::Unreached("down".into())
    }

    fn cut() -> Failure {
        Failure::Cut("cut".into())
    }

    /// Meets `first`, then nodes that are down. Gives the final code and how long it took.
    fn run(effect: Effect, reached: bool, first: Vec<Failure>) -> (Code, Duration) {
        let start = Instant::now();
        let (mut retries, mut now) = (Retries::new(effect, 3), start);
        let mut failures = first.into_iter();
        loop {
            match retries.after(failures.next().unwrap_or_else(down), (now, now), reached) {
                Ok(pause) => now += pause,
                Err(error) => return (error.code, now - start),
            }
        }
    }

    #[test]
    fn patience_is_short_until_a_node_has_been_reached() {
        let (code, took) = run(Effect::Write, false, vec![]);
        assert!(code == Code::Unavailable && took < Duration::from_secs(2));
        let (code, took) = run(Effect::Write, true, vec![]);
        assert!(code == Code::Unavailable && (PATIENCE..=PATIENCE + PAUSE_MAX).contains(&took));
    }

    #[test]
    fn a_write_in_doubt_never_ends_as_not_written() {
        let doubts = [cut, || Failure::Hung, || Failure::Refused(Error::outcome_unknown(""))];
        for doubt in doubts {
            for code in [Code::Unavailable, Code::RateLimited, Code::Unauthenticated] {
                let refused = Failure::Refused(Error { code, message: String::new() });
                assert_eq!(
                    run(Effect::Write, true, vec![doubt(), refused]).0,
                    Code::OutcomeUnknown
                );
            }
            assert_eq!(run(Effect::Read, true, vec![doubt()]).0, Code::Unavailable);
        }
    }

    #[test]
    fn a_token_is_not_minted_twice() {
        let ended = run(Effect::WriteOnce, true, vec![down(), cut()]);
        assert_eq!(ended, (Code::OutcomeUnknown, Duration::ZERO));
    }

    #[test]
    fn a_refusal_is_final() {
        let refused = Failure::Refused(Error::rate_limited(""));
        assert_eq!(run(Effect::Write, true, vec![refused]), (Code::RateLimited, Duration::ZERO));
    }

    #[test]
    fn every_node_gets_a_try_however_long_the_others_hung() {
        let (mut retries, mut now) = (Retries::new(Effect::Read, 4), Instant::now());
        for last in [false, false, false, true] {
            let attempt = (now, now + MARGIN);
            assert_eq!(retries.after(Failure::Hung, attempt, true).is_err(), last);
            now += MARGIN;
        }
    }
}

//! The ids that make a write safe to retry.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Result, TokenId};

/// Carries a [`RequestId`].
pub const REQUEST_HEADER: &str = "hubbub-request";

/// Names one write, so that a retry of it is applied once.
///
/// `floor` tells the state machine which outcomes it may forget, so it keeps as many as the origin
/// has in flight, not one for every write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 3]", into = "[u64; 3]")]
pub struct RequestId {
    /// Drawn at random by whoever retries.
    pub origin: u64,
    pub number: u64,
    /// The origin has stopped retrying every number below this.
    pub floor: u64,
}

impl RequestId {
    /// A client's id as the cluster keeps it, so that no token can use up or read another's.
    pub fn of_token(self, token: TokenId) -> Self {
        let digest = Sha256::digest([token.0, self.origin].map(u64::to_le_bytes).as_flattened());
        let origin = digest.iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte));
        Self { origin, ..self }
    }
}

impl From<[u64; 3]> for RequestId {
    fn from([origin, number, floor]: [u64; 3]) -> Self {
        Self { origin, number, floor }
    }
}

impl From<RequestId> for [u64; 3] {
    fn from(id: RequestId) -> Self {
        [id.origin, id.number, id.floor]
    }
}

impl Display for RequestId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:x}.{:x}.{:x}", self.origin, self.number, self.floor)
    }
}

impl FromStr for RequestId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split('.').map(|hex| u64::from_str_radix(hex, 16));
        match (parts.next(), parts.next(), parts.next(), parts.next()) {
            (Some(Ok(origin)), Some(Ok(number)), Some(Ok(floor)), None) if floor <= number => {
                Ok(Self { origin, number, floor })
            }
            _ => Err(Error::invalid_argument(format!(
                "The {REQUEST_HEADER} header must be ORIGIN.NUMBER.FLOOR in hex, with \
                 FLOOR at most NUMBER."
            ))),
        }
    }
}

/// Hands out the request ids of one origin.
#[derive(Debug)]
pub struct RequestIds {
    origin: u64,
    next: u64,
    in_flight: BTreeSet<u64>,
}

impl RequestIds {
    pub fn new(origin: u64) -> Self {
        Self { origin, next: 0, in_flight: BTreeSet::new() }
    }

    pub fn begin(&mut self) -> RequestId {
        let number = self.next;
        self.next += 1;
        self.in_flight.insert(number);
        let floor = self.in_flight.first().copied().unwrap_or(number);
        RequestId { origin: self.origin, number, floor }
    }

    /// The write was answered or given up, and will not be sent again.
    pub fn end(&mut self, id: RequestId) {
        self.in_flight.remove(&id.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floor_stays_under_every_write_in_flight() {
        let mut ids = RequestIds::new(7);
        let (first, second) = (ids.begin(), ids.begin());
        ids.end(second);
        assert_eq!(ids.begin(), RequestId { origin: 7, number: 2, floor: 0 });
        ids.end(first);
        assert_eq!(ids.begin().to_string().parse(), Ok(RequestId::from([7, 3, 2])));
    }
}

//! What is known of a call besides its arguments: the way it came in, and the ids that make it
//! safe to retry.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use sha2::{Digest, Sha256};

use crate::{AgentRef, Error, Limits, Name, Result, TokenId, TraceContext};

/// Carries a [`RequestId`].
pub const REQUEST_HEADER: &str = "hubbub-request";
/// Carries the [`ProcessId`] of a stdio front end. Such a call never speaks as the human.
pub const PROCESS_HEADER: &str = "hubbub-process";
/// Carries the [`Seat`] of a stdio front end, for a tool that has no arguments for one.
pub const SEAT_HEADER: &str = "hubbub-seat";

#[derive(Debug, Clone, Default)]
pub struct Connection {
    /// True for REST and the command line, and never for MCP.
    pub may_be_human: bool,
    /// Defaults, which an argument overrides.
    pub project: Option<Name>,
    pub agent: Option<AgentRef>,
    pub process: Option<ProcessId>,
    /// Says who speaks, if nothing else does.
    pub seat: Option<Box<Seat>>,
    /// The scheme and host by which the caller reached this node, for the URLs that it is given.
    pub origin: Option<String>,
    /// Set by a client that retries a write by itself.
    pub request: Option<RequestId>,
    /// From the request's `traceparent` header.
    pub trace: Option<TraceContext>,
}

/// Where an agent works: a machine and a working tree.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Seat {
    pub host: Option<String>,
    pub path: Option<String>,
}

impl Seat {
    pub fn new(host: Option<&str>, path: Option<&str>) -> Self {
        let tree = |path: &str| match path.trim().trim_end_matches(['/', '\\']) {
            "" => "/".to_owned(),
            path => path.to_owned(),
        };
        Self { host: host.map(|host| host.trim().to_lowercase()), path: path.map(tree) }
    }

    /// The seat that a call gives.
    pub fn checked(host: Option<&str>, path: Option<&str>) -> Result<Self> {
        Limits::check_label("host", host)?;
        Limits::check_label("path", path)?;
        Ok(Self::new(host, path))
    }

    pub fn is_unknown(&self) -> bool {
        self.host.is_none() && self.path.is_none()
    }

    /// A part that either side left out proves nothing.
    pub fn differs_from(&self, other: &Self) -> bool {
        let differ = |a: &Option<String>, b: &Option<String>| a.is_some() && b.is_some() && a != b;
        differ(&self.host, &other.host) || differ(&self.path, &other.path)
    }
}

/// As a header has it.
impl Display for Seat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [("host", &self.host), ("path", &self.path)].into_iter();
        let parts = parts.filter_map(|(name, value)| Some((name, value.as_ref()?)));
        formatter.write_str(
            &form_urlencoded::Serializer::new(String::new()).extend_pairs(parts).finish(),
        )
    }
}

impl FromStr for Seat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let part = |name| form_urlencoded::parse(text.as_bytes()).find(|it| it.0 == name);
        let [host, path] = ["host", "path"].map(|name| part(name).map(|(_, value)| value));
        Self::checked(host.as_deref(), path.as_deref())
    }
}

/// One run of a stdio front end, or one conversation in it. Drawn at random.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ProcessId(pub u64);

impl Display for ProcessId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:x}", self.0)
    }
}

impl FromStr for ProcessId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        u64::from_str_radix(text, 16).map(Self).map_err(|_| {
            Error::invalid_argument(format!("The {PROCESS_HEADER} header must be a hex number."))
        })
    }
}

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
                "The {REQUEST_HEADER} header must be ORIGIN.NUMBER.FLOOR in hex, with FLOOR at most \
                 NUMBER."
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

    #[test]
    fn seats_differ_only_in_what_both_state() {
        let seat = Seat::new(Some("Laptop"), Some("/src/app/"));
        assert!(!seat.differs_from(&Seat::new(Some("laptop"), Some("/src/app"))));
        assert!(!seat.differs_from(&Seat::default()));
        let odd = Seat::new(Some("h"), Some("C:\\界 a&b=%"));
        assert_eq!(odd.to_string().parse(), Ok(odd));
        assert!(seat.differs_from(&Seat::new(None, Some("/src/other"))));
    }
}

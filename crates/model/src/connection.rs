//! What is known of a call besides its arguments: the way it came in.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{AgentRef, Error, Name, RequestId, Result, Seat, TraceContext};

/// Carries the [`ProcessId`] of a stdio front end. Such a call never speaks as the human.
pub const PROCESS_HEADER: &str = "hubbub-process";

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

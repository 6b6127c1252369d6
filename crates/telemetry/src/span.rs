//! A span as a call makes it: plain data, which as a rule takes nothing from the heap. Its name and
//! attributes are made later, on the exporter's thread.

use std::time::SystemTime;

use hubbub_model::{Code, TraceContext};
use smol_str::SmolStr;

use crate::About;

#[derive(Clone)]
pub(crate) struct Span {
    pub context: TraceContext,
    pub parent: Option<Parent>,
    pub kind: Kind,
    pub began: SystemTime,
    pub ended: SystemTime,
    pub about: About,
    pub failure: Option<Code>,
    pub links: Vec<Link>,
}

#[derive(Clone, Copy)]
pub(crate) struct Parent {
    pub span_id: [u8; 8],
    pub is_remote: bool,
}

#[derive(Clone)]
pub(crate) enum Kind {
    /// It has a request's id if it came over MCP.
    Call {
        tool: &'static str,
        request_id: Option<SmolStr>,
    },
    Forward {
        group: SmolStr,
    },
    Append,
    Commit,
    Receive {
        rows: usize,
    },
}

#[derive(Clone)]
pub(crate) struct Link {
    pub to: TraceContext,
    /// The row, if it leads to one.
    pub seq: Option<u64>,
}

impl Span {
    pub fn begin(context: TraceContext, parent: Option<Parent>, kind: Kind) -> Self {
        let (began, about) = (SystemTime::now(), About::default());
        Self { context, parent, kind, began, ended: began, about, failure: None, links: Vec::new() }
    }
}

//! A place in a distributed trace, written as W3C Trace Context's `traceparent`.

use std::fmt::{self, Display};
use std::str::FromStr;

use data_encoding::HEXLOWER;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Error, Result};

/// The name of the HTTP header, and of the key in MCP's `_meta`.
pub const TRACEPARENT: &str = "traceparent";

#[derive(Debug, Clone, Copy, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct TraceContext {
    pub trace_id: [u8; 16],
    pub span_id: [u8; 8],
    pub flags: u8,
}

impl TraceContext {
    pub const SAMPLED: u8 = 1;

    /// Whether the span was recorded, so that a backend may have it.
    pub fn is_sampled(&self) -> bool {
        self.flags & Self::SAMPLED != 0
    }

    /// The standard has a reader ignore one that is malformed.
    pub fn read(text: &str) -> Option<Self> {
        let mut parts = text.trim().split('-');
        let [version] = hex(parts.next()?)?;
        let (trace_id, span_id) = (hex(parts.next()?)?, hex(parts.next()?)?);
        let [flags] = hex(parts.next()?)?;
        // A later version may add parts.
        let is_known = version != 0xff && (version > 0 || parts.next().is_none());
        let is_named = trace_id != [0; 16] && span_id != [0; 8];
        (is_known && is_named).then_some(Self { trace_id, span_id, flags })
    }
}

fn hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (text.len() == 2 * N && HEXLOWER.decode_mut(text.as_bytes(), &mut bytes).is_ok())
        .then_some(bytes)
}

impl FromStr for TraceContext {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::read(text).ok_or_else(|| Error::invalid_argument("That is not a traceparent."))
    }
}

impl Display for TraceContext {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = *b"00-................................-................-..";
        HEXLOWER.encode_mut(&self.trace_id, &mut text[3..35]);
        HEXLOWER.encode_mut(&self.span_id, &mut text[36..52]);
        HEXLOWER.encode_mut(&[self.flags], &mut text[53..]);
        formatter.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const VALID: &str = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";

    #[test]
    fn only_what_the_standard_allows_is_read() {
        let later = format!("01{}-more", &VALID[2..]);
        assert_eq!(TraceContext::read(&later).unwrap().to_string(), VALID);
        for wrong in [
            format!("{VALID}-more"),
            format!("ff{}", &VALID[2..]),
            VALID.to_uppercase(),
            VALID.replace("0123456789abcdef", &"0".repeat(16)),
            VALID[..52].to_owned(),
        ] {
            assert_eq!(TraceContext::read(&wrong), None, "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_written_is_read_back(trace in 1u128.., span in 1u64.., flags: u8) {
            let (trace_id, span_id) = (trace.to_be_bytes(), span.to_be_bytes());
            let context = TraceContext { trace_id, span_id, flags };
            prop_assert_eq!(
                context.to_string(), format!("00-{trace:032x}-{span:016x}-{flags:02x}")
            );
            prop_assert_eq!(TraceContext::read(&context.to_string()), Some(context));
        }

        #[test]
        fn a_changed_character_is_refused_or_kept(place in 2usize..55, character: char) {
            let text = format!("{}{character}{}", &VALID[..place], &VALID[place + 1..]);
            prop_assert!(TraceContext::read(&text).is_none_or(|read| read.to_string() == text));
        }
    }
}

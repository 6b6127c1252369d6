//! Instants and ages, as hubbub writes them and as people type them.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::time::{Duration, SystemTime};

use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, Timestamp, civil};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::suggest::quoted;
use crate::{Error, Result};

/// Milliseconds since 1970: RFC 3339 in JSON, and a number in binary formats.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Moment(pub u64);

impl Moment {
    /// How long after `earlier` this is, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    pub fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(whole_ms(duration)))
    }

    pub fn before(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(whole_ms(duration)))
    }

    /// Reads RFC 3339, a date, a time with no zone (UTC), or an age before `now`.
    pub fn parse(text: &str, now: Self) -> Result<Self> {
        let typed = text.trim();
        let zoneless = || Offset::UTC.to_timestamp(typed.parse::<civil::DateTime>()?);
        let time_of_day = || {
            let today = Offset::UTC.to_datetime(now.timestamp()).date();
            Offset::UTC.to_timestamp(today.to_datetime(typed.parse::<civil::Time>()?))
        };
        if let Ok(instant) = typed.parse::<Timestamp>() {
            Ok(instant.into())
        } else if let Ok(instant) = zoneless() {
            Ok(instant.into())
        } else if let Ok(age) = parse_age(typed) {
            Ok(now.before(age))
        } else if let (true, Ok(instant)) = (typed.contains(':'), time_of_day()) {
            Ok(instant.into())
        } else {
            Err(Error::invalid_argument(format!(
                "{} is not an instant. Write 2027-01-31T08:00:00Z, 2027-01-31 (year, month, day), \
                 or an age such as 15m or 2d.",
                quoted(text)
            )))
        }
    }

    /// As [`parse`](Self::parse), for the end of a span: a date alone stands for its last instant.
    pub fn parse_end(text: &str, now: Self) -> Result<Self> {
        let is_date = !text.contains([':', 'T', 't']) && text.trim().parse::<civil::Date>().is_ok();
        let rest_of_day = Duration::from_hours(24) - Duration::from_millis(1);
        Self::parse(text, now).map(|start| if is_date { start.after(rest_of_day) } else { start })
    }

    fn timestamp(self) -> Timestamp {
        let ms = i64::try_from(self.0).unwrap_or(i64::MAX);
        Timestamp::from_millisecond(ms).unwrap_or(Timestamp::MAX)
    }
}

fn whole_ms(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// Reads a length of time such as `90s`, `15m`, `2 days` or `1h 30m ago`.
pub fn parse_age(text: &str) -> Result<Duration> {
    let length = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours());
    let age = text.trim().to_ascii_lowercase().parse::<Span>().and_then(length);
    age.map(|age| age.unsigned_abs()).map_err(|_| {
        Error::invalid_argument(format!(
            "{} is not a length of time. Write a number and a unit up to weeks: 90s, 15m, 12h, \
             30d.",
            quoted(text)
        ))
    })
}

impl From<Timestamp> for Moment {
    fn from(instant: Timestamp) -> Self {
        Self(u64::try_from(instant.as_millisecond()).unwrap_or(0))
    }
}

impl From<SystemTime> for Moment {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, whole_ms))
    }
}

impl Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.3}", self.timestamp())
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_u64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Timestamp::deserialize(deserializer).map(Self::from)
        } else {
            u64::deserialize(deserializer).map(Self)
        }
    }
}

impl JsonSchema for Moment {
    fn schema_name() -> Cow<'static, str> {
        "Moment".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        let now = "2027-01-10T12:00:00Z".parse::<Timestamp>().unwrap().into();
        Moment::parse(text, now).map(|moment| moment.to_string())
    }

    #[test]
    fn every_spelling_gives_its_instant() {
        for (typed, meant) in [
            ("2027-01-01T08:00:00.123Z", "2027-01-01T08:00:00.123Z"),
            ("2027-01-01t09:00:00+01:00", "2027-01-01T08:00:00.000Z"),
            (" 2027-01-01 08:00\r\n", "2027-01-01T08:00:00.000Z"),
            ("2027-01-01", "2027-01-01T00:00:00.000Z"),
            ("09:30", "2027-01-10T09:30:00.000Z"),
            ("15m", "2027-01-10T11:45:00.000Z"),
            ("2D", "2027-01-08T12:00:00.000Z"),
            ("1 hour ago", "2027-01-10T11:00:00.000Z"),
            ("1w", "2027-01-03T12:00:00.000Z"),
            ("1900-01-01", "1970-01-01T00:00:00.000Z"),
        ] {
            assert_eq!(read(typed).unwrap(), meant, "{typed}");
        }
    }

    #[test]
    fn a_span_that_ends_on_a_date_includes_that_day() {
        let end = |typed| Moment::parse_end(typed, Moment(0)).unwrap().to_string();
        assert_eq!(end(" 2027-01-01"), "2027-01-01T23:59:59.999Z");
        assert_eq!(end("2027-01-01 00:00"), "2027-01-01T00:00:00.000Z");
    }

    #[test]
    fn ambiguous_spellings_are_refused() {
        for typed in ["01/02/2027", "yesterday", "2027-13-01", "15", "1mo", ""] {
            assert!(read(typed).unwrap_err().message.contains("year, month, day"), "{typed}");
        }
    }
}

//! Where an agent works.

use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Error, Limits, Result};

/// Carries the [`Seat`] of a stdio front end, for a tool that has no arguments for one.
pub const SEAT_HEADER: &str = "hubbub-seat";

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

#[cfg(test)]
mod tests {
    use super::*;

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

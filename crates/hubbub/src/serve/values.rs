//! Readers of settings' values. Each refusal says what would be valid.

use std::fmt::Display;
use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use hubbub_model::{Error, Result, parse_age};

pub fn whole<T: FromStr + PartialOrd + Display + Clone>(
    valid: RangeInclusive<T>,
) -> impl Fn(&str) -> Result<T, String> + Clone {
    move |text| {
        let number = text.trim().parse().ok().filter(|number| valid.contains(number));
        number.ok_or_else(|| {
            format!("write a whole number from {} to {}", valid.start(), valid.end())
        })
    }
}

pub fn positive() -> impl Fn(&str) -> Result<usize, String> + Clone {
    whole(1..=u32::MAX as usize)
}

pub fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("write true or false"),
    }
}

pub fn timeout(text: &str) -> Result<Duration> {
    let too_short = || Error::invalid_argument("It must be at least 1s.");
    Some(parse_age(text)?).filter(|age| age.as_secs() > 0).ok_or_else(too_short)
}

pub fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.trim().to_socket_addrs().map(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok().flatten().ok_or_else(|| {
        "write HOST:PORT, with 127.0.0.1 for this machine alone or 0.0.0.0 for the network".into()
    })
}

//! Keeps web pages out. A page on another site shows in `Origin`, and one that has pointed its own
//! DNS name at this node shows in `Host`.

use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::request::Parts;
use hubbub_model::suggest::quoted;
use hubbub_model::{Error, Result};

pub struct Hosts(Vec<String>);

impl Hosts {
    /// A scheme, a port or a path around a name is dropped.
    pub fn new(allowed: &[String]) -> Self {
        Self(allowed.iter().map(|typed| host_of(typed).to_owned()).collect())
    }

    pub fn check(&self, request: &Parts) -> Result<()> {
        let header = |name| request.headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let host = header(HOST).or(request.uri.host()).unwrap_or_default();
        self.check_names(host_of(host), header(ORIGIN).map(host_of))
    }

    fn check_names(&self, host: &str, origin: Option<&str>) -> Result<()> {
        let refuse = |header, name| {
            Err(Error::permission_denied(format!(
                "This node does not answer to the {header} {}. If that name is yours, start the \
                 node with it in --allowed-hosts.",
                quoted(name)
            )))
        };
        // No DNS answer can make a browser send an address as the host of another site's page.
        if !(host.parse::<IpAddr>().is_ok() || self.knows(host) || self.knows("*")) {
            return refuse("Host", host);
        }
        match origin {
            Some(origin) if !origin.eq_ignore_ascii_case(host) && !self.knows(origin) => {
                refuse("Origin", origin)
            }
            _ => Ok(()),
        }
    }

    fn knows(&self, name: &str) -> bool {
        let wildcard = || name.split_once('.').map(|(_, domain)| format!("*.{domain}"));
        let is_listed = |name: &str| self.0.iter().any(|it| it.eq_ignore_ascii_case(name));
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
            || is_listed(name)
            || wildcard().is_some_and(|it| is_listed(&it))
    }
}

fn host_of(url: &str) -> &str {
    let authority = url.split_once("://").map_or(url, |(_, rest)| rest);
    let host = match authority.strip_prefix('[') {
        Some(address) => address.split(']').next(),
        None => authority.split([':', '/']).next(),
    };
    host.unwrap_or_default().trim_end_matches('.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_names_pass() {
        for (allowed, host, origin, passes) in [
            ("", "LocalHost:7801", None, true),
            ("", "[::1]:7801", Some("http://localhost:3000"), true),
            ("", "192.0.2.1:7801", Some("http://192.0.2.1:7801"), true),
            ("", "192.0.2.1:7801", Some("http://192.0.2.2"), false),
            ("", "localhost", Some("null"), false),
            ("", "localhost", Some("http://localhost.example"), false),
            ("", "127.0.0.1.example", None, false),
            ("", "", None, false),
            ("https://Bus.example:443/mcp", "bus.example.:7801", None, true),
            ("bus.example", "192.0.2.1", Some("https://bus.example"), true),
            ("bus.example", "a.bus.example", None, false),
            ("*.example", "Bus.example", None, true),
            ("*.example", "a.bus.example", None, false),
            ("*", "any.example", Some("https://any.example"), true),
            ("*", "any.example", Some("https://other.example"), false),
        ] {
            let allowed: Vec<_> = allowed.split_whitespace().map(str::to_owned).collect();
            let checked = Hosts::new(&allowed).check_names(host_of(host), origin.map(host_of));
            assert_eq!(checked.is_ok(), passes, "{allowed:?} {host} {origin:?}");
        }
    }
}

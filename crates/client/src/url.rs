//! Nodes' addresses, read as people type and paste them.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use hubbub_model::{Error, Result};
use reqwest::Url;

/// Where a node listens unless it is told otherwise.
pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7801);

/// The base URL of one node, in one spelling, so that two of them can be compared.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeUrl {
    base: String,
    loopback: bool,
}

impl NodeUrl {
    pub fn is_loopback(&self) -> bool {
        self.loopback
    }

    pub(crate) fn is_https(&self) -> bool {
        self.base.starts_with("https:")
    }
}

/// The way to a listener from its own machine.
impl From<SocketAddr> for NodeUrl {
    fn from(mut address: SocketAddr) -> Self {
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        Self { base: format!("http://{address}"), loopback: address.ip().is_loopback() }
    }
}

impl FromStr for NodeUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The text is not repeated: what is wrong with it may be that it holds a secret.
        let refuse = |why: &dyn Display| {
            Error::invalid_argument(format!(
                "That is not a node's URL: {why}. Write it like http://{DEFAULT_ADDRESS}."
            ))
        };
        let text = text.trim();
        let has_scheme = text.contains("://");
        let typed = if has_scheme { text.to_owned() } else { format!("http://{text}") };
        let mut url = Url::parse(&typed).map_err(|error| refuse(&error))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(refuse(&"the scheme must be http or https"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(refuse(&"it holds a user or a password, and hubbub takes a token"));
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(refuse(&"it has a ? or # part (use HUBBUB_PROJECT and HUBBUB_AGENT)"));
        }
        let authority = text.split('/').next().unwrap_or_default();
        if !has_scheme && url.port().is_none() && !authority.ends_with(":80") {
            url.set_port(Some(DEFAULT_ADDRESS.port())).map_err(|()| refuse(&"it has no host"))?;
        }
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let path = url.path().trim_end_matches('/');
        let prefix = path.strip_suffix("/mcp").unwrap_or(path);
        Ok(Self { base: format!("{}{prefix}", url.origin().ascii_serialization()), loopback })
    }
}

impl Display for NodeUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.base)
    }
}

/// One or more nodes of a cluster, written with commas between them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeUrls(Vec<NodeUrl>);

impl NodeUrls {
    pub fn iter(&self) -> std::slice::Iter<'_, NodeUrl> {
        self.0.iter()
    }

    pub fn first(&self) -> &NodeUrl {
        &self.0[0]
    }

    pub fn are_among(&self, others: &Self) -> bool {
        self.iter().all(|url| others.0.contains(url))
    }

    /// The way to a listener with TLS from its own machine.
    pub fn secure(address: SocketAddr) -> Self {
        let NodeUrl { base, loopback } = address.into();
        Self(vec![NodeUrl { base: base.replacen("http", "https", 1), loopback }])
    }
}

impl Default for NodeUrls {
    fn default() -> Self {
        DEFAULT_ADDRESS.into()
    }
}

impl From<SocketAddr> for NodeUrls {
    fn from(address: SocketAddr) -> Self {
        Self(vec![address.into()])
    }
}

impl FromStr for NodeUrls {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split(',').flat_map(str::split_whitespace);
        let urls = parts.map(str::parse).collect::<Result<Vec<_>>>()?;
        if urls.is_empty() {
            return Err(Error::invalid_argument(format!(
                "No node is named. Write a URL like http://{DEFAULT_ADDRESS}."
            )));
        }
        Ok(Self(urls))
    }
}

impl Display for NodeUrls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let urls: Vec<&str> = self.iter().map(|url| url.base.as_str()).collect();
        formatter.write_str(&urls.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> NodeUrl {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_node_are_equal() {
        for text in ["127.0.0.1", " 127.0.0.1:7801/ ", "HTTP://127.0.0.1:7801/mcp/"] {
            assert_eq!(url(text), DEFAULT_ADDRESS.into(), "{text}");
        }
        assert_eq!(url("https://Bus.example/team/mcp").to_string(), "https://bus.example/team");
        assert_eq!(url("bus.example:80"), url("http://bus.example"));
        assert_eq!(url("http://mcp").to_string(), "http://mcp");
    }

    #[test]
    fn only_loopback_is_loopback() {
        assert!(["localhost", "[::1]:9", "127.0.0.2"].iter().all(|text| url(text).is_loopback()));
        let others = ["localhost.example", "127.0.0.1.example", "192.0.2.1"];
        assert!(!others.iter().any(|text| url(text).is_loopback()));
    }

    #[test]
    fn a_refusal_does_not_repeat_a_password() {
        for text in ["http://kim:hunter2@bus.example", "ftp://hunter2", "a/mcp?t=hunter2", " , "] {
            let error = text.parse::<NodeUrls>().unwrap_err();
            assert!(!error.message.contains("hunter2"), "{error}");
        }
    }
}

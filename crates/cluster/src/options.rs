//! What the operator chooses, and the checks on it.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use crate::StartError;

/// The port between nodes, unless another is given.
pub const DEFAULT_PORT: u16 = 7802;
const SECRET_CHARS_MIN: usize = 16;
/// As in DNS.
const NAME_BYTES_MAX: usize = 253;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// By default the host name, plus the cluster port if that is not [`DEFAULT_PORT`].
    pub node_name: Option<String>,
    /// Replicas are spread across zones.
    pub zone: Option<String>,
    /// Without it, or without seeds, the node is a cluster of one and opens no port.
    pub peering: Option<Peering>,
    /// How long a node is gone before its replicas are rebuilt elsewhere. By default 10 minutes.
    pub replace_after: Option<Duration>,
    /// How many log entries lie between two snapshots at most. By default 50,000.
    pub snapshot_after_entries: Option<u64>,
    /// The newest rules that the machines can apply. See [`Cluster::rules`](crate::Cluster::rules).
    pub rules: u32,
}

#[derive(Clone)]
pub struct Peering {
    pub listen: SocketAddr,
    /// Where others reach this node. By default `listen` if that is specific, else the local
    /// address that routes to a seed.
    pub advertise: Option<String>,
    /// Other nodes, as `host` or `host:port`. They may include this one.
    pub seeds: Vec<String>,
    /// How many empty nodes found a new cluster. Without it the node only joins.
    pub bootstrap_size: Option<usize>,
    pub secret: String,
}

impl fmt::Debug for Peering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Peering")
            .field("listen", &self.listen)
            .field("advertise", &self.advertise)
            .field("seeds", &self.seeds)
            .field("bootstrap_size", &self.bootstrap_size)
            .finish_non_exhaustive()
    }
}

impl Options {
    /// Cleans up what was typed, and refuses what cannot work.
    pub(crate) fn checked(self) -> Result<Self, StartError> {
        let peering =
            self.peering.map(Peering::checked).transpose().map_err(StartError::Options)?;
        Ok(Self {
            node_name: label("--node-name (HUBBUB_NODE_NAME)", self.node_name)?,
            zone: label("--zone (HUBBUB_ZONE)", self.zone)?,
            peering: peering.flatten(),
            ..self
        })
    }

    /// The name that a node with these options takes.
    pub fn name(&self) -> String {
        trimmed(self.node_name.clone()).unwrap_or_else(|| {
            let host = gethostname::gethostname().to_string_lossy().into_owned();
            match self.peering.as_ref().map(|peering| peering.listen.port()) {
                Some(port) if port != DEFAULT_PORT => format!("{host}-{port}"),
                _ => host,
            }
        })
    }
}

impl Peering {
    fn checked(self) -> Result<Option<Self>, String> {
        let seeds = self.seeds.into_iter().filter_map(|seed| trimmed(Some(seed)));
        let seeds = seeds
            .map(|seed| with_port("--seeds", &seed, DEFAULT_PORT))
            .collect::<Result<Vec<_>, _>>()?;
        match self.bootstrap_size {
            Some(0) => return Err("--bootstrap-size must be at least 1".into()),
            Some(_) if seeds.is_empty() => {
                return Err("--bootstrap-size needs --seeds, the addresses of the nodes that \
                            found the cluster"
                    .into());
            }
            None if seeds.is_empty() => return Ok(None),
            _ => {}
        }
        let secret =
            self.secret.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned();
        if secret.is_empty() {
            return Err("--seeds needs HUBBUB_CLUSTER_SECRET, the same on every node".into());
        }
        if secret.chars().count() < SECRET_CHARS_MIN && !self.listen.ip().is_loopback() {
            return Err(format!(
                "HUBBUB_CLUSTER_SECRET must have at least {SECRET_CHARS_MIN} characters when \
                 --cluster-listen is not a loopback address; `openssl rand -hex 32` makes \
                 a good one"
            ));
        }
        let advertise =
            trimmed(self.advertise).map(|host| with_port("--advertise", &host, self.listen.port()));
        Ok(Some(Self { seeds, secret, advertise: advertise.transpose()?, ..self }))
    }
}

fn trimmed(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn label(option: &str, text: Option<String>) -> Result<Option<String>, StartError> {
    match trimmed(text) {
        Some(text) if !is_host_name(&text) => Err(StartError::Options(format!(
            "{option} has {text:?}; write up to {NAME_BYTES_MAX} ASCII letters, digits, -, . or _"
        ))),
        text => Ok(text),
    }
}

fn is_host_name(text: &str) -> bool {
    (1..=NAME_BYTES_MAX).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

fn with_port(option: &str, address: &str, default_port: u16) -> Result<String, String> {
    if let Ok(address) = address.parse::<SocketAddr>() {
        return Ok(address.to_string());
    }
    if let Ok(ip) = address.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Ok(SocketAddr::new(ip, default_port).to_string());
    }
    let (host, port) = address
        .split_once(':')
        .map_or((address, Ok(default_port)), |(host, port)| (host, port.parse()));
    match port {
        Ok(port) if is_host_name(host) => Ok(format!("{}:{port}", host.to_ascii_lowercase())),
        _ => Err(format!(
            "{option} has {address:?}; write a host or host:port, such as node1:{DEFAULT_PORT}"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peering(listen: &str, seeds: &[&str], secret: &str) -> Peering {
        let seeds = seeds.iter().map(|seed| seed.to_string()).collect();
        Peering {
            listen: listen.parse().unwrap(),
            advertise: None,
            seeds,
            bootstrap_size: None,
            secret: secret.into(),
        }
    }

    #[test]
    fn seeds_are_cleaned_and_get_the_default_port() {
        let given =
            peering("127.0.0.1:1", &[" Node1 ", "", "b:9", "::1", "[::1]:9", "127.0.0.1"], "s\r\n");
        let clean = given.checked().unwrap().unwrap();
        assert_eq!(clean.seeds, ["node1:7802", "b:9", "[::1]:7802", "[::1]:9", "127.0.0.1:7802"]);
        assert_eq!(clean.secret, "s");
    }

    #[test]
    fn what_cannot_work_is_refused_by_name() {
        let refusal = |peering: Peering| peering.checked().unwrap_err();
        assert!(refusal(peering("127.0.0.1:1", &["http://a:1"], "s")).contains("--seeds"));
        assert!(refusal(peering("127.0.0.1:1", &["a"], "\n")).contains("HUBBUB_CLUSTER_SECRET"));
        assert!(refusal(peering("0.0.0.0:1", &["a"], "short")).contains("16 characters"));
        assert!(
            refusal(Peering { bootstrap_size: Some(3), ..peering("127.0.0.1:1", &[], "s") })
                .contains("--seeds")
        );
    }

    #[test]
    fn debug_hides_the_secret() {
        assert!(!format!("{:?}", peering("127.0.0.1:1", &["a"], "hush-hush")).contains("hush"));
    }
}

//! A node's settings. Each is an option and a variable, except secrets: an option would show in
//! the list of processes.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use hubbub_bus::{ClusterOptions, Options, Peering, Telemetry};
use hubbub_client::{DEFAULT_ADDRESS, Token, local};
use hubbub_model::file::Cap;
use hubbub_model::{Error, Limits, Result, parse_age};
use hubbub_server::HttpOptions;
use hubbub_telemetry::Export;

use super::values::{address, positive, switch, timeout, whole};
use crate::logging;

pub const CLUSTER_SECRET: &str = "HUBBUB_CLUSTER_SECRET";
pub const ADMIN_TOKEN: &str = "HUBBUB_ADMIN_TOKEN";
/// The shortest secret that may guard a port beyond loopback.
const TOKEN_CHARACTERS_MIN: usize = 16;

#[derive(clap::Args)]
#[command(after_help = "\
Secrets, from the environment only:
  HUBBUB_ADMIN_TOKEN      The admin's token at the first start. Without it, one is minted into
                          admin.token in the data folder.
  HUBBUB_CLUSTER_SECRET   The same on every node of a cluster. Needed with --seeds.

Spans and metrics go to the collector in OTEL_EXPORTER_OTLP_ENDPOINT, if that is set. The other
standard OTEL_* variables apply.

Examples:
  hubbub serve
  hubbub serve --listen 0.0.0.0:7801 --allowed-hosts bus.example \\
      --tls-cert bus.crt --tls-key bus.key
  hubbub serve --advertise a.example:7802 --bootstrap-size 3 \\
      --seeds a.example:7802,b.example:7802,c.example:7802")]
pub struct Settings {
    /// Where the node keeps its data [default: hubbub in your data folder]
    #[arg(long, env = "HUBBUB_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
    /// The address for MCP and REST. Port 0 takes a free one
    #[arg(long, env = "HUBBUB_LISTEN", value_name = "HOST:PORT", value_parser = address,
        default_value_t = DEFAULT_ADDRESS)]
    pub listen: SocketAddr,
    /// Also speak MCP on stdin and stdout, and stop when stdin ends
    #[arg(long, env = "HUBBUB_STDIO", value_parser = switch)]
    pub stdio: bool,
    /// The names by which clients reach this node, besides localhost and IP addresses, or *
    #[arg(long, env = "HUBBUB_ALLOWED_HOSTS", value_name = "HOST,..", value_delimiter = ',')]
    allowed_hosts: Vec<String>,
    /// A log level, and exceptions such as openraft=info [default: info]
    #[arg(long, env = "HUBBUB_LOG", value_name = "FILTER")]
    pub log: Option<String>,
    /// How log lines are written
    #[arg(
        long,
        env = "HUBBUB_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub log_format: logging::Format,
    /// Also serve /metrics at this address, alone and with no token
    #[arg(long, env = "HUBBUB_METRICS_LISTEN", value_name = "HOST:PORT", value_parser = address)]
    pub metrics_listen: Option<SocketAddr>,
    /// Index rows only when someone searches. That saves work, and a first search waits
    #[arg(long, env = "HUBBUB_INDEX_ON_DEMAND", value_parser = switch)]
    index_on_demand: bool,
    /// When told to stop, serve on for up to this long until the rest of the cluster is healthy
    #[arg(long, env = "HUBBUB_STOP_WAIT", value_name = "AGE", value_parser = parse_age,
        default_value = "0s")]
    pub stop_wait: Duration,
    #[arg(skip)]
    telemetry: Telemetry,
    #[command(flatten, next_help_heading = "TLS")]
    tls: super::tls::TlsSettings,
    #[command(flatten, next_help_heading = "Memory")]
    model: super::model::ModelSettings,
    #[command(flatten, next_help_heading = "Cluster")]
    cluster: ClusterSettings,
    #[command(flatten, next_help_heading = "Limits")]
    limits: LimitSettings,
}

#[derive(clap::Args)]
struct ClusterSettings {
    /// Cluster addresses of other nodes. Without any, the node is alone and opens no cluster port
    #[arg(long, env = "HUBBUB_SEEDS", value_name = "HOST:PORT,..", value_delimiter = ',')]
    seeds: Vec<String>,
    /// Found a cluster once this many empty nodes have met. Without it, the node only joins
    #[arg(long, env = "HUBBUB_BOOTSTRAP_SIZE", value_name = "N", value_parser = positive())]
    bootstrap_size: Option<usize>,
    /// This node's name, unique in its cluster
    #[arg(long, env = "HUBBUB_NODE_NAME", value_name = "NAME")]
    node_name: Option<String>,
    /// The address for other nodes
    #[arg(long, env = "HUBBUB_CLUSTER_LISTEN", value_name = "HOST:PORT", value_parser = address,
        default_value = "0.0.0.0:7802")]
    cluster_listen: SocketAddr,
    /// Where other nodes reach that address
    #[arg(long, env = "HUBBUB_ADVERTISE", value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// This node's failure domain, such as a rack or an availability zone
    #[arg(long, env = "HUBBUB_ZONE", value_name = "NAME")]
    zone: Option<String>,
    /// How long a node is gone before its replicas are rebuilt elsewhere [default: 10m]
    #[arg(long, env = "HUBBUB_REPLACE_AFTER", value_name = "AGE", value_parser = parse_age)]
    replace_after: Option<Duration>,
    /// The log entries of a group between snapshots [default: 50000]
    #[arg(long, env = "HUBBUB_SNAPSHOT_AFTER_ENTRIES", value_name = "N",
        value_parser = whole(1..=u64::MAX))]
    snapshot_after_entries: Option<u64>,
}

#[derive(clap::Args)]
struct LimitSettings {
    /// Sends per agent per second, or 0 for no limit
    #[arg(long, env = "HUBBUB_SEND_RATE", value_name = "N", value_parser = whole(0..=u32::MAX),
        default_value_t = Limits::DEFAULT.send_rate)]
    send_rate: u32,
    /// The largest body of a row
    #[arg(long, env = "HUBBUB_BODY_BYTES_MAX", value_name = "BYTES", value_parser = positive(),
        default_value_t = Limits::DEFAULT.body_bytes_max)]
    body_bytes_max: usize,
    /// The largest text of a memory
    #[arg(long, env = "HUBBUB_MEMORY_BYTES_MAX", value_name = "BYTES", value_parser = positive(),
          default_value_t = Limits::DEFAULT.memory_bytes_max)]
    memory_bytes_max: usize,
    /// The largest HTTP request
    #[arg(long, env = "HUBBUB_REQUEST_BYTES_MAX", value_name = "BYTES", value_parser = positive(),
        default_value_t = Limits::DEFAULT.request_bytes_max)]
    request_bytes_max: usize,
    /// The largest file in a call of file_upload
    #[arg(long, env = "HUBBUB_INLINE_FILE_BYTES_MAX", value_name = "BYTES",
        value_parser = positive(), default_value_t = Limits::DEFAULT.inline_file_bytes_max)]
    inline_file_bytes_max: usize,
    /// The largest file
    #[arg(long, env = "HUBBUB_FILE_BYTES_MAX", value_name = "BYTES",
        value_parser = whole(0..=usize::MAX), default_value_t = Limits::DEFAULT.file_bytes_max)]
    file_bytes_max: usize,
    /// Lower limits for some media types, such as image/*=10000000,video/*=0
    #[arg(long, env = "HUBBUB_FILE_CAPS", value_name = "TYPE=BYTES,..", value_delimiter = ',')]
    file_caps: Vec<Cap>,
    /// How long an upload may take from its beginning to its commit [default: 1h]
    #[arg(long, env = "HUBBUB_UPLOAD_TIMEOUT", value_name = "AGE", value_parser = timeout)]
    upload_timeout: Option<Duration>,
    /// How long a task's holder may make no call before the task opens again [default: 30m]
    #[arg(long, env = "HUBBUB_CLAIM_TIMEOUT", value_name = "AGE", value_parser = timeout)]
    claim_timeout: Option<Duration>,
    /// The rows of a page when a call gives no `limit`
    #[arg(long, env = "HUBBUB_PAGE_ROWS_DEFAULT", value_name = "N", value_parser = positive(),
        default_value_t = Limits::DEFAULT.page_rows_default)]
    page_rows_default: usize,
    /// The largest `limit`
    #[arg(long, env = "HUBBUB_PAGE_ROWS_MAX", value_name = "N", value_parser = positive(),
        default_value_t = Limits::DEFAULT.page_rows_max)]
    page_rows_max: usize,
    /// The size of a page when a call gives no `max_bytes`
    #[arg(long, env = "HUBBUB_PAGE_BYTES_DEFAULT", value_name = "BYTES", value_parser = positive(),
        default_value_t = Limits::DEFAULT.page_bytes_default)]
    page_bytes_default: usize,
    /// The largest `max_bytes`
    #[arg(long, env = "HUBBUB_PAGE_BYTES_MAX", value_name = "BYTES", value_parser = positive(),
        default_value_t = Limits::DEFAULT.page_bytes_max)]
    page_bytes_max: usize,
    /// The longest `wait_ms`. A longer one is lowered to this
    #[arg(long, env = "HUBBUB_WAIT_MS_MAX", value_name = "MS",
        value_parser = whole(1..=3_600_000_u64),
        default_value_t = Limits::DEFAULT.wait_ms_max)]
    wait_ms_max: u64,
    /// The most HTTP connections at once
    #[arg(long, env = "HUBBUB_CONNECTIONS_MAX", value_name = "N", value_parser = positive(),
        default_value_t = HttpOptions::default().connections_max)]
    connections_max: usize,
    /// How long a connection may take over its next request's headers, and then over the body
    #[arg(long, env = "HUBBUB_READ_TIMEOUT_MS", value_name = "MS", value_parser = positive(),
        default_value_t = HttpOptions::default().read_timeout.as_millis() as usize)]
    read_timeout_ms: usize,
}

/// The items of a list that was typed with spaces or a last comma.
fn trimmed(items: &[String]) -> Vec<String> {
    items.iter().flat_map(|item| item.split_whitespace()).map(str::to_owned).collect()
}

fn check_strength(variable: &str, secret: &str, guards: SocketAddr) -> Result<()> {
    if guards.ip().is_loopback() || secret.len() >= TOKEN_CHARACTERS_MIN {
        return Ok(());
    }
    Err(Error::invalid_argument(format!(
        "{variable} is too short to guard {guards}, which the network reaches. Use at least \
         {TOKEN_CHARACTERS_MIN} characters, as from `openssl rand -hex 32`."
    )))
}

/// The folder that `--data-dir` names, or the default one.
pub fn data_dir(chosen: Option<&PathBuf>) -> Result<PathBuf> {
    chosen.cloned().map_or_else(local::data_dir, Ok)
}

impl Settings {
    /// Begins to export what the node will record. It blocks, so it comes before the runtime.
    pub fn start_export(&mut self) -> Result<Export> {
        let export = Export::from_environment(&self.cluster.options()?.name())?;
        self.telemetry = export.telemetry();
        Ok(export)
    }

    pub async fn http_options(&self) -> Result<HttpOptions> {
        Ok(HttpOptions {
            tls: self.tls.load(self.listen).await?,
            allowed_hosts: trimmed(&self.allowed_hosts),
            connections_max: self.limits.connections_max,
            read_timeout: Duration::from_millis(self.limits.read_timeout_ms as u64),
        })
    }

    pub fn bus_options(&self) -> Result<Options> {
        let admin_token = local::variable::<Token>(ADMIN_TOKEN)?;
        let admin_token = admin_token.map(|token| token.reveal().to_owned());
        // The cluster secret guards this port too, since it can reset the admin token.
        for variable in [ADMIN_TOKEN, CLUSTER_SECRET] {
            if let Some(secret) = local::variable::<String>(variable)? {
                check_strength(variable, &secret, self.listen)?;
            }
        }
        let mut options = Options::new(data_dir(self.data_dir.as_ref())?);
        options.admin_token = admin_token;
        options.cluster = self.cluster.options()?;
        options.limits = self.limits.limits();
        options.file_caps = self.limits.file_caps.clone();
        options.model = self.model.options();
        options.index_on_demand = self.index_on_demand;
        options.telemetry = self.telemetry.clone();
        Ok(options)
    }
}

impl ClusterSettings {
    /// The cluster checks these. It opens no port when there are no seeds.
    fn options(&self) -> Result<ClusterOptions> {
        let peering = Peering {
            listen: self.cluster_listen,
            advertise: self.advertise.clone(),
            seeds: trimmed(&self.seeds),
            bootstrap_size: self.bootstrap_size,
            secret: local::variable(CLUSTER_SECRET)?.unwrap_or_default(),
        };
        let (node_name, zone) = (self.node_name.clone(), self.zone.clone());
        Ok(ClusterOptions {
            node_name,
            zone,
            peering: Some(peering),
            replace_after: self.replace_after,
            snapshot_after_entries: self.snapshot_after_entries,
            ..ClusterOptions::default()
        })
    }
}

impl LimitSettings {
    fn limits(&self) -> Limits {
        Limits {
            body_bytes_max: self.body_bytes_max,
            memory_bytes_max: self.memory_bytes_max,
            request_bytes_max: self.request_bytes_max,
            inline_file_bytes_max: self.inline_file_bytes_max,
            file_bytes_max: self.file_bytes_max,
            upload_timeout: self.upload_timeout.unwrap_or(Limits::DEFAULT.upload_timeout),
            claim_timeout: self.claim_timeout.unwrap_or(Limits::DEFAULT.claim_timeout),
            page_rows_default: self.page_rows_default,
            page_rows_max: self.page_rows_max,
            page_bytes_default: self.page_bytes_default,
            page_bytes_max: self.page_bytes_max,
            wait_ms_max: self.wait_ms_max,
            send_rate: self.send_rate,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_admin_token_guards_only_loopback() {
        let everywhere = address("0.0.0.0:7801").unwrap();
        assert!(check_strength(ADMIN_TOKEN, "short", DEFAULT_ADDRESS).is_ok());
        assert!(check_strength(ADMIN_TOKEN, "short", everywhere).is_err());
        assert!(check_strength(ADMIN_TOKEN, "0123456789abcdef", everywhere).is_ok());
    }
}

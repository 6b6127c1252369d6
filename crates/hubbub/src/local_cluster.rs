//! `hubbub cluster local`: three real nodes on loopback, as children of one command.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail};
use futures::future::select_all;
use hubbub_client::{Client, Credentials, DEFAULT_ADDRESS, NodeUrl, NodeUrls, Token, local};
use hubbub_model::Code;
use hubbub_model::ops::{ClusterStatus, Common};
use tokio::process::{Child, ChildStdin, Command};

use crate::terminal::{self, commas, shell_word};
use crate::{serve, signals};

const NODE_COUNT: u16 = 3;
const HEALTH_POLL: Duration = Duration::from_millis(100);
const STOP_WAIT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  hubbub cluster local --port 9000   Serves on 9000, 9002 and 9004; the nodes talk on 9001, 9003
                                     and 9005")]
pub struct Arguments {
    /// The first of the six ports that the nodes take
    #[arg(long, default_value_t = DEFAULT_ADDRESS.port(),
        value_parser = clap::value_parser!(u16).range(1..=65_530))]
    port: u16,
    /// The nodes' data and logs go into local-cluster in this folder [default: hubbub in your data
    /// folder]
    #[arg(long, env = "HUBBUB_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
}

struct Node {
    name: String,
    data_dir: PathBuf,
    log_file: PathBuf,
    url: NodeUrl,
    /// The command line that starts it, for a person to start it again.
    command: String,
    process: Child,
    /// Its stdin. With `--stdio` a node stops cleanly when that closes, as it does even if this
    /// process is killed.
    lifeline: Option<ChildStdin>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let stop_requested = signals::stop_requested()?;
    let folder = serve::data_dir(arguments.data_dir.as_ref())?.join("local-cluster");
    let secret_file = folder.join("cluster.secret");
    let secret = saved_secret(&secret_file)?;
    let start = |index| Node::start(index, arguments.port, &folder, &secret);
    let mut nodes = (0..NODE_COUNT).map(start).collect::<anyhow::Result<Vec<_>>>()?;
    let outcome = tokio::select! {
        // A terminal's Ctrl-C reaches the children too, and their exits are then no news.
        biased;
        () = stop_requested => Ok(()),
        outcome = watch(&mut nodes, &secret_file) => outcome,
    };
    nodes.iter_mut().for_each(|node| node.lifeline = None);
    for node in &mut nodes {
        if tokio::time::timeout(STOP_WAIT, node.process.wait()).await.is_err() {
            node.process.kill().await?;
        }
    }
    outcome
}

fn saved_secret(file: &Path) -> anyhow::Result<Token> {
    if let Some(secret) = local::read_token(file)? {
        return Ok(secret);
    }
    let secret = format!("{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>());
    local::write_secret(file, &format!("{secret}\n"))
        .with_context(|| format!("Cannot write {}", file.display()))?;
    Ok(secret.parse()?)
}

/// Announces the cluster once it has formed, then each node that stops, until none is left.
async fn watch(nodes: &mut Vec<Node>, secret_file: &Path) -> anyhow::Result<()> {
    let urls: NodeUrls = commas(&nodes.iter().map(|node| &node.url).collect::<Vec<_>>()).parse()?;
    let data_dir = nodes[0].data_dir.clone();
    let rows = nodes.iter().map(|node| {
        let (pid, log) = (terminal::or_dash(node.process.id()), node.log_file.display());
        [node.name.clone(), node.url.to_string(), pid, log.to_string()]
    });
    terminal::note(terminal::table(["NODE", "URL", "PID", "LOG"], rows));
    tokio::select! {
        () = healthy(&urls, &data_dir) => {}
        node = next_to_stop(nodes) => {
            let log = tokio::fs::read_to_string(&node.log_file).await?;
            let last_line = log.lines().last().unwrap_or("");
            bail!("{} did not start. Its log ends:\n{last_line}", node.name);
        }
    }
    let steps = serve::next_steps(&urls, &data_dir);
    terminal::note(format!("\nThe cluster is ready at {urls}\n\n{steps}\nCtrl-C stops it."));
    while !nodes.is_empty() {
        let Node { name, command, .. } = next_to_stop(nodes).await;
        let (variable, file) = (serve::CLUSTER_SECRET, shell_word(secret_file));
        terminal::note(format!(
            "{name} has stopped. To bring it back:\n  {variable}=$(cat {file}) {command}"
        ));
    }
    bail!("Every node has stopped.")
}

async fn healthy(nodes: &NodeUrls, data_dir: &Path) {
    let client =
        || Client::new(Credentials { nodes: nodes.clone(), token: serve::admin_token(data_dir)? });
    loop {
        // The pause comes first: a child that finds its port taken stops before a token is sent.
        tokio::time::sleep(HEALTH_POLL).await;
        let Ok(client) = client() else { continue };
        match client.call(&Common::default(), &ClusterStatus {}).await {
            Ok(status) if status.healthy => return,
            // Only a cluster that serves can tell that the token was reset.
            Err(error) if error.code == Code::Unauthenticated => {
                return terminal::note(
                    "The folder's admin token no longer works. Use the new one.",
                );
            }
            _ => {}
        }
    }
}

async fn next_to_stop(nodes: &mut Vec<Node>) -> Node {
    let index = select_all(nodes.iter_mut().map(|node| Box::pin(node.process.wait()))).await.1;
    nodes.remove(index)
}

impl Node {
    fn start(index: u16, first_port: u16, folder: &Path, secret: &Token) -> anyhow::Result<Self> {
        let address = |offset| SocketAddr::from((Ipv4Addr::LOCALHOST, first_port + offset));
        let (http, cluster) = (address(2 * index), address(2 * index + 1));
        let seeds: Vec<_> = (0..NODE_COUNT).map(|index| address(2 * index + 1)).collect();
        let name = format!("node-{}", index + 1);
        let data_dir = folder.join(&name);
        let options = format!(
            "serve --node-name {name} --listen {http} --cluster-listen {cluster} --advertise \
             {cluster} --seeds {} --bootstrap-size {NODE_COUNT} --data-dir",
            commas(&seeds)
        );
        let log_file = data_dir.with_extension("log");
        let log = File::options().create(true).append(true).open(&log_file);
        let mut process = Command::new(std::env::current_exe()?)
            .args(options.split(' '))
            .arg(&data_dir)
            .env(serve::CLUSTER_SECRET, secret.reveal())
            .env("HUBBUB_STDIO", "true")
            // These fit one node, and three on loopback need none of them.
            .env_remove("HUBBUB_METRICS_LISTEN")
            .env_remove("HUBBUB_TLS_CERT")
            .env_remove("HUBBUB_TLS_KEY")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(log.with_context(|| format!("Cannot write {}", log_file.display()))?)
            .kill_on_drop(true)
            .spawn()?;
        let command = format!("hubbub {options} {}", shell_word(&data_dir));
        let lifeline = process.stdin.take();
        Ok(Self { name, data_dir, log_file, url: http.into(), command, process, lifeline })
    }
}

//! `hubbub bench`: agents in a project of their own send through `/mcp` as fast as they are
//! answered. A rate is reported only after every acknowledged row has been read back.

mod audit;
mod connection;
mod latency;
mod load;
mod wake;

use std::fmt;
use std::time::Duration;

use anyhow::Context;
use clap::value_parser;
use hubbub_client::{Client, Credentials};
use hubbub_model::Name;
use hubbub_model::ops::{Common, ProjectCreate};
use serde::Serialize;

use self::connection::Connection;
use self::latency::Percentiles;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "\
The nodes need `hubbub serve --send-rate 0`. Each run leaves its rows in a new project, so aim it
at a scratch cluster.

Example:
  HUBBUB_URL=a.example,b.example,c.example hubbub bench --seconds 30")]
pub struct Arguments {
    /// Agents that each have one send under way, dealt out over the nodes
    #[arg(long, value_name = "N", default_value_t = 64,
        value_parser = value_parser!(u16).range(1..))]
    in_flight: u16,
    /// The size of each body
    #[arg(long, value_name = "BYTES", default_value_t = 300,
        value_parser = value_parser!(u32).range(1..=1 << 19))]
    body_bytes: u32,
    /// How long to send
    #[arg(long, value_name = "N", default_value_t = 10,
        value_parser = value_parser!(u16).range(1..))]
    seconds: u16,
    /// How many rows to time from the first node to a pull that waits at the last
    #[arg(long, value_name = "N", default_value_t = 500,
        value_parser = value_parser!(u16).range(1..))]
    wakes: u16,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    project: Name,
    nodes: usize,
    in_flight: u16,
    body_bytes: u32,
    seconds: f64,
    acknowledged: usize,
    /// Sends refused as `unavailable`, which count for nothing.
    unavailable: u64,
    sends_per_s: f64,
    send: Percentiles,
    wake: Percentiles,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { in_flight, body_bytes, seconds, wakes, json } = arguments;
    let credentials = Credentials::find()?;
    let client = Client::new(credentials.clone())?;
    let project: Name = format!("bench-{:08x}", rand::random::<u32>()).parse()?;
    client.call(&Common::default(), &ProjectCreate { slug: project.clone() }).await?;

    let nodes: Vec<_> = credentials.nodes.iter().collect();
    let join = async |node: usize, agent: &str| {
        let node = nodes[node % nodes.len()];
        let joined = Connection::join(node, &credentials.token, &project, agent).await;
        joined.with_context(|| format!("Cannot join at {node}"))
    };
    let mut senders = Vec::new();
    for index in 0..usize::from(in_flight) {
        senders.push(join(index, &format!("sender-{index}")).await?);
    }
    let duration = Duration::from_secs(seconds.into());
    let (tally, elapsed) = load::run(senders, body_bytes as usize, duration).await?;
    let acknowledged = tally.receipts.len();
    audit::read_back(&client, &project, tally.receipts).await?;

    let (waker, waiter) = (join(0, "waker").await?, join(nodes.len() - 1, "waiter").await?);
    let wake = wake::run(waker, waiter, body_bytes as usize, wakes).await?;

    let report = Report {
        project,
        nodes: nodes.len(),
        in_flight,
        body_bytes,
        seconds: elapsed.as_secs_f64(),
        acknowledged,
        unavailable: tally.unavailable,
        sends_per_s: acknowledged as f64 / elapsed.as_secs_f64(),
        send: tally.latencies.percentiles(),
        wake: wake.percentiles(),
    };
    if json { terminal::print_json(&report) } else { terminal::print(report) }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { project, nodes, in_flight, body_bytes, seconds, acknowledged, .. } = self;
        writeln!(
            out,
            "project {project}, nodes {nodes}, in flight {in_flight}, body bytes {body_bytes}"
        )?;
        let rate = self.sends_per_s;
        writeln!(
            out,
            "{rate:.0} sends a second: {acknowledged} in {seconds:.1} s, each read back once"
        )?;
        if self.unavailable > 0 {
            writeln!(out, "{} more were refused as unavailable", self.unavailable)?;
        }
        let rows = [self.send.row("send to its reply"), self.wake.row("send to a waiting pull")];
        write!(out, "\n{}", terminal::table(Percentiles::HEADINGS, rows))
    }
}

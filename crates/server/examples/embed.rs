//! A program with a bus inside. It speaks on the bus through typed calls, and serves the same bus
//! to an agent over MCP.
//!
//! ```sh
//! cargo run --example embed
//! ```

use std::error::Error;

use hubbub_bus::{ADMIN_TOKEN_FILE, Bus, Options};
use hubbub_model::Connection;
use hubbub_model::ops::{Common, Join, PullMessages};
use hubbub_server::mcp::{Dispatcher, Embedded, Toolsets};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let bus = Bus::start(Options::new(folder.path())).await?;
    bus.ready().await;
    let token = tokio::fs::read_to_string(folder.path().join(ADMIN_TOKEN_FILE)).await?;
    let caller = async |agent: &str| {
        let connection = Connection { agent: Some(agent.parse()?), ..Connection::default() };
        let caller = bus.authenticate(token.trim(), connection).await?;
        bus.call(&caller, Common::default(), Join::default()).await?;
        Ok::<_, hubbub_model::Error>(caller)
    };
    let (program, helper) = (caller("program").await?, caller("helper").await?);

    // The dispatcher runs on any of rmcp's transports. Here that is a pipe, and this program plays
    // the harness at its other end.
    let (server_end, mut harness) = tokio::io::duplex(4096);
    let backend = Embedded { bus: bus.clone(), caller: helper, toolsets: Toolsets::default() };
    let server = rmcp::service::serve_directly(Dispatcher::new(backend), server_end, None);
    let params = json!({"name": "send", "arguments": {"body": "Hello over MCP"}});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    harness.write_all(format!("{request}\n").as_bytes()).await?;
    let reply = BufReader::new(harness).lines().next_line().await?;
    println!("The harness got: {}", reply.ok_or("no reply")?);

    let page = bus.call(&program, Common::default(), PullMessages::default()).await?;
    let row = page.messages.first().ok_or("no row")?;
    println!("The program got row {} from {}: {}", row.seq, row.from, row.body);

    server.cancel().await?;
    bus.shutdown().await;
    Ok(())
}

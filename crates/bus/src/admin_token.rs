//! The first start: the `admin` account, its token, and the file that tells the operator the token.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use data_encoding::BASE32_DNSSEC;
use hubbub_cluster::{GroupId, SHARDS};
use hubbub_store::control::{Command, TokenHash};
use hubbub_store::write_durably;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::admin_reset::folder;
use crate::node::Node;
use crate::now;
use crate::request::Request;

/// In the data folder, readable only by its owner.
pub const ADMIN_TOKEN_FILE: &str = "admin.token";

const RETRY_PAUSE: Duration = Duration::from_millis(20);
/// Lets a node that was given a token go before one that would mint it.
const DEFERENCE: Duration = Duration::from_millis(300);

pub fn secret_from(random: [u8; 32]) -> String {
    format!("hub_{}", BASE32_DNSSEC.encode(&random))
}

/// Then serves the resets that come through the folder, for as long as the node runs.
pub async fn settle(node: Arc<Node>, data_dir: PathBuf, given: Option<String>) {
    let file = data_dir.join(ADMIN_TOKEN_FILE);
    match initialize(&node, &data_dir, given).await {
        Ok(()) => _ = node.initialized.set(()),
        Err(error) => _ = node.failure.set(format!("cannot write {}: {error}", file.display())),
    }
    folder::watch(&node, &data_dir).await;
}

async fn initialize(node: &Node, data_dir: &Path, given: Option<String>) -> io::Result<()> {
    let is_initialized = || node.replicas.control.state().is_initialized();
    let is_valid = |token: &str| {
        node.replicas.control.state().authenticate(&TokenHash::of(token), now()).is_ok()
    };
    // Every node of a cluster can work this one out, so it does not matter which of them is first.
    let shared = || node.cluster.derive_key("admin token").map(secret_from);
    catch_up(node).await;
    if !is_initialized() {
        let token = match (&given, shared()) {
            (Some(given), _) => given.clone(),
            (None, Some(shared)) => {
                sleep(DEFERENCE).await;
                shared
            }
            (None, None) => {
                // The file comes first: a crash must not leave an admin whose token nobody has.
                let minted = secret_from(rand::random());
                write_secret(data_dir, &minted).await?;
                minted
            }
        };
        let command = || Command::Initialize { admin: TokenHash::of(&token), shards: SHARDS };
        while !is_initialized() {
            let (once, _in_flight) = node.once(GroupId::CONTROL, None, None);
            let _ = node.write::<()>(GroupId::CONTROL, &Request::Control(once, command())).await;
            catch_up(node).await;
        }
    }
    folder::take(node, data_dir).await;
    if given.is_some_and(|given| !is_valid(&given)) {
        tracing::warn!("HUBBUB_ADMIN_TOKEN is not valid here: it counts only at the first start");
    }
    let file = data_dir.join(ADMIN_TOKEN_FILE);
    if tokio::fs::read_to_string(&file).await.is_ok_and(|kept| !is_valid(&kept)) {
        tracing::warn!("the token in {} was revoked or reset, and no longer works", file.display());
    }
    match shared().filter(|shared| is_valid(shared)) {
        Some(shared) if !tokio::fs::try_exists(file).await? => {
            write_secret(data_dir, &shared).await
        }
        _ => Ok(()),
    }
}

async fn catch_up(node: &Node) {
    while node.cluster.catch_up(Duration::from_secs(1)).await.is_err() {
        sleep(RETRY_PAUSE).await;
    }
}

async fn write_secret(data_dir: &Path, secret: &str) -> io::Result<()> {
    let (folder, line) = (data_dir.to_owned(), format!("{secret}\n"));
    spawn_blocking(move || write_durably(&folder, ADMIN_TOKEN_FILE, line.as_bytes())).await?
}

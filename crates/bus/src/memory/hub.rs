//! Downloads a model from Hugging Face. Its folder appears whole or not at all.

use std::error::Error as _;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hubbub_embed::{OPTIONAL_FILES, REQUIRED_FILES};
use reqwest::{Client, Response, StatusCode};
use tokio::fs::{self, File};
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A mirror may fetch a whole file before it sends the first byte.
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub async fn download(hub: &str, model: &str, folder: &Path) -> io::Result<()> {
    let beside = |suffix: &str| -> PathBuf { folder.with_added_extension(suffix) };
    let draft = beside("partial");
    fs::create_dir_all(folder.parent().unwrap_or(folder)).await?;
    // Nodes may share a cache.
    let lock = File::create(beside("lock")).await?.into_std().await;
    lock.try_lock().map_err(|_| io::Error::other("another node is downloading it"))?;
    if fs::try_exists(folder).await? {
        return Ok(());
    }
    let client = spawn_blocking(client).await?.map_err(explained)?;
    for name in REQUIRED_FILES.into_iter().chain(OPTIONAL_FILES) {
        let url = format!("{}/{model}/resolve/main/{name}", hub.trim_end_matches('/'));
        let reply = client.get(url).send().await.map_err(explained)?;
        if reply.status() != StatusCode::NOT_FOUND || REQUIRED_FILES.contains(&name) {
            let reply = reply.error_for_status().map_err(explained)?;
            save(reply, &draft.join(name), &format!("{model}/{name}")).await?;
        }
    }
    fs::rename(draft, folder).await
}

/// Blocks, to read the system's certificates.
fn client() -> reqwest::Result<Client> {
    // This fails only when the program has chosen a provider already.
    #[allow(deprecated, reason = "ring has no post-quantum suites, but builds anywhere")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder().user_agent(concat!("hubbub/", env!("CARGO_PKG_VERSION")));
    client.connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT).build()
}

async fn save(mut reply: Response, path: &Path, label: &str) -> io::Result<()> {
    // What a proxy's sign-in page would otherwise leave in the cache for good.
    let media_type = reply.headers().get(reqwest::header::CONTENT_TYPE);
    if media_type.is_some_and(|it| it.as_bytes().starts_with(b"text/html")) {
        return Err(io::Error::other(format!("a web page came in place of {label}")));
    }
    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    let (mut file, mut bytes) = (File::create(path).await?, 0);
    let total_mib = reply.content_length().map(|total| total >> 20);
    let mut report_at = Instant::now() + PROGRESS_INTERVAL * u32::from(total_mib == Some(0));
    while let Some(chunk) = reply.chunk().await.map_err(explained)? {
        file.write_all(&chunk).await?;
        bytes += chunk.len();
        if Instant::now() >= report_at {
            let of = total_mib.map(|total| format!(" of {total}")).unwrap_or_default();
            tracing::info!("downloading {label}: {}{of} MiB", bytes >> 20);
            report_at = Instant::now() + PROGRESS_INTERVAL;
        }
    }
    file.flush().await?;
    file.sync_all().await
}

/// With its first cause, and without the URL, which may be signed.
fn explained(error: reqwest::Error) -> io::Error {
    let host = error.url().and_then(|url| url.host_str()).unwrap_or("the hub").to_owned();
    let cause = std::iter::successors(error.source(), |it| (*it).source()).last();
    let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    io::Error::other(format!("{host}: {}{cause}", error.without_url()))
}

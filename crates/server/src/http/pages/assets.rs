//! The files of `crates/server/web`, built into the binary. Their URLs hold a hash of them all, so
//! a browser keeps them until an upgrade.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::sync::LazyLock;

use axum::extract::Path;
use axum::response::IntoResponse;
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::HeaderMap;
use http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY, X_CONTENT_TYPE_OPTIONS,
};
use hubbub_model::Error;
use tokio::sync::OnceCell;

use crate::http::rest::Answer;

pub const ICON: &str = "icon.svg";
pub const STYLE: &str = "style.css";

/// Each file's path and text, from `build.rs`.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/web_files.rs"));

struct Asset {
    path: &'static str,
    plain: Bytes,
    gzipped: OnceCell<Bytes>,
}

/// The style sheets are served as one.
static ASSETS: LazyLock<Vec<Asset>> = LazyLock::new(|| {
    let (sheets, others): (Vec<_>, Vec<_>) =
        FILES.iter().copied().partition(|(path, _)| path.ends_with(".css"));
    let style = sheets.into_iter().map(|(_, text)| text).collect::<String>();
    let all = others.into_iter().map(|(path, text)| (path, Bytes::from(text)));
    let asset = |(path, plain)| Asset { path, plain, gzipped: OnceCell::new() };
    all.chain([(STYLE, style.into())]).map(asset).collect()
});

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    format!("{:x}", hasher.finish())
});

pub fn url(path: &str) -> String {
    format!("/assets/{}/{path}", *VERSION)
}

/// What the first view needs. The other views load when they are opened.
pub fn modules() -> impl Iterator<Item = &'static str> {
    let is_needed = |path: &&str| ["app/", "chat/", "text/"].iter().any(|it| path.starts_with(it));
    FILES.iter().map(|(path, _)| *path).filter(is_needed)
}

pub async fn serve(Path((version, path)): Path<(String, String)>, headers: HeaderMap) -> Answer {
    let asset = ASSETS.iter().find(|asset| asset.path == path);
    let asset = asset.ok_or_else(|| Error::not_found("There is no such asset."))?;
    let media_type = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    // During an upgrade, a page from one node asks another for its files.
    let caching = if version == *VERSION { "max-age=31536000, immutable" } else { "no-store" };
    let about = [
        (CONTENT_TYPE, media_type),
        (CACHE_CONTROL, caching),
        (VARY, "accept-encoding"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let accepted = headers.get(ACCEPT_ENCODING).and_then(|it| it.to_str().ok()).unwrap_or_default();
    if accepted.split(',').any(|coding| coding.trim() == "gzip")
        && let Ok(gzipped) = asset.gzipped.get_or_try_init(|| gzip(&asset.plain)).await
    {
        return Ok((about, [(CONTENT_ENCODING, "gzip")], gzipped.clone()).into_response());
    }
    Ok((about, asset.plain.clone()).into_response())
}

async fn gzip(plain: &'static [u8]) -> io::Result<Bytes> {
    tokio::task::spawn_blocking(move || {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(plain)?;
        Ok(encoder.finish()?.into())
    })
    .await?
}

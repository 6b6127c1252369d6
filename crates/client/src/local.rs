//! What hubbub keeps on this machine: its folders, its variables and its small files.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use etcetera::BaseStrategy;
use hubbub_model::{Error, Result};
use serde::de::DeserializeOwned;

use crate::Token;

/// A variable's value. One that is blank counts as not set.
pub fn variable<T: FromStr<Err: std::fmt::Display>>(name: &str) -> Result<Option<T>> {
    let value = std::env::var_os(name).unwrap_or_default();
    let value = value.to_string_lossy();
    let value = Some(value.trim()).filter(|value| !value.is_empty());
    let parsed = value.map(str::parse).transpose();
    parsed.map_err(|error| Error::invalid_argument(format!("{name}: {error}")))
}

fn folders() -> Result<impl BaseStrategy> {
    etcetera::choose_base_strategy()
        .map_err(|_| Error::invalid_argument("There is no home folder. Set HOME."))
}

/// The folder of the node on this machine.
pub fn data_dir() -> Result<PathBuf> {
    variable("HUBBUB_DATA_DIR")?.map_or_else(|| Ok(folders()?.data_dir().join("hubbub")), Ok)
}

pub(crate) fn config_dir() -> Result<PathBuf> {
    Ok(folders()?.config_dir().join("hubbub"))
}

/// What hooks, bridges and the installer remember between runs.
pub fn state_dir() -> Result<PathBuf> {
    let folders = folders()?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.cache_dir()).join("hubbub"))
}

/// Where a node keeps the admin token that it minted.
pub fn admin_token_file(data_dir: &Path) -> PathBuf {
    data_dir.join("admin.token")
}

/// The secret that a file holds, or `None` if there is no such file.
pub fn read_token(path: &Path) -> Result<Option<Token>> {
    read_text(path)?.map(|text| text.parse().map_err(|error| bad_file(path, error))).transpose()
}

/// A TOML file whose `format` is at most `format_max`, or `None` if there is no such file.
pub fn read_toml<T: DeserializeOwned>(path: &Path, format_max: i64) -> Result<Option<T>> {
    let Some(text) = read_text(path)? else { return Ok(None) };
    // The parser's own report quotes the line, which may hold a token.
    let refuse = |error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map(|before| format!("line {}: ", before.split('\n').count()));
        bad_file(path, format!("{}{}", line.unwrap_or_default(), error.message()))
    };
    let table: toml::Table = toml::from_str(&text).map_err(refuse)?;
    match table.get("format").and_then(toml::Value::as_integer) {
        Some(format) if format > format_max => Err(Error::invalid_argument(format!(
            "{} has format {format}, and this hubbub reads up to {format_max}. Upgrade hubbub.",
            path.display()
        ))),
        _ => toml::from_str(&text).map(Some).map_err(refuse),
    }
}

fn read_text(path: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(bad_file(path, error)),
    }
}

fn bad_file(path: &Path, why: impl std::fmt::Display) -> Error {
    let why = why.to_string();
    let (path, why) = (path.display(), why.trim_end_matches('.'));
    Error::invalid_argument(format!("Cannot read {path}: {why}. Fix the file or remove it."))
}

/// Replaces a file in one step with one that only its owner can read.
pub fn write_secret(path: &Path, text: &str) -> io::Result<()> {
    replace(path, text, true, |file| file.sync_all())
}

/// Replaces a file by a rename, so that nobody reads half of it, and a hard link is not written
/// through. `finish` gets the new file before that.
pub fn replace(
    path: &Path,
    text: &str,
    is_private: bool,
    finish: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // By default a temporary file is made with mode 0600.
    let mut builder = tempfile::Builder::new();
    if !is_private {
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut file = builder.tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    finish(file.as_file())?;
    file.persist(path)?;
    Ok(())
}

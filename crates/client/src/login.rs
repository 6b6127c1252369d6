//! The file that `hubbub login` saves: a token, and the nodes that it is meant for.

use std::path::{Path, PathBuf};

use hubbub_model::Result;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as};

use crate::{Credentials, NodeUrls, Token, local};

const FORMAT: i64 = 1;

#[serde_as]
#[derive(Serialize, Deserialize)]
struct Login {
    format: i64,
    #[serde_as(as = "DisplayFromStr")]
    url: NodeUrls,
    token: Token,
}

pub fn file() -> Result<PathBuf> {
    Ok(local::config_dir()?.join("login.toml"))
}

pub fn read(path: &Path) -> Result<Option<Credentials>> {
    let login = local::read_toml::<Login>(path, FORMAT)?;
    Ok(login.map(|login| Credentials { nodes: login.url, token: login.token }))
}

pub fn save(path: &Path, credentials: Credentials) -> std::io::Result<()> {
    let login = Login { format: FORMAT, url: credentials.nodes, token: credentials.token };
    local::write_secret(path, &toml::to_string(&login).map_err(std::io::Error::other)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str) -> Result<Option<Credentials>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path())
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let text = "\u{feff}format = 1\r\nurl = 'a.example, b.example'\r\ntoken = 'hunter2'\r\n";
        let login = read_text(text).unwrap().unwrap();
        assert_eq!(login.nodes.to_string(), "http://a.example:7801,http://b.example:7801");
        assert_eq!(login.token.reveal(), "hunter2");
    }

    #[test]
    fn a_newer_format_is_refused() {
        let error = read_text("format = 2\n[profiles]\n").unwrap_err();
        assert!(error.message.contains("Upgrade hubbub"), "{error}");
    }

    #[test]
    fn a_broken_file_is_named_by_line_and_not_quoted() {
        let error = read_text("format = 1\ntoken = \"hunter2\n").unwrap_err();
        assert!(error.message.contains("line 2") && !error.message.contains("hunter2"), "{error}");
    }
}

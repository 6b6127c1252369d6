//! Which nodes to call, and with which token. A token found on disk goes only to the nodes that it
//! is meant for, so a mistyped or planted `HUBBUB_URL` cannot collect it.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use hubbub_model::{Error, Result};
use serde::Serialize;
use serde_with::DeserializeFromStr;

use crate::setup::Setup;
use crate::{NodeUrl, NodeUrls, local, login};

/// A secret, which `Debug` does not show.
#[derive(Clone, PartialEq, Eq, Serialize, DeserializeFromStr)]
pub struct Token(String);

impl Token {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl FromStr for Token {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let text = text.strip_prefix("Bearer ").unwrap_or(text);
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::invalid_argument("A token is one word of printable ASCII."));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Credentials {
    pub nodes: NodeUrls,
    pub token: Token,
}

impl Credentials {
    /// From `HUBBUB_URL` and `HUBBUB_TOKEN`, else the saved login, else the local node's token.
    pub fn find() -> Result<Self> {
        match (local::variable("HUBBUB_URL")?, local::variable("HUBBUB_TOKEN")?) {
            (Some(nodes), Some(token)) => Ok(Self { nodes, token }),
            (nodes, token) => {
                let saved = login::read(&login::file()?)?;
                // With no login, commands go where `hubbub mcp add` sent the agents.
                let setup = if saved.is_none() { Setup::read(&Setup::file()?)? } else { None };
                let (url, data_dir) = setup.map(|it| (it.url, it.local_data_dir)).unzip();
                let chosen = local::variable("HUBBUB_DATA_DIR")?.or(data_dir.flatten());
                let data_dir = chosen.map_or_else(local::data_dir, Ok)?;
                Self::complete(nodes.or(url), token, saved, &local::admin_token_file(&data_dir))
            }
        }
    }

    fn complete(
        nodes: Option<NodeUrls>,
        token: Option<Token>,
        saved: Option<Self>,
        admin_token_file: &Path,
    ) -> Result<Self> {
        let nodes = nodes.or_else(|| Some(saved.as_ref()?.nodes.clone())).unwrap_or_default();
        let covers = |saved: &Self| nodes.are_among(&saved.nodes);
        if let Some(token) = token.or(saved.filter(covers).map(|saved| saved.token)) {
            return Ok(Self { nodes, token });
        }
        let advice = format!("Run `hubbub login {nodes}` or set HUBBUB_TOKEN");
        if !nodes.iter().all(NodeUrl::is_loopback) {
            return Err(Error::unauthenticated(format!(
                "No token is saved for {nodes}. {advice}."
            )));
        }
        match local::read_token(admin_token_file)? {
            Some(token) => Ok(Self { nodes, token }),
            None => Err(Error::unauthenticated(format!(
                "There is no token for {nodes}, and no local node has written {}. {advice}, or \
                 start a node with `hubbub serve`.",
                admin_token_file.display()
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The nodes and the token chosen on a machine with a local node, and perhaps a login.
    fn chosen(url: Option<&str>, token: Option<&str>, logged_in: bool) -> Option<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "local\n").unwrap();
        let saved = logged_in.then(|| Credentials {
            nodes: "http://a.example,http://b.example".parse().unwrap(),
            token: "saved".parse().unwrap(),
        });
        let (url, token) = (url.map(|url| url.parse().unwrap()), token.map(|t| t.parse().unwrap()));
        let found = Credentials::complete(url, token, saved, file.path()).ok()?;
        Some(format!("{} {}", found.nodes, found.token.reveal()))
    }

    #[test]
    fn the_environment_comes_before_the_login_and_that_before_the_local_node() {
        let both = "http://a.example,http://b.example";
        assert_eq!(chosen(None, Some("given"), true).unwrap(), format!("{both} given"));
        assert_eq!(chosen(None, None, true).unwrap(), format!("{both} saved"));
        assert_eq!(chosen(None, None, false).unwrap(), "http://127.0.0.1:7801 local");
    }

    #[test]
    fn a_token_from_disk_goes_only_where_it_belongs() {
        assert_eq!(
            chosen(Some("http://b.example/"), None, true).unwrap(),
            "http://b.example saved"
        );
        assert_eq!(chosen(Some("localhost:9"), None, true).unwrap(), "http://localhost:9 local");
        for url in ["http://c.example", "http://a.example,http://c.example", "localhost,c.example"]
        {
            assert_eq!(chosen(Some(url), None, true), None, "{url}");
        }
    }
}

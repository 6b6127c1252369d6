//! Who protects the HTTP port. Tokens cross it, so beyond loopback somebody must.

use std::net::SocketAddr;
use std::path::PathBuf;

use hubbub_model::{Error, Result};
use hubbub_server::Tls;

use super::values::switch;

#[derive(clap::Args, Default)]
pub struct TlsSettings {
    /// Serve HTTPS with this PEM certificate chain. Both files are read again when they change
    #[arg(long, env = "HUBBUB_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "HUBBUB_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Allow plain HTTP beyond loopback, because a proxy or a mesh in front provides TLS
    #[arg(long, env = "HUBBUB_BEHIND_TLS_PROXY", value_parser = switch)]
    behind_tls_proxy: bool,
}

impl TlsSettings {
    /// The certificate and the key, or `None` for plain HTTP.
    fn files(&self, listen: SocketAddr) -> Result<Option<(PathBuf, PathBuf)>> {
        match (self.tls_cert.clone(), self.tls_key.clone()) {
            (Some(certificate), Some(key)) => Ok(Some((certificate, key))),
            (None, None) if self.behind_tls_proxy || listen.ip().to_canonical().is_loopback() => {
                Ok(None)
            }
            (None, None) => Err(Error::invalid_argument(format!(
                "--listen (HUBBUB_LISTEN) is {listen}, where tokens would cross the network in the \
                 clear. Give --tls-cert and --tls-key, or --behind-tls-proxy \
                 (HUBBUB_BEHIND_TLS_PROXY=true) if a proxy in front provides TLS."
            ))),
            _ => Err(Error::invalid_argument(
                "--tls-cert (HUBBUB_TLS_CERT) and --tls-key (HUBBUB_TLS_KEY) go together. Give \
                 both, or neither.",
            )),
        }
    }

    pub async fn load(&self, listen: SocketAddr) -> Result<Option<Tls>> {
        let Some((certificate, key)) = self.files(listen)? else { return Ok(None) };
        Tls::load(certificate, key).await.map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_stays_on_loopback_unless_a_proxy_is_declared() {
        let allows = |settings: &TlsSettings, listen: &str| {
            settings.files(listen.parse().unwrap()).map_err(|error| error.message)
        };
        let (plain, file) = (TlsSettings::default(), Some(PathBuf::from("file")));
        let proxied = TlsSettings { behind_tls_proxy: true, ..TlsSettings::default() };
        let secure = TlsSettings { tls_cert: file.clone(), tls_key: file, behind_tls_proxy: false };
        assert_eq!(allows(&plain, "[::1]:1"), Ok(None));
        for listen in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(allows(&plain, listen).unwrap_err().contains("--behind-tls-proxy"));
            assert_eq!(allows(&proxied, listen), Ok(None));
            assert!(allows(&secure, listen).unwrap().is_some());
        }
    }
}

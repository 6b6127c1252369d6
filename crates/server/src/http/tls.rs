//! TLS from a pair of files that may be replaced while the node runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hubbub_model::{Error, Result};
use parking_lot::Mutex;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};

/// Contents are compared, since Kubernetes replaces a mounted file by swapping a link above it.
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Tls(Arc<Shared>);

struct Shared {
    files: Files,
    current: Mutex<(Contents, TlsAcceptor)>,
}

struct Files {
    certificate: PathBuf,
    key: PathBuf,
}

#[derive(PartialEq, Eq)]
struct Contents {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Tls {
    /// Reads a PEM certificate chain and its PEM key.
    pub async fn load(certificate: PathBuf, key: PathBuf) -> Result<Self> {
        let files = Files { certificate, key };
        let contents = files.read().await?;
        let acceptor = files.acceptor(&contents)?;
        Ok(Self(Arc::new(Shared { files, current: Mutex::new((contents, acceptor)) })))
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.0.current.lock().1.clone()
    }

    /// Gives new connections whatever valid pair the files last held. Never returns.
    pub(super) async fn follow_files(&self) {
        let mut last_failure = None;
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let failure = self.reload().await.err();
            if let Some(error) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!("keeping the old TLS certificate. {error}");
            }
            last_failure = failure;
        }
    }

    async fn reload(&self) -> Result<()> {
        let Shared { files, current } = &*self.0;
        let contents = files.read().await?;
        if contents != current.lock().0 {
            let acceptor = files.acceptor(&contents)?;
            *current.lock() = (contents, acceptor);
            tracing::info!(file = %files.certificate.display(), "reloaded the TLS certificate");
        }
        Ok(())
    }
}

impl std::fmt::Debug for Tls {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Tls").field(&self.0.files.certificate).finish()
    }
}

impl Files {
    async fn read(&self) -> Result<Contents> {
        let (certificate, key) = (tokio::fs::read(&self.certificate), tokio::fs::read(&self.key));
        Ok(Contents {
            certificate: certificate.await.map_err(|error| self.bad_certificate(error))?,
            key: key.await.map_err(|error| self.bad_key(error))?,
        })
    }

    fn acceptor(&self, contents: &Contents) -> Result<TlsAcceptor> {
        let chain = CertificateDer::pem_slice_iter(&contents.certificate);
        let chain = chain.collect::<Result<Vec<_>, _>>().ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| self.bad_certificate("it holds no PEM certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(&contents.key)
            .map_err(|_| self.bad_key("it holds no unencrypted PEM private key"))?;
        #[allow(deprecated, reason = "ring has no post-quantum suites, but builds anywhere")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => self.bad_key("it is not the certificate's key"),
            rustls::Error::InvalidCertificate(_) => self.bad_certificate(error),
            error => self.bad_key(error),
        })?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }

    fn bad_certificate(&self, why: impl std::fmt::Display) -> Error {
        unusable("--tls-cert (HUBBUB_TLS_CERT)", &self.certificate, why)
    }

    fn bad_key(&self, why: impl std::fmt::Display) -> Error {
        unusable("--tls-key (HUBBUB_TLS_KEY)", &self.key, why)
    }
}

fn unusable(setting: &str, file: &Path, why: impl std::fmt::Display) -> Error {
    Error::invalid_argument(format!("{setting}: cannot use {}: {why}.", file.display()))
}

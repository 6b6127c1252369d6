//! One attempt at a call, on one node.

use std::time::Duration;

use hubbub_model::{Error, Result};
use reqwest::{RequestBuilder, Response, StatusCode, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::retry::{Failure, MARGIN};
use crate::{NodeUrl, NodeUrls, authority, trace};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REASON_CHARS_MAX: usize = 300;

/// Whether every one of the nodes can serve, or why not. It needs no token.
pub async fn readiness(nodes: &NodeUrls) -> Result<()> {
    for url in nodes.iter() {
        let node = Node::new(url.clone())?;
        let answer = async {
            let mut reply = node.get("/readyz").timeout(MARGIN).send().await?;
            Ok::<_, reqwest::Error>((reply.status(), reply.chunk().await?.unwrap_or_default()))
        };
        let why = match answer.await {
            Ok((StatusCode::OK, text)) if text == "ok\n" => continue,
            Ok((StatusCode::SERVICE_UNAVAILABLE, text)) => {
                String::from_utf8_lossy(&text).trim().chars().take(REASON_CHARS_MAX).collect()
            }
            Ok((status, _)) => format!("it answered HTTP {status}, unlike a hubbub node"),
            Err(error) => cause(&error),
        };
        return Err(Error::unavailable(format!("{url} is not ready: {why}.")));
    }
    Ok(())
}

#[derive(Debug)]
pub(crate) struct Node {
    pub url: NodeUrl,
    http: reqwest::Client,
}

impl Node {
    pub fn new(url: NodeUrl) -> Result<Self> {
        // This fails only when the program has chosen a provider already.
        #[allow(deprecated, reason = "ring has no post-quantum suites, but builds anywhere")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("hubbub/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if !url.is_https() {
            // Reading the system's roots would take longer than the rest of a command.
            http = http.tls_certs_only([]);
        } else if let Some(authorities) = authority::of(&url)? {
            http = http.tls_certs_only(authorities);
        }
        if url.is_loopback() {
            http = http.no_proxy();
        }
        match http.build() {
            Ok(http) => Ok(Self { url, http }),
            Err(error) => Err(Error::invalid_argument(format!("{url}: {}.", cause(&error)))),
        }
    }

    pub fn post(&self, tool: &str) -> RequestBuilder {
        self.http.post(format!("{}/api/tools/{tool}", self.url))
    }

    pub fn get(&self, route: &str) -> RequestBuilder {
        self.http.get(format!("{}{route}", self.url))
    }

    pub fn put(&self, route: &str) -> RequestBuilder {
        self.http.put(format!("{}{route}", self.url))
    }

    /// Sends a request that may take any time, for as long as the node shows signs of life.
    pub async fn upload<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        tokio::select! {
            answer = self.exchange(request) => answer,
            () = self.falls_silent() => Err(Failure::Hung),
        }
    }

    /// Sends a request that asks the node to wait up to `wait`.
    pub async fn attempt<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        wait: Duration,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            answer = self.exchange(request) => answer,
            () = tokio::time::sleep(wait + MARGIN) => Err(Failure::Hung),
            () = self.falls_silent(), if !wait.is_zero() => Err(Failure::Hung),
        }
    }

    /// A paused node looks like one that holds a wait, except that it fails a health check too.
    async fn falls_silent(&self) {
        loop {
            tokio::time::sleep(MARGIN / 2).await;
            let probe = self.get("/healthz").send();
            if tokio::time::timeout(MARGIN / 2, probe).await.is_err() {
                return;
            }
        }
    }

    async fn exchange<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        let body = self.begin(request).await?.bytes().await.map_err(|error| self.broken(&error))?;
        serde_json::from_slice(&body).map_err(|error| {
            Failure::Cut(format!("{} gave an answer that is not hubbub's: {error}.", self.url))
        })
    }

    /// The next bytes of a long reply, for as long as the node shows signs of life.
    pub async fn next_chunk(&self, reply: &mut Response) -> Result<Option<Vec<u8>>, Failure> {
        tokio::select! {
            chunk = reply.chunk() => Ok(chunk.map_err(|error| self.broken(&error))?.map(Vec::from)),
            () = self.falls_silent() => Err(Failure::Hung),
        }
    }

    /// A successful reply, with its body still to be read.
    pub async fn begin(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = trace::pass_on(request).send().await.map_err(|error| self.broken(&error))?;
        trace::take_from(&response);
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.map_err(|error| self.broken(&error))?;
        #[derive(Deserialize)]
        struct Refusal {
            error: Error,
        }
        Err(match serde_json::from_slice::<Refusal>(&body) {
            Ok(refusal) => Failure::Refused(refusal.error),
            Err(_) => self.foreign(status),
        })
    }

    fn broken(&self, error: &reqwest::Error) -> Failure {
        let (url, cause) = (&self.url, cause(error));
        if error.is_connect() && cause.contains("certificate") {
            Failure::Unreached(format!(
                "Cannot trust {url}: {cause}. Use a name that its certificate has. If a private \
                 authority signed it, name that one's PEM file in HUBBUB_CA_FILE."
            ))
        } else if error.is_connect() {
            Failure::Unreached(format!(
                "No node answers at {url}: {cause}. Start one with `hubbub serve` (`hubbub start` \
                 if `mcp add` chose it), or name one with HUBBUB_URL or `hubbub login`."
            ))
        } else {
            Failure::Cut(format!("The connection to {url} broke: {cause}."))
        }
    }

    /// An answer from a proxy, or from some other program.
    fn foreign(&self, status: StatusCode) -> Failure {
        let answered = format!("{} answered HTTP {status}", self.url);
        if status.is_server_error() {
            Failure::Cut(format!("{answered}."))
        } else if status == StatusCode::PAYLOAD_TOO_LARGE {
            Failure::Refused(Error::too_large(format!("{answered}. Send less.")))
        } else if status.is_redirection() {
            Failure::Unreached(format!(
                "{answered}. Redirects are not followed: use the final URL."
            ))
        } else {
            Failure::Unreached(format!("{answered}, unlike a hubbub node. Check the URL."))
        }
    }
}

/// The innermost error, which is the one that says what happened.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}

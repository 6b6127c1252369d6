//! One agent on one HTTP/1 connection to `/mcp`. It has no pool, retry or TLS, because the load
//! often shares its cores with the nodes that it measures.

use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri};
use http_body_util::{BodyExt, Full};
use hubbub_client::{NodeUrl, Token};
use hubbub_model::ops::{Join, Operation};
use hubbub_model::{Error, Name};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::Value;
use tokio::net::TcpStream;

/// Longer than a node takes to give up on a call, and than the waits asked for here.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Connection {
    http: SendRequest<Full<Bytes>>,
    path: Uri,
    headers: HeaderMap,
}

#[derive(Deserialize)]
struct Reply<T> {
    result: Success<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Success<T> {
    structured_content: T,
}

impl Connection {
    pub async fn join(
        node: &NodeUrl,
        token: &Token,
        project: &Name,
        agent: &str,
    ) -> anyhow::Result<Self> {
        let url: Uri = format!("{node}/mcp?project={project}&agent={agent}").parse()?;
        ensure!(
            url.scheme_str() == Some("http"),
            "the benchmark has no TLS. Name the nodes by http://"
        );
        let authority = url.authority().context("the URL has no host")?;
        let address = format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(80));
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (http, driver) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver);

        let headers = HeaderMap::from_iter([
            (HOST, authority.as_str().parse()?),
            (AUTHORIZATION, format!("Bearer {}", token.reveal()).parse()?),
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            (ACCEPT, HeaderValue::from_static("application/json, text/event-stream")),
            (
                HeaderName::from_static("mcp-protocol-version"),
                HeaderValue::from_static("2025-11-25"),
            ),
        ]);
        let path = url.path_and_query().context("the URL has no path")?.clone().into();
        let mut connection = Self { http, path, headers };
        connection.call(&Join::default()).await?;
        Ok(connection)
    }

    /// A refusal comes back as a [`hubbub_model::Error`].
    pub async fn call<O: Operation>(&mut self, arguments: &O) -> anyhow::Result<O::Output> {
        let (name, arguments) = (O::NAME, serde_json::to_string(arguments)?);
        let call = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{name}","arguments":{arguments}}}}}"#
        );
        let mut request = Request::post(self.path.clone()).body(Full::from(call))?;
        *request.headers_mut() = self.headers.clone();
        let exchange = async {
            self.http.ready().await?;
            self.http.send_request(request).await?.collect().await
        };
        let reply = tokio::time::timeout(REPLY_TIMEOUT, exchange).await;
        let reply =
            reply.context("A node did not answer")?.context("A connection broke")?.to_bytes();
        if let Ok(success) = serde_json::from_slice::<Reply<O::Output>>(&reply) {
            return Ok(success.result.structured_content);
        }
        let unreadable =
            || format!("`{name}` was answered with: {}", String::from_utf8_lossy(&reply));
        Err(refusal(&reply).with_context(unreadable)?.into())
    }
}

/// The error in a tool's result, or in the body of an HTTP error.
fn refusal(reply: &[u8]) -> Option<Error> {
    let mut reply: Value = serde_json::from_slice(reply).ok()?;
    if let Some(text) = reply["result"]["content"][0]["text"].as_str() {
        reply = serde_json::from_str(text).ok()?;
    }
    Error::deserialize(&reply["error"]).ok()
}

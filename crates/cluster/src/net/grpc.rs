//! The real [`Transport`]: gRPC over mutual TLS, with a connection of its own for each stream.

use std::{
    error::Error,
    io,
    net::{SocketAddr, UdpSocket},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use futures::{StreamExt, future, stream::BoxStream};
use hubbub_proto::{
    Frames, Greeting, Intro,
    peer_client::PeerClient,
    peer_server::{Peer, PeerServer},
};
use parking_lot::Mutex;
use prost::Message;
use tonic::{
    Code, Request, Response, Status, Streaming,
    metadata::MetadataValue,
    transport::{Channel, ClientTlsConfig, Endpoint, Server, server::TcpIncoming},
};

use super::{FrameStream, Listener, Secret, Transport};
use crate::StartError;

const INTRO_HEADER: &str = "hubbub-intro-bin";
const MESSAGE_BYTES_MAX: usize = 64 << 20;
const WINDOW_BYTES: u32 = 8 << 20;
/// A silent peer is given up after the interval plus the time-out.
const PING_INTERVAL: Duration = Duration::from_millis(500);
const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// The accepting side has nobody waiting on it, so it can be patient.
const SERVER_PATIENCE: Duration = Duration::from_secs(5);

pub struct Grpc {
    address: SocketAddr,
    client_tls: ClientTlsConfig,
    server: Mutex<Option<(Server, TcpIncoming)>>,
}

impl Grpc {
    pub fn bind(address: SocketAddr, secret: &Secret) -> Result<Self, StartError> {
        let bind = || {
            let (server_tls, client_tls) = secret.tls().map_err(io::Error::other)?;
            let server = Server::builder()
                .tls_config(server_tls.timeout(SERVER_PATIENCE))
                .map_err(io::Error::other)?
                .initial_stream_window_size(WINDOW_BYTES)
                .initial_connection_window_size(WINDOW_BYTES)
                .http2_keepalive_interval(Some(SERVER_PATIENCE))
                .http2_keepalive_timeout(Some(SERVER_PATIENCE));
            let incoming = TcpIncoming::bind(address)?.with_nodelay(Some(true));
            Ok(Self {
                address: incoming.local_addr()?,
                client_tls,
                server: Mutex::new(Some((server, incoming))),
            })
        };
        bind().map_err(|cause| StartError::Listen { address, cause })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    async fn connect(&self, address: &str) -> Result<PeerClient<Channel>, String> {
        let endpoint = Endpoint::from_shared(format!("https://{address}"))
            .and_then(|endpoint| endpoint.tls_config(self.client_tls.clone()))
            .map_err(|error| explain(&error))?
            .tcp_nodelay(true)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT);
        let channel = endpoint.connect().await.map_err(|error| explain(&error))?;
        Ok(PeerClient::new(channel).max_decoding_message_size(MESSAGE_BYTES_MAX))
    }
}

#[async_trait]
impl Transport for Grpc {
    async fn listen(&self, listener: Arc<dyn Listener>) -> io::Error {
        let Some((mut server, incoming)) = self.server.lock().take() else {
            return io::ErrorKind::AddrInUse.into();
        };
        let service =
            PeerServer::new(Service(listener)).max_decoding_message_size(MESSAGE_BYTES_MAX);
        // Having a shutdown signal makes tonic close its connections when this future is dropped.
        let served = server
            .add_service(service)
            .serve_with_incoming_shutdown(incoming, future::pending())
            .await;
        served.err().map_or(io::ErrorKind::ConnectionAborted.into(), io::Error::other)
    }

    async fn resolve(&self, name: &str) -> Result<Vec<SocketAddr>, String> {
        let addresses = tokio::net::lookup_host(name).await;
        addresses.map(Iterator::collect).map_err(|error| format!("does not resolve ({error})"))
    }

    fn address_toward(&self, peer: SocketAddr) -> Option<SocketAddr> {
        // Connecting a UDP socket picks a route and sends nothing.
        let socket = UdpSocket::bind((self.address.ip(), 0)).ok()?;
        socket.connect(peer).ok()?;
        Some(SocketAddr::new(socket.local_addr().ok()?.ip().to_canonical(), self.address.port()))
    }

    async fn hello(&self, address: &str, greeting: Greeting) -> Result<Greeting, String> {
        self.connect(address)
            .await?
            .hello(greeting)
            .await
            .map(Response::into_inner)
            .map_err(refused)
    }

    async fn open(
        &self,
        address: &str,
        intro: Intro,
        requests: FrameStream,
    ) -> Result<FrameStream, String> {
        let mut request = Request::new(requests);
        request
            .metadata_mut()
            .insert_bin(INTRO_HEADER, MetadataValue::from_bytes(&intro.encode_to_vec()));
        let mut client = self.connect(address).await?;
        let exchange: future::BoxFuture<_> = Box::pin(client.exchange(request));
        Ok(until_error(exchange.await.map_err(refused)?.into_inner()))
    }
}

struct Service(Arc<dyn Listener>);

#[async_trait]
impl Peer for Service {
    type ExchangeStream = BoxStream<'static, Result<Frames, Status>>;

    async fn hello(&self, request: Request<Greeting>) -> Result<Response<Greeting>, Status> {
        Ok(Response::new(self.0.hello(request.into_inner())))
    }

    async fn exchange(
        &self,
        request: Request<Streaming<Frames>>,
    ) -> Result<Response<Self::ExchangeStream>, Status> {
        let header =
            request.metadata().get_bin(INTRO_HEADER).and_then(|header| header.to_bytes().ok());
        let intro = header.and_then(|bytes| Intro::decode(bytes).ok());
        let intro = intro.ok_or_else(|| {
            Status::invalid_argument(format!("{INTRO_HEADER} is missing or malformed"))
        })?;
        let replies = self.0.clone().accept(intro, until_error(request.into_inner()));
        Ok(Response::new(replies.map_err(Status::failed_precondition)?.map(Ok).boxed()))
    }
}

fn until_error(frames: Streaming<Frames>) -> FrameStream {
    frames.scan((), |(), frames| future::ready(frames.ok())).boxed()
}

fn refused(status: Status) -> String {
    if status.code() == Code::FailedPrecondition {
        status.message().to_owned()
    } else {
        explain(&status)
    }
}

fn explain(mut error: &(dyn Error + 'static)) -> String {
    loop {
        // An `io::Error` leaves what it wraps out of its chain of sources.
        let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
        match (error.downcast_ref(), wrapped.map(|inner| inner as _).or_else(|| error.source())) {
            (Some(rustls::Error::InvalidCertificate(_)), _) => {
                return "has a different HUBBUB_CLUSTER_SECRET".into();
            }
            (Some(rustls::Error::InvalidMessage(_)), _) => {
                return "is not a node's cluster port".into();
            }
            (_, Some(source)) => error = source,
            (_, None) => return format!("does not answer ({error})"),
        }
    }
}

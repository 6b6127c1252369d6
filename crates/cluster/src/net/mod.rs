//! Requests between nodes.
//!
//! A [`Transport`] offers ordered streams to an address. [`Peers`] keeps one [`Session`] per peer
//! and [`Lane`] on top of it, and a session sends whatever requests are waiting as one message.

mod directory;
mod grpc;
mod peers;
mod responder;
mod secret;
mod session;

use std::{io, net::SocketAddr, sync::Arc};

use async_trait::async_trait;
use futures::stream::BoxStream;
use hubbub_proto::{Frames, Greeting, Intro};

pub use self::{
    directory::Directory,
    grpc::Grpc,
    peers::{Lane, Peers},
    responder::{Reply, respond},
    secret::Secret,
    session::{Session, Undelivered},
};

/// Ends when the connection does, for whatever reason.
pub type FrameStream = BoxStream<'static, Frames>;

/// How nodes reach each other. An error is a phrase about the peer, such as "does not answer".
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Serves other nodes until the future is dropped, or fails.
    async fn listen(&self, listener: Arc<dyn Listener>) -> io::Error;

    async fn resolve(&self, name: &str) -> Result<Vec<SocketAddr>, String>;

    /// This node's address as seen from `peer`.
    fn address_toward(&self, peer: SocketAddr) -> Option<SocketAddr>;

    async fn hello(&self, address: &str, greeting: Greeting) -> Result<Greeting, String>;

    /// Returns the stream of replies once the peer has accepted the intro.
    async fn open(
        &self,
        address: &str,
        intro: Intro,
        requests: FrameStream,
    ) -> Result<FrameStream, String>;
}

/// The other end of [`Transport::hello`] and [`Transport::open`].
pub trait Listener: Send + Sync + 'static {
    fn hello(&self, greeting: Greeting) -> Greeting;

    fn accept(self: Arc<Self>, intro: Intro, requests: FrameStream) -> Result<FrameStream, String>;
}

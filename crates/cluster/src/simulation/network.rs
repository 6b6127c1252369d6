//! Connections that behave as TCP's do: ordered, late when a link is down, and broken by silence.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    io,
    net::SocketAddr,
    sync::Arc,
};

use async_trait::async_trait;
use futures::{
    SinkExt, StreamExt,
    channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded},
    future::ready,
};
use hubbub_proto::{Frames, Greeting, Intro, Kind};
use parking_lot::Mutex;

use super::world::TICK_MS;
use crate::net::{FrameStream, Listener, Transport};

/// As long as the real transport's keep-alive takes.
const SILENCE_MAX_MS: u64 = 1500;

#[derive(Clone)]
enum Packet {
    Hello(Greeting),
    Intro(Intro),
    Verdict(Result<(), String>),
    Frames(Frames),
}

type End = (UnboundedSender<Packet>, UnboundedReceiver<Packet>);

struct Pipe {
    input: UnboundedReceiver<Packet>,
    /// With the time of arrival. `None` is the end.
    in_transit: VecDeque<(u64, Option<Packet>)>,
    output: UnboundedSender<Packet>,
    has_ended: bool,
}

struct Connection {
    client: usize,
    server: usize,
    up: Pipe,
    down: Pipe,
    silent_ms: u64,
    /// A side lost its power, so nothing more gets through.
    is_cut: bool,
    /// One of Raft's requests, to be delivered again later.
    echo: Option<Frames>,
}

#[derive(Default)]
pub struct Network {
    now_ms: u64,
    /// Which host has each address, and its listener while it runs.
    addresses: BTreeMap<String, (usize, UnboundedSender<End>)>,
    connections: Vec<Connection>,
    /// From, to.
    pub blocked: BTreeSet<(usize, usize)>,
    pub paused: BTreeSet<usize>,
    /// Above 0, packets are delayed by up to this, and some are repeated.
    pub jitter_ms: u64,
}

impl Pipe {
    fn new() -> (UnboundedSender<Packet>, Self, UnboundedReceiver<Packet>) {
        let ((sender, input), (output, receiver)) = (unbounded(), unbounded());
        (sender, Self { input, in_transit: VecDeque::new(), output, has_ended: false }, receiver)
    }

    fn step(&mut self, now_ms: u64, jitter_ms: u64, is_open: bool) {
        while !self.has_ended {
            let packet = match self.input.try_recv() {
                Err(error) if error.is_empty() => break,
                received => received.ok(),
            };
            self.has_ended = packet.is_none();
            let delay_ms = if jitter_ms > 0 { rand::random_range(0..jitter_ms) } else { 0 };
            self.in_transit.push_back((now_ms + delay_ms, packet));
        }
        while let Some((_, packet)) =
            self.in_transit.pop_front_if(|(due, _)| is_open && *due <= now_ms)
        {
            match packet {
                Some(packet) => drop(self.output.unbounded_send(packet)),
                None => self.output.close_channel(),
            }
        }
    }
}

impl Connection {
    fn repeat_something(&mut self) {
        if let Some((_, Some(Packet::Frames(message)))) = self.up.in_transit.back() {
            let mut frames = message.frames.clone();
            frames
                .retain(|frame| matches!(frame.kind(), Kind::Append | Kind::Vote | Kind::PreVote));
            frames.iter_mut().for_each(|frame| frame.id = u64::MAX - frame.id);
            let earlier = self.echo.replace(Frames { frames });
            self.up.in_transit.extend(earlier.map(|frames| (0, Some(Packet::Frames(frames)))));
        }
    }
}

impl Network {
    pub fn step(&mut self) {
        self.now_ms += TICK_MS;
        let Self { now_ms, jitter_ms, ref blocked, ref paused, .. } = *self;
        self.connections.retain_mut(|link| {
            let is_open = |from, to| !link.is_cut && !blocked.contains(&(from, to));
            let (up, down) = (is_open(link.client, link.server), is_open(link.server, link.client));
            link.up.step(now_ms, jitter_ms, up);
            link.down.step(now_ms, jitter_ms, down);
            if jitter_ms > 0 && rand::random_bool(0.02) {
                link.repeat_something();
            }
            let is_silent = !up || !down || paused.contains(&link.server);
            link.silent_ms = if is_silent { link.silent_ms + TICK_MS } else { 0 };
            if link.silent_ms > SILENCE_MAX_MS {
                // What the client sent before it gave up may still arrive, much later.
                link.down.output.close_channel();
                link.up.input.close();
            }
            let is_over = link.up.output.is_closed() || link.is_cut;
            !(is_over && link.down.output.is_closed())
        });
    }

    /// The host vanishes without closing anything.
    pub fn cut(&mut self, host: usize) {
        self.addresses.retain(|_, (owner, _)| *owner != host);
        for link in &mut self.connections {
            link.is_cut |= link.client == host || link.server == host;
        }
    }

    /// `None` if nothing at all is at the address.
    fn dial(&mut self, client: usize, address: &str) -> Option<End> {
        let (server, listener) = self.addresses.get(address)?;
        let ((to_server, up, at_server), (to_client, down, at_client)) = (Pipe::new(), Pipe::new());
        let _ = listener.unbounded_send((to_client, at_server));
        let (server, silent_ms, is_cut, echo) = (*server, 0, false, None);
        self.connections.push(Connection { client, server, up, down, silent_ms, is_cut, echo });
        Some((to_server, at_client))
    }
}

pub struct SimTransport {
    pub network: Arc<Mutex<Network>>,
    pub host: usize,
    pub address: SocketAddr,
}

impl SimTransport {
    async fn ask(&self, address: &str, packet: Packet) -> Result<(Packet, End), String> {
        let dialed = self.network.lock().dial(self.host, address);
        let Some((sender, mut receiver)) = dialed else { return std::future::pending().await };
        let _ = sender.unbounded_send(packet);
        Ok((receiver.next().await.ok_or("does not answer")?, (sender, receiver)))
    }
}

fn frames(packets: UnboundedReceiver<Packet>) -> FrameStream {
    packets
        .filter_map(|packet| {
            ready(if let Packet::Frames(frames) = packet { Some(frames) } else { None })
        })
        .boxed()
}

async fn pump(frames: FrameStream, mut sender: UnboundedSender<Packet>) {
    let _ = sender.send_all(&mut frames.map(|frames| Ok(Packet::Frames(frames)))).await;
}

async fn serve(listener: Arc<dyn Listener>, (sender, mut receiver): End) {
    match receiver.next().await {
        Some(Packet::Hello(greeting)) => {
            let _ = sender.unbounded_send(Packet::Hello(listener.hello(greeting)));
        }
        Some(Packet::Intro(intro)) => match listener.accept(intro, frames(receiver)) {
            Ok(replies) => {
                let _ = sender.unbounded_send(Packet::Verdict(Ok(())));
                pump(replies, sender).await;
            }
            Err(refusal) => drop(sender.unbounded_send(Packet::Verdict(Err(refusal)))),
        },
        _ => {}
    }
}

#[async_trait]
impl Transport for SimTransport {
    async fn listen(&self, listener: Arc<dyn Listener>) -> io::Error {
        let (sender, mut callers) = unbounded();
        self.network.lock().addresses.insert(self.address.to_string(), (self.host, sender));
        while let Some(end) = callers.next().await {
            tokio::spawn(serve(listener.clone(), end));
        }
        io::ErrorKind::ConnectionAborted.into()
    }

    async fn resolve(&self, name: &str) -> Result<Vec<SocketAddr>, String> {
        Ok(vec![name.parse().unwrap()])
    }

    fn address_toward(&self, _: SocketAddr) -> Option<SocketAddr> {
        Some(self.address)
    }

    async fn hello(&self, address: &str, greeting: Greeting) -> Result<Greeting, String> {
        match self.ask(address, Packet::Hello(greeting)).await? {
            (Packet::Hello(answer), _) => Ok(answer),
            _ => unreachable!("a hello is answered by a hello"),
        }
    }

    async fn open(
        &self,
        address: &str,
        intro: Intro,
        requests: FrameStream,
    ) -> Result<FrameStream, String> {
        let (verdict, (sender, receiver)) = self.ask(address, Packet::Intro(intro)).await?;
        if let Packet::Verdict(Err(refusal)) = verdict {
            return Err(refusal);
        }
        tokio::spawn(pump(requests, sender));
        Ok(frames(receiver))
    }
}

//! Ports that stay a test's own, even while its node is down.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::net::TcpSocket;

/// Below the ephemeral range of Linux and macOS, so no outgoing connection is given one.
const PORTS: Range<u32> = 20_000..32_000;

/// A loopback TCP port. The claim is the UDP port of the same number: the kernel gives that to one
/// test at a time, across processes, and takes it back however the test ends.
pub struct Port(UdpSocket);

impl Port {
    pub fn claim() -> Self {
        static TRIED: AtomicU32 = AtomicU32::new(0);
        let claimed = PORTS.into_iter().find_map(|_| {
            let next =
                std::process::id().wrapping_mul(499) / 2 + TRIED.fetch_add(1, Ordering::Relaxed);
            let port = PORTS.start + next % PORTS.len() as u32;
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port as u16));
            let claim = UdpSocket::bind(address).ok()?;
            // The probe never listens, so it is harmless in a child that another test is forking.
            let probe = TcpSocket::new_v4().unwrap();
            probe.set_reuseaddr(true).unwrap();
            probe.bind(address).ok().map(|()| Self(claim))
        });
        claimed.expect("no loopback port is free")
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }
}

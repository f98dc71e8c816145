//! Where a personal portal listens: one port on both loopback addresses, and a private socket for `ssh -L`.

use std::{
    fs,
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use anyhow::Context;
use futures_util::future::join_all;
use portico_host::{host_name, private};
use portico_worker::upstream::is_own_account;
use tokio::net::{TcpListener, UnixListener};

use super::state::Address;
use crate::{connection::accept_all, front::Server, peer::Peer};

const DEFAULT_PORT: u16 = 8080;
const PORTS_TO_TRY: usize = 20;

/// The port that was asked for. Zero is any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wish(u16);

impl FromStr for Wish {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.parse::<SocketAddr>() {
            Ok(address) if address.ip() == Ipv4Addr::LOCALHOST || address.ip() == Ipv6Addr::LOCALHOST => {
                Ok(Self(address.port()))
            }
            Ok(_) => Err("a personal portal listens only on 127.0.0.1 and ::1. Reach it with ssh -L".to_owned()),
            Err(_) => {
                let port = text.trim_start_matches("localhost").trim_start_matches(':').parse();
                port.map(Self).map_err(|_| "write a port, as in 8080 or 127.0.0.1:8080".to_owned())
            }
        }
    }
}

impl Wish {
    /// Open tabs and bookmarks go on working if the port stays the same.
    pub fn port(last: Option<u16>) -> Self {
        Self(last.unwrap_or(DEFAULT_PORT))
    }

    pub fn taken_port(self, got: &Address) -> Option<u16> {
        Some(self.0).filter(|port| ![0, got.port].contains(port))
    }
}

pub struct Listeners {
    pub address: Address,
    loopback: Vec<TcpListener>,
    private: UnixListener,
}

impl Listeners {
    pub async fn bind(wish: Wish, instance: &str) -> anyhow::Result<Self> {
        let (port, loopback) = bind_any_port(wish).await.context("no port could be opened")?;
        let socket = private::socket_folder()?.join(format!("front-{instance}.sock"));
        fs::remove_file(&socket).ok();
        let private = UnixListener::bind(&socket).with_context(|| format!("{} cannot be made", socket.display()))?;
        Ok(Self { address: Address { host: host_name(), port, socket }, loopback, private })
    }

    pub async fn serve(&self, server: Server) {
        let on_loopback = self.loopback.iter().map(|listener| {
            accept_all(async || {
                let (stream, theirs) = listener.accept().await?;
                let peer = Peer::on_loopback(theirs, stream.local_addr()?);
                stream.set_nodelay(true).map(|()| server.clone().serve(stream, peer))
            })
        });
        let on_private = accept_all(async || {
            let (stream, _) = self.private.accept().await?;
            let serving = is_own_account(&stream).then(|| server.clone().serve(stream, Peer::own_account()));
            serving.ok_or(ErrorKind::PermissionDenied.into())
        });
        tokio::join!(join_all(on_loopback), on_private);
    }
}

impl Drop for Listeners {
    fn drop(&mut self) {
        fs::remove_file(&self.address.socket).ok();
    }
}

async fn bind_any_port(Wish(first): Wish) -> io::Result<(u16, Vec<TcpListener>)> {
    let nearby = (first..=u16::MAX).take(if first == 0 { 0 } else { PORTS_TO_TRY });
    for port in nearby.chain([0; PORTS_TO_TRY]) {
        match bind_both(port).await {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            outcome => return outcome,
        }
    }
    Err(ErrorKind::AddrInUse.into())
}

/// Browsers try both addresses for `localhost`, so another account could take the one that we left free.
async fn bind_both(port: u16) -> io::Result<(u16, Vec<TcpListener>)> {
    let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let port = first.local_addr()?.port();
    match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await {
        Ok(second) => Ok((port, vec![first, second])),
        Err(error) if error.kind() == ErrorKind::AddrInUse => Err(error),
        // The machine has no IPv6.
        Err(_) => Ok((port, vec![first])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_can_be_asked_for() {
        for text in ["81", ":81", "localhost:81", "127.0.0.1:81", "[::1]:81", " 81 "] {
            assert_eq!(text.parse(), Ok(Wish(81)), "{text}");
        }
        assert!("0.0.0.0:81".parse::<Wish>().unwrap_err().contains("ssh -L"));
        assert!("example.org:81".parse::<Wish>().is_err());
    }
}

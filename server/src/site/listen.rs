//! Where a site listens: on the sockets that systemd hands it, or else on those that its configuration names.

use std::{
    fmt, fs,
    net::TcpListener,
    os::unix::{
        fs::{FileTypeExt, MetadataExt},
        net::{UnixListener, UnixStream},
    },
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use listenfd::ListenFd;
use rustix::{fs::Mode, process::umask};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::TlsAcceptor;

use super::config::{Config, Listen, is_loopback};
use crate::{connection::accept_all, front::Server, peer::Peer};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Listeners {
    sockets: Vec<UnixListener>,
    ports: Vec<TcpListener>,
    /// Browsers send the cookies of `localhost` to every account's servers there.
    is_on_loopback: bool,
}

impl Listeners {
    pub fn bind(config: &Config) -> Result<Self> {
        let mut all = Self { is_on_loopback: is_loopback(&config.url.0), ..Self::default() };
        let mut given = ListenFd::from_env();
        for index in 0..given.len() {
            match given.take_unix_listener(index) {
                Ok(socket) => all.sockets.extend(socket),
                Err(_) => all.ports.extend(given.take_tcp_listener(index).context("systemd's socket cannot be used")?),
            }
        }
        for listen in if given.len() == 0 { config.listens() } else { Vec::new() } {
            match listen {
                Listen::Socket(path) => all
                    .sockets
                    .push(bind_socket(&path).with_context(|| format!("cannot listen on {}", path.display()))?),
                Listen::Port(address) => {
                    all.ports.push(bind_port(address).with_context(|| format!("cannot listen on {address}"))?)
                }
            }
        }
        ensure!(
            config.tls.is_none() || !all.ports.is_empty(),
            "[tls] is for ports, and listen names none. Behind a proxy, leave [tls] out"
        );
        for socket in &all.sockets {
            let address = socket.local_addr()?;
            let is_closed =
                address.as_pathname().is_some_and(|path| path.metadata().is_ok_and(|file| file.mode() & 0o002 == 0));
            ensure!(is_closed, "every account can open {address:?} and pass for the proxy. Set SocketMode=0660");
        }
        Ok(all)
    }

    pub async fn serve(self, server: Server, tls: Option<TlsAcceptor>) -> Result<()> {
        let (server, tls, is_on_loopback) = (&server, &tls, self.is_on_loopback);
        let on_socket = async |listener: UnixListener| {
            listener.set_nonblocking(true)?;
            let listener = tokio::net::UnixListener::from_std(listener)?;
            accept_all(async || Ok(server.clone().serve(listener.accept().await?.0, Peer::PROXY))).await;
            anyhow::Ok(())
        };
        let on_port = async |listener: TcpListener| {
            listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let accept = async || {
                let (stream, theirs) = listener.accept().await?;
                let peer =
                    if is_on_loopback { Peer::on_loopback(theirs, stream.local_addr()?) } else { Peer::at(theirs) };
                stream.set_nodelay(true).map(|()| speak(server.clone(), stream, peer, tls.clone()))
            };
            accept_all(accept).await;
            anyhow::Ok(())
        };
        tokio::try_join!(
            try_join_all(self.sockets.into_iter().map(on_socket)),
            try_join_all(self.ports.into_iter().map(on_port))
        )?;
        Ok(())
    }
}

impl fmt::Display for Listeners {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sockets = self
            .sockets
            .iter()
            .filter_map(|socket| Some(socket.local_addr().ok()?.as_pathname()?.display().to_string()));
        let ports = self.ports.iter().filter_map(|port| Some(port.local_addr().ok()?.to_string()));
        out.write_str(&sockets.chain(ports).collect::<Vec<_>>().join(" "))
    }
}

async fn speak(server: Server, stream: TcpStream, peer: Peer, tls: Option<TlsAcceptor>) {
    let Some(tls) = tls else { return Box::pin(server.serve(stream, peer)).await };
    let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, Box::pin(tls.accept(stream))).await else { return };
    if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
        Box::pin(server.serve_http2(stream, peer)).await;
    } else {
        Box::pin(server.serve(stream, peer)).await;
    }
}

/// Only the front's own group can open it, and the proxy's account is added to that.
fn bind_socket(path: &Path) -> Result<UnixListener> {
    ensure!(UnixStream::connect(path).is_err(), "something else is listening there");
    if path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket()) {
        fs::remove_file(path)?;
    }
    let usual = umask(Mode::from_bits_truncate(0o117));
    let bound = UnixListener::bind(path);
    umask(usual);
    Ok(bound?)
}

fn bind_port(address: std::net::SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).map_err(|error| match error.kind() {
        std::io::ErrorKind::PermissionDenied => anyhow::anyhow!("a port below 1024 needs systemd's socket, or a proxy"),
        _ => error.into(),
    })?;
    // After a restart every open tab comes back at once, which the usual queue of 128 is too short for.
    rustix::net::listen(&listener, i32::MAX)?;
    Ok(listener)
}

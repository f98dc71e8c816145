//! The worker's end of the way to an app: mutual TLS to the relay, and the app's own secret on each request.

use std::{io, sync::Arc, time::Duration};

use axum::body::Body;
use http::{HeaderValue, Request, Response, header::AUTHORIZATION};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::folder::{Access, Address};
use crate::{
    relay::Keys,
    upstream::{Until, Upstream},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Tunnel {
    relay: Arc<Relay>,
    upstream: Upstream,
    authorization: HeaderValue,
}

struct Relay {
    address: Address,
    connector: TlsConnector,
}

impl Tunnel {
    pub fn new(address: Address, access: Access) -> anyhow::Result<Self> {
        let relay = Arc::new(Relay { address, connector: access.keys.connector()? });
        let dialed = relay.clone();
        let upstream = Upstream::new(move || dialed.clone().dial());
        Ok(Self { relay, upstream, authorization: access.authorization.try_into()? })
    }

    pub async fn test(&self) -> io::Result<()> {
        self.relay.clone().dial().await.map(drop)
    }

    pub async fn forward(&self, mut request: Request<Body>, until: impl Until) -> io::Result<Response<Body>> {
        request.headers_mut().insert(AUTHORIZATION, self.authorization.clone());
        self.upstream.forward(request, until).await
    }
}

impl Relay {
    async fn dial(self: Arc<Self>) -> io::Result<TlsStream<TcpStream>> {
        let mut failure = io::Error::other("the relay gave no address");
        for host in &self.address.hosts {
            let connect = async {
                let stream = TcpStream::connect((host.as_str(), self.address.port)).await?;
                stream.set_nodelay(true)?;
                self.connector.connect(Keys::relay_name(), stream).await
            };
            match timeout(CONNECT_TIMEOUT, connect).await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
                Ok(stream) => return Ok(stream),
                Err(error) => failure = io::Error::other(format!("{host}, port {}: {error}", self.address.port)),
            }
        }
        Err(failure)
    }
}

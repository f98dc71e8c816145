//! One hop of the data path: a pool of HTTP/1.1 connections to the next process, which also carries WebSockets.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use axum::body::{Body, BodyDataStream};
use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, select},
};
use http::{
    HeaderMap, HeaderValue, Request, Response, StatusCode, Uri, Version,
    header::{CONNECTION, UPGRADE},
    uri::{Authority, Scheme},
};
use hyper::upgrade::OnUpgrade;
use hyper_util::{
    client::legacy::{
        Client,
        connect::{Connected, Connection},
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::UnixStream,
};

const LINGER: Duration = Duration::from_secs(2);
const COPY_BUFFER_BYTES: usize = 16 << 10;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for S {}

/// What cuts a connection short.
pub trait Until: Future<Output = ()> + Send + 'static {}
impl<F: Future<Output = ()> + Send + 'static> Until for F {}

/// Both ends of a private socket check who is at the other.
pub fn is_account(stream: &UnixStream, uid: u32) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == uid)
}

pub fn is_own_account(stream: &UnixStream) -> bool {
    is_account(stream, rustix::process::geteuid().as_raw())
}

/// Reads on for a moment and throws it away. Hanging up on a sender that is still writing would lose it our reply.
pub fn discard_rest(mut body: BodyDataStream) {
    tokio::spawn(tokio::time::timeout(LINGER, async move { while let Some(Ok(_)) = body.next().await {} }));
}

/// Copies both ways until both sides have closed.
pub async fn splice(mut near: impl Stream, mut far: impl Stream) {
    tokio::io::copy_bidirectional_with_sizes(&mut near, &mut far, COPY_BUFFER_BYTES, COPY_BUFFER_BYTES).await.ok();
}

#[derive(Clone)]
pub struct Upstream(Client<Dialer, Body>);

impl Upstream {
    pub fn new<S: Stream, F>(dial: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<S>> + Send + 'static,
    {
        let dial = move || dial().map(|stream| Ok(TokioIo::new(Dialed(Box::new(stream?))))).boxed();
        Self(Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(Dialer(Arc::new(dial))))
    }

    /// The path and the `Host` header go on unchanged.
    pub async fn send(&self, mut request: Request<Body>) -> io::Result<Response<Body>> {
        let mut uri = std::mem::take(request.uri_mut()).into_parts();
        (uri.scheme, uri.authority) = (Some(Scheme::HTTP), Some(Authority::from_static("localhost")));
        *request.uri_mut() = Uri::from_parts(uri).map_err(io::Error::other)?;
        *request.version_mut() = Version::HTTP_11;
        match self.0.request(request).await {
            Ok(response) => Ok(response.map(Body::new)),
            Err(error) => Err(io::Error::other(anyhow::Error::new(error).root_cause().to_string())),
        }
    }

    /// Passes a client's request on. If it becomes a WebSocket, that lasts until either side closes or `until` ends.
    pub async fn forward(&self, mut request: Request<Body>, until: impl Until) -> io::Result<Response<Body>> {
        let near = request.extensions_mut().remove::<OnUpgrade>();
        reset_hop_headers(request.headers_mut(), near.is_some());
        let mut response = self.send(request).await?;
        let near = near.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS);
        reset_hop_headers(response.headers_mut(), near.is_some());
        if let Some(near) = near {
            let far = hyper::upgrade::on(&mut response);
            let carry = async {
                if let Ok((near, far)) = tokio::try_join!(near, far) {
                    splice(TokioIo::new(near), TokioIo::new(far)).await;
                }
            };
            tokio::spawn(select(Box::pin(carry), Box::pin(until)).map(drop));
        }
        Ok(response)
    }
}

fn reset_hop_headers(headers: &mut HeaderMap, upgrading: bool) {
    if upgrading {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    } else if headers.remove(CONNECTION).is_some() {
        headers.remove(UPGRADE);
        headers.remove("keep-alive");
    }
}

type Dialing = BoxFuture<'static, io::Result<TokioIo<Dialed>>>;

#[derive(Clone)]
struct Dialer(Arc<dyn Fn() -> Dialing + Send + Sync>);

impl tower::Service<Uri> for Dialer {
    type Response = TokioIo<Dialed>;
    type Error = io::Error;
    type Future = Dialing;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Dialing {
        (self.0)()
    }
}

/// Exists only because the pool wants [`Connection`] of its streams.
struct Dialed(Box<dyn Stream>);

impl Connection for Dialed {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl AsyncRead for Dialed {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Dialed {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

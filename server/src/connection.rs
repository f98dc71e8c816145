//! Accepts connections, and speaks HTTP on them.

use std::{
    io,
    pin::{Pin, pin},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    task::{Context, Poll},
    time::Duration,
};

use axum::body::{Body, Bytes, HttpBody};
use http::Request;
use hyper::{
    body::{Frame, Incoming, SizeHint},
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use portico_worker::upstream::{Stream, discard_rest};
use tokio::{runtime::Handle, time::timeout};

use crate::{front::Server, peer::Peer};

/// For a request's headers, and so also for a connection that sits idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
const AFTER_ACCEPT_FAILURE: Duration = Duration::from_millis(100);
/// What an upload may have in flight. hyper's 1 MiB would hold one to 10 MB/s on a 100 ms link.
const STREAM_WINDOW_BYTES: u32 = 4 << 20;

/// `accept` gives the work of serving the next connection.
pub async fn accept_all<F: Future<Output: Send> + Send + 'static>(accept: impl AsyncFn() -> io::Result<F>) {
    loop {
        match accept().await {
            Ok(serving) => drop(tokio::spawn(serving)),
            Err(_) => tokio::time::sleep(AFTER_ACCEPT_FAILURE).await,
        }
    }
}

/// A request that is refused unread would reset its stream, and some releases of curl then show that and not the
/// refusal. So the rest of it is read and thrown away for a moment.
fn lingering(body: Incoming) -> Body {
    struct Lingering(Option<Incoming>);

    impl HttpBody for Lingering {
        type Data = Bytes;
        type Error = hyper::Error;

        fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
            self.0.as_mut().map_or(Poll::Ready(None), |body| Pin::new(body).poll_frame(context))
        }

        fn size_hint(&self) -> SizeHint {
            self.0.as_ref().map(Incoming::size_hint).unwrap_or_default()
        }
    }

    impl Drop for Lingering {
        fn drop(&mut self) {
            // There is no runtime any more while the portal stops.
            if let Some(rest) = self.0.take().filter(|body| !body.is_end_stream() && Handle::try_current().is_ok()) {
                discard_rest(Body::new(rest).into_data_stream());
            }
        }
    }

    if body.is_end_stream() { Body::empty() } else { Body::new(Lingering(Some(body))) }
}

impl Server {
    pub async fn serve(self, stream: impl Stream, peer: Peer) {
        let answer = service_fn(move |request: Request<Incoming>| self.clone().answer(request.map(Body::new), peer));
        let mut connection = http1::Builder::new();
        connection.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        connection.serve_connection(TokioIo::new(stream), answer).with_upgrades().await.ok();
    }

    /// WebSockets are not offered here, so a browser opens an HTTP/1.1 connection for each.
    pub async fn serve_http2(self, stream: impl Stream, peer: Peer) {
        let has_asked = &AtomicBool::new(false);
        let answer = service_fn(move |request: Request<Incoming>| {
            has_asked.store(true, Relaxed);
            self.clone().answer(request.map(lingering), peer)
        });
        let mut connection = http2::Builder::new(TokioExecutor::new());
        connection.timer(TokioTimer::new()).keep_alive_interval(HEADER_TIMEOUT).max_header_list_size(64 << 10);
        // With room for more than one stream's worth, an upload to a hung disk does not stop the tab's other requests.
        connection
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(2 * STREAM_WINDOW_BYTES);
        // hyper would wait for ever for a client that never begins.
        let mut serving = pin!(connection.serve_connection(TokioIo::new(stream), answer));
        if timeout(HEADER_TIMEOUT, serving.as_mut()).await.is_err() && has_asked.load(Relaxed) {
            serving.await.ok();
        }
    }
}

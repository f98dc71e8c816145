//! Accepts connections, and speaks HTTP on them.

use std::{
    io,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use axum::body::Body;
use http::Request;
use hyper::{
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use portico_worker::upstream::Stream;
use tokio::time::timeout;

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
            self.clone().answer(request.map(Body::new), peer)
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

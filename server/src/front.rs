//! The front: it signs people in, renders pages, and passes everything else to their worker.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    middleware::{from_fn_with_state, map_response},
    response::{IntoResponse, Response},
    routing::get,
};
use http::{HeaderName, HeaderValue, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use portico_host::News;
use portico_worker::upstream::Stream;
use sqlx::SqlitePool;
use tower::ServiceExt;

use crate::{
    api, apps, assets,
    auth::{self, Credentials},
    events,
    feeds::Feeds,
    origin::Origin,
    pages,
    peer::Peer,
    worker::Worker,
};

/// For a request's headers, and so also for a connection that sits idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
/// Unless a reply says otherwise, it may do nothing in a browser.
const DEFAULT_HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; frame-ancestors 'none'"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
    // With "no-referrer", a browser would also hide the Origin of our own forms.
    (header::REFERRER_POLICY, "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub struct Front {
    pub credentials: Credentials,
    pub worker: Worker,
    pub feeds: Feeds,
    /// To open tabs.
    pub news: News,
}

/// What every handler is given.
pub type Shared = State<Arc<Front>>;

#[derive(Clone)]
pub struct Server {
    front: Arc<Front>,
    portal: Router,
}

impl Server {
    /// Cookies ignore ports, so `instance` keeps two portals on one computer from replacing each other's.
    pub fn start(database: SqlitePool, worker: Worker, instance: &str) -> Self {
        let news = News::default();
        let feeds = Feeds::new(&worker, &news);
        let front = Arc::new(Front { credentials: Credentials::new(database.clone()), worker, feeds, news });
        tokio::spawn(events::pass_on_workers_news(front.clone()));
        tokio::spawn(crate::feeds::poll_while_watched(front.clone()));
        tokio::spawn(auth::sweep(front.clone(), database.clone()));

        let api = api::routes(&front);
        let signed_in = pages::routes(api.clone()).merge(assets::routes()).merge(apps::routes());
        let signed_in = signed_in.merge(auth::sign_out_route()).with_state(front.clone()).merge(api);
        let portal = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .merge(auth::sign_in_route().with_state(front.clone()))
            .merge(signed_in.layer(from_fn_with_state(front.clone(), auth::gate)))
            .layer(auth::cookie_layer(database, instance))
            .layer(map_response(with_default_headers));
        Self { front, portal }
    }

    pub async fn serve(self, stream: impl Stream, peer: Peer) {
        let answer = service_fn(move |request: Request<Incoming>| self.clone().answer(request.map(Body::new), peer));
        let mut connection = http1::Builder::new();
        connection.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        connection.serve_connection(TokioIo::new(stream), answer).with_upgrades().await.ok();
    }

    /// An app's requests never enter the portal's router.
    async fn answer(self, mut request: Request, peer: Peer) -> Result<Response, Infallible> {
        let origin = match Origin::of(request.headers()) {
            Ok(origin) => origin,
            Err(problem) => return Ok(problem.into_response()),
        };
        if let Some(session) = &origin.app {
            return Ok(apps::proxy(&self.front, &origin, session, peer, request).await);
        }
        request.extensions_mut().insert(origin);
        request.extensions_mut().insert(peer);
        self.portal.oneshot(request).await
    }
}

async fn with_default_headers(mut response: Response) -> Response {
    for (name, value) in DEFAULT_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

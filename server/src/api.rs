//! The API below the gate. The front answers from its feeds, and passes every other endpoint to the worker.

use std::sync::Arc;

use axum::{
    Extension, Router,
    body::HttpBody,
    extract::{Request, State},
    response::Response,
    routing::any,
};
use http::{
    HeaderMap, HeaderValue, Method,
    header::{CONTENT_DISPOSITION, CONTENT_TYPE},
};
use portico_api::{
    Access, Problem, Route, Server,
    events::WatchEvents,
    jobs::IDEMPOTENCY_HEADER,
    serve::{MAX_BODY_BYTES, Routes, no_such_route, too_large},
    sessions::URL_TEMPLATE_HEADER,
};

use crate::{
    auth::Caller,
    events, feeds,
    front::{Front, Shared},
    origin::Origin,
};

/// No other header passes, in either direction. A worker sees no cookie or token, and sets no cookie or policy.
const TO_WORKER: &[&str] = &[
    "connection",
    "content-length",
    "host",
    IDEMPOTENCY_HEADER,
    "if-match",
    "if-none-match",
    "if-range",
    "range",
    "sec-websocket-key",
    "sec-websocket-version",
    "transfer-encoding",
    "upgrade",
];
const FROM_WORKER: &[&str] = &[
    "accept-ranges",
    "connection",
    "content-disposition",
    "content-length",
    "content-range",
    "content-type",
    "etag",
    "sec-websocket-accept",
    "upgrade",
];

pub fn routes(front: &Arc<Front>) -> Router {
    let own = feeds::routes().raw::<WatchEvents, _>(events::watch);
    let of_worker = portico_api::routes().filter(|route| route.server == Server::Worker);
    let router = of_worker.filter(|route| route.access != Access::Internal).fold(own, |router, route| {
        router.at(route, move |front, caller, origin, request| forward(route, front, caller, origin, request))
    });
    let router = router.method_not_allowed_fallback(no_such_route).route("/api/{*rest}", any(no_such_route));
    router.with_state(front.clone())
}

async fn forward(
    route: &'static Route,
    State(front): Shared,
    Extension(caller): Caller,
    Extension(origin): Extension<Origin>,
    mut request: Request,
) -> Result<Response, Problem> {
    // The worker would hang up half way, and its reason would be lost.
    if route.method == Method::POST && request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    keep_only(request.headers_mut(), TO_WORKER);
    let template = origin.app_url("{id}", "/").try_into().map_err(Problem::internal)?;
    request.headers_mut().insert(URL_TEMPLATE_HEADER, template);
    let mut response = front.worker.forward(request, &caller.ended).await?;
    keep_only(response.headers_mut(), FROM_WORKER);
    make_inert(response.headers_mut());
    if response.status().is_success() {
        route.changes.iter().for_each(|topic| front.changed(*topic));
    }
    Ok(response)
}

fn keep_only(headers: &mut HeaderMap, names: &[&'static str]) {
    let mut all = std::mem::take(headers);
    for name in names {
        if let Some(value) = all.remove(*name) {
            headers.insert(*name, value);
        }
    }
}

/// What is not JSON is a download, and at most a picture: a user's file never runs as part of the portal.
fn make_inert(headers: &mut HeaderMap) {
    let Some(kind) = headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes) else { return };
    if kind == b"application/json" || kind == b"application/problem+json" {
        return;
    }
    if !kind.starts_with(b"image/") || kind.contains(&b',') {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
    }
    if !headers.get(CONTENT_DISPOSITION).is_some_and(|value| value.as_bytes().starts_with(b"attachment;")) {
        headers.insert(CONTENT_DISPOSITION, HeaderValue::from_static("attachment"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_cannot_send_a_page_or_a_cookie() {
        let mut headers = HeaderMap::new();
        for (name, value) in [("content-type", "text/html"), ("set-cookie", "a=b"), ("content-disposition", "inline")] {
            headers.insert(name, HeaderValue::from_static(value));
        }
        keep_only(&mut headers, FROM_WORKER);
        make_inert(&mut headers);
        let left: Vec<_> = headers.values().map(|value| value.to_str().unwrap()).collect();
        assert_eq!(left, ["attachment", "application/octet-stream"]);
    }
}

//! Passes a request of the API on to the caller's worker, and its reply back.

use std::sync::Arc;

use axum::{
    Extension,
    body::HttpBody,
    extract::{Request, State},
    response::Response,
};
use http::{
    HeaderMap, HeaderValue, Method,
    header::{CONTENT_DISPOSITION, CONTENT_TYPE},
};
use portico_api::{
    Endpoint, Problem, Route,
    jobs::IDEMPOTENCY_HEADER,
    serve::{MAX_BODY_BYTES, too_large},
    sessions::URL_TEMPLATE_HEADER,
};
use serde::de::DeserializeOwned;

use super::audited;
use crate::{
    auth::Caller,
    front::{Front, Shared},
    origin::Origin,
    worker,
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

pub async fn handle(
    route: &'static Route,
    State(front): Shared,
    caller: Caller,
    Extension(origin): Extension<Origin>,
    request: Request,
) -> Result<Response, Problem> {
    let Some(action) = audited::action_of(route).filter(|_| front.site.is_some()) else {
        return forward(route, &caller, &origin, request).await;
    };
    // A task of its own, since the worker goes on when the client hangs up, and so must the record.
    let work = tokio::spawn(async move {
        let (action, target, request) = audited::describe(route, action, request).await?;
        let response = forward(route, &caller, &origin, request).await?;
        audited::record(&front, &caller, action, target, response).await
    });
    work.await.map_err(Problem::internal)?
}

/// For the front's own routes, which thus do just what the API would.
pub async fn call<E>(front: Arc<Front>, caller: Caller, origin: Origin, call: E) -> Result<E::Reply, Problem>
where
    E: Endpoint<Reply: DeserializeOwned>,
{
    caller.require(E::ROUTE.access)?;
    let response = handle(const { &E::ROUTE }, State(front), caller, Extension(origin), worker::request_for(&call)?);
    let (status, body) = worker::read(response.await?, worker::SMALL).await?;
    portico_api::read_reply(status, &body)
}

async fn forward(route: &Route, caller: &Caller, origin: &Origin, mut request: Request) -> Result<Response, Problem> {
    // The worker would hang up half way, and its reason would be lost.
    if route.method == Method::POST && request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    keep_only(request.headers_mut(), TO_WORKER);
    request.headers_mut().insert(URL_TEMPLATE_HEADER, origin.app_url("{id}").try_into().map_err(Problem::internal)?);
    let mut response = caller.forward(request).await?;
    keep_only(response.headers_mut(), FROM_WORKER);
    make_inert(response.headers_mut());
    if response.status().is_success() {
        route.changes.iter().for_each(|topic| caller.person.changed(*topic));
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

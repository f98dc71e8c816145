//! Renders the application's pages. They get their data from the API, called in this process below the gate.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use futures_util::FutureExt;
use http::{
    Extensions, HeaderValue, StatusCode,
    header::{CONTENT_SECURITY_POLICY, HOST},
};
use leptos::{nonce::Nonce, prelude::provide_context};
use portico_api::{Code, Problem};
use portico_app::{GetUrl, InProcess, Link};
use tower::ServiceExt;

use crate::{
    assets,
    auth::identity,
    front::{Front, Shared},
    worker,
};

/// A page comes alive only once it has all arrived. What takes longer than this, the browser fetches for itself.
const PATIENCE: Duration = Duration::from_millis(1000);
/// Inline styles are for the widths of bars, and for xterm.js.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'none'; \
    form-action 'self'; frame-ancestors 'none'";
const NOTICE_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'";

pub fn routes(api: Router) -> Router<Arc<Front>> {
    let page = |status| {
        let api = api.clone();
        get(move |front, request| render(api, front, request).map(move |page| (status, page)))
    };
    let known = leptos_axum::generate_route_list(portico_app::App);
    let router = known.iter().fold(Router::new(), |router, route| router.route(route.path(), page(StatusCode::OK)));
    router.fallback(page(StatusCode::NOT_FOUND))
}

async fn render(api: Router, State(front): Shared, request: Request) -> Result<Response, Problem> {
    let nonce = Nonce::new();
    let api = InProcess { get: in_process(api, identity(request.extensions())), edition: front.news.edition() };
    // With a nonce and no 'self', a script among the user's files is not one of ours.
    let policy = format!("{POLICY}; script-src 'nonce-{nonce}' 'strict-dynamic' 'wasm-unsafe-eval'");
    let provide = move || {
        provide_context(nonce.clone());
        provide_context(api.clone());
    };
    let render = leptos_axum::render_app_to_stream_with_context(provide, || portico_app::document(assets::BASE));
    let mut page = render(request).await;
    page.headers_mut().insert(CONTENT_SECURITY_POLICY, policy.try_into().map_err(Problem::internal)?);
    Ok(page)
}

/// `of_caller` holds what the gate found out about the page's own request.
fn in_process(api: Router, of_caller: Extensions) -> GetUrl {
    Arc::new(move |url| {
        let (api, of_caller) = (api.clone(), of_caller.clone());
        let call = async move {
            let mut request = Request::new(Body::empty());
            *request.uri_mut() = url.parse().map_err(Problem::internal)?;
            request.headers_mut().insert(HOST, HeaderValue::from_static("localhost"));
            *request.extensions_mut() = of_caller;
            worker::read(api.oneshot(request).await.into_response()).await
        };
        tokio::time::timeout(PATIENCE, call).map(Result::ok).boxed()
    })
}

/// A page that needs no assets, for someone who is not signed in or is at an app's origin.
pub fn notice(status: StatusCode, title: &str, text: &str, link: Option<Link>) -> Response {
    (status, [(CONTENT_SECURITY_POLICY, NOTICE_POLICY)], Html(portico_app::notice(title, text, link))).into_response()
}

pub fn failure(problem: &Problem, link: Option<Link>) -> Response {
    let title = match problem.code {
        Code::NotSignedIn => "Sign in to Portico",
        Code::JobRefused => "It cannot be launched",
        Code::Unreachable | Code::SchedulerUnavailable => "It cannot be reached",
        _ => "That did not work",
    };
    notice(problem.code.status(), title, &problem.detail, link)
}

//! Renders the application's pages. They get their data from the API, called in this process below the gate.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Router,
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
use portico_app::{Brand, GetUrl, InProcess, Link, Visit, links};
use tower::ServiceExt;

use crate::{
    assets,
    auth::Caller,
    front::{Front, Shared},
    origin::Origin,
    worker,
};

/// A page comes alive only once it has all arrived. What takes longer than this, the browser fetches for itself.
const PATIENCE: Duration = Duration::from_millis(1000);
/// Inline styles are for the widths of bars, and for xterm.js.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'none'; \
    form-action 'self'; frame-ancestors 'none'";
const NOTICE_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; img-src data:";

pub fn routes(api: Router) -> Router<Arc<Front>> {
    let page = |status| {
        let api = api.clone();
        get(move |front, caller, origin, request| {
            render(api, front, caller, origin, request).map(move |page| (status, page))
        })
    };
    let known = leptos_axum::generate_route_list(portico_app::App);
    let router = known.iter().fold(Router::new(), |router, route| router.route(route.path(), page(StatusCode::OK)));
    router.fallback(page(StatusCode::NOT_FOUND))
}

async fn render(
    api: Router,
    State(front): Shared,
    caller: Caller,
    Extension(origin): Extension<Origin>,
    request: Request,
) -> Result<Response, Problem> {
    let nonce = Nonce::new();
    let visit = Visit { brand: front.brand(), user: front.site.as_ref().map(|_| caller.grant.owner.user.clone()) };
    let api = InProcess { visit, edition: caller.person.news.edition(), get: in_process(api, caller, origin) };
    // With a nonce and no 'self', a script among the user's files is not one of ours.
    let policy = format!("{POLICY}; script-src 'nonce-{nonce}' 'strict-dynamic' 'wasm-unsafe-eval'");
    let provide = move || {
        provide_context(nonce.clone());
        provide_context(api.clone());
    };
    let render = leptos_axum::render_app_to_stream_with_context(provide, || portico_app::document(assets::BASE));
    let mut page = render(request).await;
    page.headers_mut().insert(CONTENT_SECURITY_POLICY, policy.try_into().map_err(Problem::internal)?);
    // A browser ignores it, and complains, over plain HTTP.
    if front.addresses.is_secure() {
        page.headers_mut().insert("cross-origin-opener-policy", HeaderValue::from_static("same-origin"));
    }
    Ok(page)
}

fn in_process(api: Router, caller: Caller, origin: Origin) -> GetUrl {
    let mut of_caller = Extensions::new();
    of_caller.insert(caller);
    of_caller.insert(origin);
    Arc::new(move |url| {
        let (api, of_caller) = (api.clone(), of_caller.clone());
        let call = async move {
            let mut request = Request::new(Body::empty());
            *request.uri_mut() = url.parse().map_err(Problem::internal)?;
            request.headers_mut().insert(HOST, HeaderValue::from_static("localhost"));
            *request.extensions_mut() = of_caller;
            worker::read(api.oneshot(request).await.into_response(), worker::MEDIUM).await
        };
        // What is too large for a page is also left to the browser.
        tokio::time::timeout(PATIENCE, call).map(|answer| answer.ok().filter(Result::is_ok)).boxed()
    })
}

impl Front {
    pub fn brand(&self) -> Brand {
        self.site.as_ref().map(|site| site.appearance().brand()).unwrap_or_default()
    }

    /// A page that needs no assets, for someone who is not signed in or is at an app's origin.
    pub fn notice(
        &self,
        status: StatusCode,
        title: &str,
        text: &str,
        links: impl IntoIterator<Item = Link>,
    ) -> Response {
        // The page may be at an app's origin, so the logo is named in full.
        let (mut brand, portal) = (self.brand(), self.addresses.of_portal());
        let in_full = |path: &str| portal.as_ref().map(|portal| portal.portal_url(path));
        brand.logo = brand.logo.as_deref().and_then(in_full);
        let logo = in_full(links::LOGO).unwrap_or_default();
        let page = portico_app::notice(brand, title, text, links.into_iter().collect());
        (status, [(CONTENT_SECURITY_POLICY, format!("{NOTICE_POLICY} {logo}"))], Html(page)).into_response()
    }

    pub fn failure(&self, problem: &Problem, link: Option<Link>) -> Response {
        let title = match problem.code {
            Code::NotSignedIn => "Sign in to Portico",
            Code::JobRefused => "It cannot be launched",
            Code::Unreachable | Code::SchedulerUnavailable => "It cannot be reached",
            _ => "That did not work",
        };
        self.notice(problem.code.status(), title, &problem.detail, link)
    }
}

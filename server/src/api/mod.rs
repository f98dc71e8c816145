//! The API below the gate. The front answers what needs its database or its feeds, and passes the rest to the worker.

mod audited;
mod forward;

use std::sync::{Arc, LazyLock};

use axum::{
    Router,
    extract::{MatchedPath, Request},
    middleware::{Next, from_fn},
    response::Response,
    routing::{any, get},
};
pub use forward::call;
use http::{Method, header::CONTENT_TYPE};
use portico_api::{
    Access, BASE, Problem, Server,
    events::WatchEvents,
    openapi,
    reference::{GetReference, OPENAPI_PATH, Reference},
    serve::{Routes, no_such_route},
};

use crate::{auth, auth::Caller, events, front::Front, people, site};

pub fn routes(front: &Arc<Front>) -> Router {
    let own = people::routes().merge(auth::tokens::routes()).merge(site::api_routes());
    let own = own.raw::<WatchEvents, _>(events::watch).json(get_reference);
    let of_worker = portico_api::routes().filter(|route| route.server == Server::Worker);
    let router = of_worker.filter(|route| route.access != Access::Internal).fold(own, |router, route| {
        router.at(route, move |front, caller, origin, request| forward::handle(route, front, caller, origin, request))
    });
    let router = router.route_layer(from_fn(require_declared_access)).method_not_allowed_fallback(no_such_route);
    router.route("/api/{*rest}", any(no_such_route)).with_state(front.clone())
}

/// It is here and not in the gate, so that it also holds for the calls that a page makes while it is rendered.
async fn require_declared_access(
    path: MatchedPath,
    caller: Caller,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
    let path = path.as_str().strip_prefix(BASE);
    match portico_api::routes().find(|route| route.method == method && Some(route.path) == path) {
        Some(route) => caller.require(route.access)?,
        None => return Err(no_such_route(method.clone(), request.uri().clone()).await),
    }
    Ok(next.run(request).await)
}

/// The document holds nothing about the site, and tools fetch it before they have a token.
pub fn open_routes() -> Router<Arc<Front>> {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| openapi::document().to_string());
    Router::new().route(OPENAPI_PATH, get(async || ([(CONTENT_TYPE, "application/json")], DOCUMENT.as_str())))
}

async fn get_reference(_: Caller, _: GetReference) -> Result<Arc<Reference>, Problem> {
    static REFERENCE: LazyLock<Arc<Reference>> = LazyLock::new(|| openapi::reference().into());
    Ok(REFERENCE.clone())
}

//! Apps run the user's own scripts, so they are never at the portal's origin, and only its owner enters each.

mod entry;
mod launch;

use std::sync::Arc;

use axum::{
    Router,
    extract::Request,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use http::{
    HeaderName, HeaderValue,
    header::{ACCESS_CONTROL_ALLOW_CREDENTIALS, AUTHORIZATION, CONTENT_TYPE},
};
use portico_api::{
    Access, Code, Problem,
    sessions::{SESSION_HEADER, SessionId},
};
use portico_app::{Link, links};

use crate::{
    auth::{self, Caller},
    cookies,
    front::Front,
    origin::{self, Origin, Place},
    peer::Peer,
    worker,
};

/// With the last two, a user's app could have the site's proxy serve what it keeps from them.
const NOT_FROM_AN_APP: [HeaderName; 3] = [
    ACCESS_CONTROL_ALLOW_CREDENTIALS,
    HeaderName::from_static("x-accel-redirect"),
    HeaderName::from_static("x-sendfile"),
];

/// Those at the portal's own origin.
pub fn routes() -> Router<Arc<Front>> {
    Router::new().route(links::LAUNCH, post(launch::launch)).route(entry::ASK, get(entry::give_ticket))
}

/// Answers every request at an app's origin.
pub async fn proxy(front: &Arc<Front>, origin: &Origin, peer: Peer, request: Request) -> Response {
    let is_navigation = origin::is_navigation(&request);
    let (outcome, way_back) = match &origin.place {
        Place::App(Some(session)) => {
            (answer(front, origin, session, peer, request, is_navigation).await, Some(session))
        }
        _ => (Err(Problem::new(Code::NotFound, "No app is at this address.")), None),
    };
    match outcome {
        Ok(response) => response,
        Err(problem) if is_navigation => {
            let to_session = way_back.map(|id| ("See this session in the portal", links::session_log(id)));
            let (label, path) = to_session.unwrap_or(("Go to the portal", links::HOME.to_owned()));
            front.failure(&problem, Some(Link::new(label, origin.portal_url(&path))))
        }
        Err(problem) => problem.into_response(),
    }
}

async fn answer(
    front: &Arc<Front>,
    origin: &Origin,
    session: &SessionId,
    peer: Peer,
    mut request: Request,
    is_navigation: bool,
) -> Result<Response, Problem> {
    if entry::is_arrival(&request) {
        return Box::pin(entry::trade_ticket(front, origin, session, peer, request)).await;
    }
    let grant = match entry::sign_in_of_pass(front, origin, session, peer, request.headers()).await? {
        Some(sign_in) => origin.require_own_page(&request).map(|()| sign_in)?,
        None => match auth::by_token(front, request.headers()).await? {
            Some(token) => token,
            None if is_navigation => return Ok(entry::ask_for_ticket(origin, session, &request)),
            None => return Err(front.not_signed_in()),
        },
    };
    let caller = Caller::new(front, grant, peer.address).await?;
    caller.require(Access::Full)?;
    caller.grant.touch();

    let headers = request.headers_mut();
    cookies::hide_ours(headers);
    headers.remove(AUTHORIZATION);
    // The worker knows only its own user's sessions, which is the check of ownership.
    headers.insert(SESSION_HEADER, HeaderValue::from_str(session.as_str()).map_err(Problem::internal)?);
    let mut response = caller.forward(request.map(|body| caller.while_allowed(body))).await?;

    if is_navigation && is_from_worker(&response) {
        let (status, body) = worker::read(response, worker::SMALL).await?;
        return Err(Problem::from_reply(status, &body));
    }
    cookies::refuse_ours(response.headers_mut());
    for name in NOT_FROM_AN_APP {
        response.headers_mut().remove(name);
    }
    // A service worker for the whole origin would also serve whoever uses this browser next.
    if origin.is_shared_by_apps() {
        response.headers_mut().remove("service-worker-allowed");
    }
    Ok(response)
}

/// Whether the worker answered for an app that is over or out of reach.
fn is_from_worker(response: &Response) -> bool {
    [Code::Unreachable, Code::NotFound].map(Code::status).contains(&response.status())
        && response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/problem+json")
}

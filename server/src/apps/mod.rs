//! Apps run the user's own scripts, so each session has an origin of its own, which only its owner may enter.

mod cookies;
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
    HeaderValue,
    header::{ACCESS_CONTROL_ALLOW_CREDENTIALS, AUTHORIZATION, CONTENT_TYPE},
};
use portico_api::{
    Code, Problem,
    sessions::{SESSION_HEADER, SessionId},
};
use portico_app::{Link, links};

use crate::{
    auth,
    front::Front,
    origin::{self, Origin},
    pages,
    peer::Peer,
    worker,
};

/// Those at the portal's own origin.
pub fn routes() -> Router<Arc<Front>> {
    Router::new().route(links::LAUNCH, post(launch::launch)).route(entry::ASK, get(entry::give_ticket))
}

/// Answers every request at a session's origin.
pub async fn proxy(front: &Front, origin: &Origin, session: &SessionId, peer: Peer, request: Request) -> Response {
    let is_navigation = origin::is_navigation(&request);
    match answer(front, origin, session, peer, request, is_navigation).await {
        Ok(response) => response,
        Err(problem) if is_navigation => {
            let url = origin.portal_url(&links::session_log(session));
            pages::failure(&problem, Some(Link { label: "See this session in Portico", url }))
        }
        Err(problem) => problem.into_response(),
    }
}

async fn answer(
    front: &Front,
    origin: &Origin,
    session: &SessionId,
    peer: Peer,
    mut request: Request,
    is_navigation: bool,
) -> Result<Response, Problem> {
    if request.uri().path() == entry::ARRIVE {
        return entry::trade_ticket(front, origin, session, peer, request).await;
    }
    let grant = match entry::pass(front, session, peer, request.headers()).await? {
        Some(pass) => origin::require_own_page(&request).map(|()| pass)?,
        None => match auth::by_token(front, request.headers()).await? {
            Some(token) => token,
            None if is_navigation => return Ok(entry::ask_for_ticket(origin, session, &request)),
            None => return Err(auth::not_signed_in()),
        },
    };

    let headers = request.headers_mut();
    cookies::hide_ours(headers);
    headers.remove(AUTHORIZATION);
    // The worker knows only its own user's sessions, which is the check of ownership.
    headers.insert(SESSION_HEADER, HeaderValue::from_str(session.as_str()).map_err(Problem::internal)?);
    let mut response = front.worker.forward(request, &grant.ended).await?;

    if is_navigation && is_from_worker(&response) {
        let (status, body) = worker::read(response).await?;
        return Err(Problem::from_reply(status, &body));
    }
    cookies::refuse_ours(response.headers_mut());
    response.headers_mut().remove(ACCESS_CONTROL_ALLOW_CREDENTIALS);
    Ok(response)
}

/// Whether the worker answered for an app that is over or out of reach.
fn is_from_worker(response: &Response) -> bool {
    [Code::Unreachable, Code::NotFound].map(Code::status).contains(&response.status())
        && response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/problem+json")
}

//! How a browser that is signed in to the portal gets a pass for an app's origin, in three redirects:
//!
//! 1. The app's origin marks the browser with a random cookie, and sends it to the portal with the mark's digest.
//! 2. The portal, which has the sign-in, sends it back with a ticket for that session and that mark.
//! 3. The app's origin trades the ticket for a pass, if the browser has the mark.
//!
//! So a ticket works once, and only in the browser that asked for it.

use std::sync::Arc;

use axum::{
    Extension,
    extract::{Query, Request, State},
    response::{IntoResponse, Redirect, Response},
};
use http::HeaderMap;
use portico_api::{
    Code, Problem, encode,
    sessions::{GetSession, SessionId, SessionState},
};
use portico_app::links;
use portico_host::random_hex;
use serde::Deserialize;

use super::cookies;
use crate::{
    auth::{Caller, Grant, Kind, id_of},
    front::{Front, Shared},
    origin::Origin,
    peer::Peer,
};

/// At the portal.
pub const ASK: &str = "/auth/ticket";
/// At the app's origin.
pub const ARRIVE: &str = "/.portico/enter";

#[derive(Deserialize)]
pub struct Asking {
    session: SessionId,
    mark: String,
    to: String,
}

#[derive(Deserialize)]
struct Arriving {
    ticket: String,
    to: String,
}

pub fn ask_for_ticket(origin: &Origin, session: &SessionId, request: &Request) -> Response {
    // Another tab may be on the same way.
    let mark = cookies::value(request.headers(), cookies::MARK).map_or_else(random_hex::<16>, str::to_owned);
    let to = encode(request.uri().path_and_query().map_or("/", |path| path.as_str()));
    let url = origin.portal_url(&format!("{ASK}?session={session}&mark={}&to={to}", id_of(&mark)));
    (cookies::set(cookies::MARK, mark, Kind::Ticket), Redirect::to(&url)).into_response()
}

pub async fn give_ticket(
    State(front): Shared,
    Extension(caller): Caller,
    Extension(origin): Extension<Origin>,
    Query(Asking { session, mark, to }): Query<Asking>,
) -> Result<Redirect, Problem> {
    let found = front.worker.call(GetSession { id: session.clone() }).await;
    if !found.is_ok_and(|found| found.state == SessionState::Ready) {
        return Ok(Redirect::to(&links::session(&session)));
    }
    let ticket =
        front.credentials.issue(Kind::Ticket, Some(&caller.id), &format!("{session} {} {mark}", caller.scope)).await?;
    Ok(Redirect::to(&origin.app_url(session.as_str(), &format!("{ARRIVE}?ticket={ticket}&to={}", encode(&to)))))
}

pub async fn trade_ticket(
    front: &Front,
    origin: &Origin,
    session: &SessionId,
    peer: Peer,
    request: Request,
) -> Result<Response, Problem> {
    let spent = || Problem::new(Code::Forbidden, "This address works once, in the browser that asked for it.");
    let Query(Arriving { ticket, to }) = Query::try_from_uri(request.uri()).map_err(|_| spent())?;
    let ticket = front.credentials.redeem(Kind::Ticket, &ticket).await?.ok_or_else(spent)?;
    let mark = cookies::value(request.headers(), cookies::MARK).ok_or_else(spent)?;
    if ticket.scope != format!("{session} {peer} {}", id_of(mark)) {
        return Err(spent());
    }
    let pass = front.credentials.issue(Kind::Pass, ticket.parent.as_deref(), &format!("{session} {peer}")).await?;
    let is_path = to.starts_with('/') && to.bytes().all(|byte| byte.is_ascii_graphic());
    let url = origin.app_url(session.as_str(), if is_path { &to } else { "/" });
    Ok((cookies::set(cookies::PASS, pass, Kind::Pass), Redirect::to(&url)).into_response())
}

pub async fn pass(
    front: &Front,
    session: &SessionId,
    peer: Peer,
    headers: &HeaderMap,
) -> Result<Option<Arc<Grant>>, Problem> {
    let Some(secret) = cookies::value(headers, cookies::PASS) else { return Ok(None) };
    Ok(front
        .credentials
        .find(Kind::Pass, &id_of(secret))
        .await?
        .filter(|pass| pass.scope == format!("{session} {peer}")))
}

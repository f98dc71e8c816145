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
use serde::Deserialize;

use crate::{
    auth::{Caller, Grant, Kind, Terms, id_of},
    front::{Front, Shared},
    origin::{self, Origin},
    peer::Peer,
};

const PASS: &str = "app";
/// At the portal.
pub const ASK: &str = "/auth/ticket";
/// Under the session's address.
const ARRIVE: &str = ".portico/enter";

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
    let (mark, cookie) = origin.cookies().give_mark(request.headers());
    let to = encode(origin::path_and_query(request));
    let url = origin.portal_url(&format!("{ASK}?session={session}&mark={}&to={to}", id_of(&mark)));
    (cookie, Redirect::to(&url)).into_response()
}

pub async fn give_ticket(
    State(front): Shared,
    Caller { grant, person, .. }: Caller,
    Extension(origin): Extension<Origin>,
    Query(Asking { session, mark, to }): Query<Asking>,
) -> Result<Redirect, Problem> {
    let found = person.worker.call(GetSession { id: session.clone() }).await;
    if !found.is_ok_and(|found| found.state == SessionState::Ready) {
        return Ok(Redirect::to(&links::session(&session)));
    }
    let (owner, parent, scope) =
        (grant.owner.clone(), Some(grant.id.clone()), format!("{session} {} {}", grant.scope, id_of(&mark)));
    let ticket = front.credentials.issue(Terms { owner, parent, scope, ..Terms::of(Kind::Ticket) }).await?;
    Ok(Redirect::to(&format!("{}{ARRIVE}?ticket={ticket}&to={}", origin.app_url(session.as_str()), encode(&to))))
}

pub fn is_arrival(request: &Request) -> bool {
    request.uri().path().ends_with(ARRIVE)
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
    let Grant { owner, parent, scope, .. } =
        front.credentials.redeem(Kind::Ticket, &ticket).await?.ok_or_else(spent)?;
    let mark = origin.cookies().mark(request.headers()).ok_or_else(spent)?;
    if scope != format!("{session} {peer} {}", id_of(&id_of(mark))) {
        return Err(spent());
    }
    let scope = scope_of_pass(origin, session, peer);
    let pass = front.credentials.issue(Terms { owner, parent, scope, ..Terms::of(Kind::Pass) }).await?;
    let id = session.as_str();
    let url = origin::local_path(&to).map_or_else(|| origin.app_url(id), |path| origin.app_origin(id) + path);
    Ok((origin.cookies().set(PASS, pass), Redirect::to(&url)).into_response())
}

/// Apps that share an origin can reach into each other anyway, so one pass does for all of a user's there.
fn scope_of_pass(origin: &Origin, session: &SessionId, peer: Peer) -> String {
    format!("{} {peer}", if origin.is_shared_by_apps() { "*" } else { session.as_str() })
}

/// The sign-in that the request's pass stands for.
pub async fn sign_in_of_pass(
    front: &Front,
    origin: &Origin,
    session: &SessionId,
    peer: Peer,
    headers: &HeaderMap,
) -> Result<Option<Arc<Grant>>, Problem> {
    let Some(secret) = origin.cookies().get(headers, PASS) else { return Ok(None) };
    let pass = front.credentials.find(Kind::Pass, &id_of(secret)).await?;
    match pass
        .as_ref()
        .filter(|pass| pass.scope == scope_of_pass(origin, session, peer))
        .and_then(|pass| pass.parent.as_ref())
    {
        Some(sign_in) => {
            let named = front.site.as_ref().and_then(|site| site.named_by_proxy(peer, headers));
            front.unless_replaced(front.credentials.find(Kind::SignIn, sign_in).await?, named.as_deref()).await
        }
        None => Ok(None),
    }
}

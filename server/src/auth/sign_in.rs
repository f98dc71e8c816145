//! Signing in with a one-time link, and out again. The cookie's session holds only the id of a sign-in.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{RawQuery, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use http::StatusCode;
use portico_api::{Code, Problem};
use portico_app::links;
use sqlx::SqlitePool;
use tower_sessions::{
    CachingSessionStore, ExpiredDeletion, Expiry, MemoryStore, Session, SessionManagerLayer,
    cookie::{SameSite, time},
};
use tower_sessions_sqlx_store::SqliteStore;

use super::{Caller, Grant, Kind, id_of};
use crate::{
    front::{Front, Shared},
    origin::Origin,
    pages,
    peer::Peer,
};

/// Of every cookie that the portal sets. No app sees or sets one of these.
pub const COOKIE_PREFIX: &str = "portico-";
const LINK: &str = "/auth/link";
const SIGN_IN: &str = "sign_in";

type Store = CachingSessionStore<MemoryStore, SqliteStore>;

/// Not `Secure`: the portal is plain HTTP on loopback, where some browsers drop such cookies.
pub fn cookie_layer(database: SqlitePool, instance: &str) -> SessionManagerLayer<Store> {
    let lifetime = time::Duration::seconds(Kind::SignIn.lifetime().as_secs());
    SessionManagerLayer::new(Store::new(MemoryStore::default(), SqliteStore::new(database)))
        .with_name(format!("{COOKIE_PREFIX}{instance}"))
        .with_same_site(SameSite::Lax)
        .with_secure(false)
        .with_expiry(Expiry::OnInactivity(lifetime))
}

pub(super) async fn forget_expired_cookies(database: SqlitePool) {
    SqliteStore::new(database).delete_expired().await.ok();
}

pub(super) async fn current(front: &Front, session: &Session, peer: Peer) -> Result<Option<Arc<Grant>>, Problem> {
    match session.get::<String>(SIGN_IN).await.map_err(Problem::internal)? {
        Some(id) => {
            Ok(front.credentials.find(Kind::SignIn, &id).await?.filter(|grant| grant.scope == peer.to_string()))
        }
        None => Ok(None),
    }
}

pub fn link_path(secret: &str) -> String {
    format!("{LINK}?code={secret}")
}

pub fn sign_in_route() -> Router<Arc<Front>> {
    Router::new().route(LINK, get(follow_link))
}

pub fn sign_out_route() -> Router<Arc<Front>> {
    Router::new().route(links::SIGN_OUT, post(sign_out))
}

async fn follow_link(
    State(front): Shared,
    Extension(origin): Extension<Origin>,
    Extension(peer): Extension<Peer>,
    session: Session,
    RawQuery(query): RawQuery,
) -> Response {
    let secret = query.as_deref().and_then(|query| query.strip_prefix("code=")).unwrap_or_default();
    if origin.by_address {
        return Redirect::to(&origin.portal_url(&link_path(secret))).into_response();
    }
    match sign_in(&front, &session, peer, secret).await {
        Ok(()) => Redirect::to(links::HOME).into_response(),
        Err(problem) => pages::failure(&problem, None),
    }
}

async fn sign_in(front: &Front, session: &Session, peer: Peer, secret: &str) -> Result<(), Problem> {
    let link = front.credentials.redeem(Kind::Link, secret).await?;
    if current(front, session, peer).await?.is_some() {
        return Ok(());
    }
    let spent =
        || Problem::new(Code::NotSignedIn, "This link was used or has expired. Run Portico again for a new one.");
    link.ok_or_else(spent)?;
    let id = id_of(&front.credentials.issue(Kind::SignIn, None, &peer.to_string()).await?);
    session.cycle_id().await.map_err(Problem::internal)?;
    session.insert(SIGN_IN, id).await.map_err(Problem::internal)
}

async fn sign_out(State(front): Shared, Extension(caller): Caller, session: Session) -> Result<Response, Problem> {
    front.credentials.revoke(&caller.id).await?;
    session.flush().await.map_err(Problem::internal)?;
    let text = "Your jobs, apps and terminals go on running. To come back, run Portico again for a new link.";
    Ok(pages::notice(StatusCode::OK, "You have signed out", text, None))
}

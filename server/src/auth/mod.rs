//! The one gate before every route of the portal, and the ways to get through it.

mod credentials;
mod sign_in;

use std::{sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
pub use credentials::{Credentials, Grant, Kind, id_of};
use http::{Extensions, HeaderMap, header::AUTHORIZATION};
use portico_api::{Code, Problem};
pub use sign_in::{COOKIE_PREFIX, cookie_layer, link_path, sign_in_route, sign_out_route};
use sqlx::SqlitePool;
use tower_sessions::Session;

use crate::{
    front::{Front, Shared},
    origin::{self, Origin},
    pages,
    peer::Peer,
};

const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// The sign-in or token that a request came with. Only the gate provides it.
pub type Caller = Extension<Arc<Grant>>;

pub fn not_signed_in() -> Problem {
    Problem::new(Code::NotSignedIn, "Open the link that Portico printed when it started. For a new link, run it again.")
}

/// The grant of the request's API token, if it has a valid one. Jupyter's clients write `token` for `Bearer`.
pub async fn by_token(front: &Front, headers: &HeaderMap) -> Result<Option<Arc<Grant>>, Problem> {
    match headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' ')) {
        Some((scheme, secret)) if ["bearer", "token"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) => {
            front.credentials.find(Kind::Token, &id_of(secret.trim())).await
        }
        _ => Ok(None),
    }
}

pub async fn gate(
    State(front): Shared,
    Extension(origin): Extension<Origin>,
    Extension(peer): Extension<Peer>,
    session: Session,
    mut request: Request,
    next: Next,
) -> Response {
    let grant = if request.headers().contains_key(AUTHORIZATION) {
        let unknown = || Problem::new(Code::NotSignedIn, "The token is unknown or has expired. Run `portico token`.");
        by_token(&front, request.headers()).await.and_then(|grant| grant.ok_or_else(unknown))
    } else {
        let grant = sign_in::current(&front, &session, peer).await.and_then(|grant| grant.ok_or_else(not_signed_in));
        grant.and_then(|grant| origin::require_own_page(&request).map(|()| grant))
    };
    match grant {
        Ok(grant) => {
            request.extensions_mut().insert(grant);
            next.run(request).await
        }
        Err(_) if origin.by_address && origin::is_navigation(&request) => {
            let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
            Redirect::to(&origin.portal_url(path)).into_response()
        }
        Err(problem) if origin::wants_page(&request) => pages::failure(&problem, None),
        Err(problem) => problem.into_response(),
    }
}

pub async fn sweep(front: Arc<Front>, database: SqlitePool) {
    sign_in::forget_expired_cookies(database).await;
    loop {
        if let Err(problem) = front.credentials.end_expired().await {
            tracing::warn!("{problem}");
        }
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}

/// Who is asking and at which origin, for a call that is made on a request's behalf.
pub fn identity(of_request: &Extensions) -> Extensions {
    let mut identity = Extensions::new();
    of_request.get::<Arc<Grant>>().map(|grant| identity.insert(grant.clone()));
    of_request.get::<Origin>().map(|origin| identity.insert(origin.clone()));
    identity
}

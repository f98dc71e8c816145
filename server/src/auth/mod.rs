//! The one gate before every route of the portal, and the ways to get through it.

pub mod browser;
mod caller;
mod credentials;
mod grant;
pub mod link;
pub mod tokens;

use std::{sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
pub use browser::Browser;
pub use caller::Caller;
pub use credentials::Credentials;
pub use grant::{Grant, Kind, Owner, Terms, id_of, moment, now};
use http::{HeaderMap, header::AUTHORIZATION};
use portico_api::{Access, Code, Problem, account::PAGE_USER_HEADER, encode, events::UNATTENDED_HEADER};
use portico_app::links;

use crate::{
    front::{Front, Shared},
    origin::{self, Origin},
};

const EXPIRE_EVERY: Duration = Duration::from_secs(1);
const SAVE_EVERY: u32 = 60;

impl Front {
    pub fn not_signed_in(&self) -> Problem {
        let detail = match self.site {
            Some(_) => "You are not signed in, or your sign-in has ended.",
            None => "Open the link that Portico printed when it started. For a new link, run it again.",
        };
        Problem::new(Code::NotSignedIn, detail)
    }
}

/// Jupyter's clients write `token` for `Bearer`. Any other scheme is meant for the site's proxy.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    ["bearer", "token"].iter().any(|known| scheme.eq_ignore_ascii_case(known)).then_some(secret.trim())
}

/// The grant of the request's API token, if it has a valid one.
pub async fn by_token(front: &Front, headers: &HeaderMap) -> Result<Option<Arc<Grant>>, Problem> {
    match bearer(headers) {
        Some(secret) => front.credentials.find(Kind::Token, &id_of(secret)).await,
        None => Ok(None),
    }
}

pub async fn identify(
    front: &Arc<Front>,
    origin: &Origin,
    browser: &Browser,
    request: &mut Request,
) -> Result<Caller, Problem> {
    let grant = if bearer(request.headers()).is_some() {
        let unknown = || Problem::new(Code::NotSignedIn, "The token is unknown, or has expired or been revoked.");
        by_token(front, request.headers()).await?.ok_or_else(unknown)?
    } else {
        let grant = browser.current(front).await?.ok_or_else(|| front.not_signed_in())?;
        origin.require_own_page(request)?;
        if request.headers().get(PAGE_USER_HEADER).is_some_and(|user| *user != encode(&grant.owner.user)) {
            return Err(Problem::new(Code::NotSignedIn, "Someone else is now signed in, in this browser."));
        }
        grant
    };
    // A page opens its socket for news by itself, and a browser lets it add no header there.
    if !request.headers().contains_key(UNATTENDED_HEADER) && !origin::is_upgrade(request) {
        grant.touch();
    }
    Caller::new(front, grant, browser.peer.address).await?.counted().await
}

pub async fn gate(
    State(front): Shared,
    Extension(origin): Extension<Origin>,
    browser: Browser,
    mut request: Request,
    next: Next,
) -> Response {
    let problem = match identify(&front, &origin, &browser, &mut request).await {
        Ok(caller) => {
            let mut request = request.map(|body| caller.while_allowed(body));
            request.extensions_mut().insert(caller);
            return next.run(request).await;
        }
        Err(problem) => problem,
    };
    let path = if origin::is_navigation(&request) { origin::path_and_query(&request) } else { links::HOME };
    match problem {
        _ if !origin::wants_page(&request) || bearer(request.headers()).is_some() => problem.into_response(),
        _ if origin.by_address && origin::is_navigation(&request) => {
            Redirect::to(&origin.portal_url(path)).into_response()
        }
        Problem { code: Code::NotSignedIn, .. } if front.site.is_some() => {
            Redirect::to(&links::sign_in(path)).into_response()
        }
        _ => front.failure(&problem, None),
    }
}

/// Below the gate, for routes that all need the same.
pub async fn require(State(access): State<Access>, caller: Caller, request: Request, next: Next) -> Response {
    match caller.require(access) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    }
}

pub async fn sweep(front: Arc<Front>) {
    for round in (0..SAVE_EVERY).cycle() {
        let mut outcome = front.credentials.end_expired_in_use().await;
        if round == 0 {
            browser::forget_expired(&front.database).await;
            outcome = outcome.and(front.credentials.save().await);
        }
        outcome.unwrap_or_else(|problem| tracing::warn!("{problem}"));
        tokio::time::sleep(EXPIRE_EVERY).await;
    }
}

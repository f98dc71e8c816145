//! Signing in to a personal portal with a one-time link, and out again.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{RawQuery, Request, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use http::StatusCode;
use portico_api::{Code, Problem};
use portico_app::links;

use super::{Browser, Kind, Terms};
use crate::{
    front::{Front, Shared},
    origin::Origin,
};

const LINK: &str = "/auth/link";

pub fn path(secret: &str) -> String {
    format!("{LINK}?code={secret}")
}

pub fn routes() -> Router<Arc<Front>> {
    Router::new().route(LINK, get(follow_link)).route(links::SIGN_OUT, post(sign_out))
}

async fn follow_link(
    State(front): Shared,
    Extension(origin): Extension<Origin>,
    browser: Browser,
    RawQuery(query): RawQuery,
) -> Response {
    let secret = query.as_deref().and_then(|query| query.strip_prefix("code=")).unwrap_or_default();
    if origin.by_address {
        return Redirect::to(&origin.portal_url(&path(secret))).into_response();
    }
    match sign_in(&front, &browser, secret).await {
        Ok(()) => Redirect::to(links::HOME).into_response(),
        Err(problem) => front.failure(&problem, None),
    }
}

async fn sign_in(front: &Front, browser: &Browser, secret: &str) -> Result<(), Problem> {
    let link = front.credentials.redeem(Kind::Link, secret).await?;
    if browser.current(front).await?.is_some() {
        return Ok(());
    }
    let spent =
        || Problem::new(Code::NotSignedIn, "This link was used or has expired. Run Portico again for a new one.");
    link.ok_or_else(spent)?;
    browser.sign_in(front, Terms::default()).await
}

async fn sign_out(
    State(front): Shared,
    Extension(origin): Extension<Origin>,
    browser: Browser,
    request: Request,
) -> Result<Response, Problem> {
    origin.require_own_page(&request)?;
    browser.sign_out(&front).await?;
    let text = "Your jobs, apps and terminals go on running. To come back, run Portico again for a new link.";
    Ok(front.notice(StatusCode::OK, "You have signed out", text, []))
}

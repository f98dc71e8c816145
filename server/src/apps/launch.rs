//! A tile's button is a plain form. So it works before the page's wasm has arrived, and no pop-up blocker stops its tab.

use axum::{
    Extension, Form,
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use portico_api::sessions::Launch;
use portico_app::{Link, links};

use crate::{api, auth::Caller, front::Shared, origin::Origin};

pub async fn launch(
    State(front): Shared,
    caller: Caller,
    Extension(origin): Extension<Origin>,
    Form(launch): Form<Launch>,
) -> Response {
    match api::call(front.clone(), caller, origin, launch).await {
        Ok(launched) => Redirect::to(&links::session(&launched.id)).into_response(),
        Err(problem) => front.failure(&problem, Some(Link::new("Back to Home", links::HOME))),
    }
}

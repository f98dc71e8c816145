//! A tile's button is a plain form. So it works before the page's wasm has arrived, and no pop-up blocker stops its tab.

use axum::{
    Form,
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use portico_api::{Endpoint, sessions::Launch};
use portico_app::{Link, links};

use crate::{front::Shared, pages};

pub async fn launch(State(front): Shared, Form(launch): Form<Launch>) -> Response {
    match front.worker.call(launch).await {
        Ok(launched) => {
            Launch::ROUTE.changes.iter().for_each(|topic| front.changed(*topic));
            Redirect::to(&links::session(&launched.id)).into_response()
        }
        Err(problem) => pages::failure(&problem, Some(Link { label: "Back to Portico", url: links::HOME.to_owned() })),
    }
}

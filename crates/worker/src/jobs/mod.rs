//! Checks, submits, follows and controls the user's batch jobs.

mod charge;
mod control;
mod failure;
mod find;
mod ledger;
mod output;
mod report;
mod retry;
mod scripts;
mod submit;
mod surroundings;
mod usage;
mod waiting;

use std::sync::Arc;

use axum::Router;
pub use find::look_up;
pub use scripts::read_script;

use crate::Worker;

/// What the worker keeps about single jobs, so that a page which is kept up to date asks the scheduler little.
#[derive(Default)]
pub struct Jobs {
    ledger: Arc<tokio::sync::Mutex<ledger::Ledger>>,
    outputs: output::Known,
    origins: scripts::Known,
    usage: usage::Known,
    places: waiting::Known,
    reminder: report::Reminder,
}

pub fn routes() -> Router<Arc<Worker>> {
    let features = [control::routes, find::routes, output::routes, report::routes, scripts::routes, submit::routes];
    features.into_iter().fold(Router::new(), |all, feature| all.merge(feature()))
}

//! Who the worker is, how it stands, and when it makes way for another.

use std::sync::Arc;

use axum::{Router, extract::State};
use portico_api::{
    Problem,
    account::{GetMe, Me, ReadStatus, RetireWorker, Retirement, WorkerStatus},
    serve::Routes,
};
use portico_host::{blocking, memory};

use crate::{Shared, Worker};

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(me).json(status).json(retire)
}

async fn me(State(worker): Shared, _: GetMe) -> Result<Me, Problem> {
    Ok(Me {
        user: worker.account.name.clone(),
        home: worker.account.home.as_path().into(),
        host: portico_host::host_name(),
        scheduler: worker.scheduler.kind(),
    })
}

async fn status(State(worker): Shared, _: ReadStatus) -> Result<WorkerStatus, Problem> {
    Ok(WorkerStatus {
        pid: std::process::id(),
        memory: memory::in_use(),
        terminals: worker.terminals.count() as u32,
        sessions: worker.sessions.live(),
    })
}

async fn retire(State(worker): Shared, request: RetireWorker) -> Result<Retirement, Problem> {
    let build = match &worker.launched {
        Some(launched) => launched.stamp.clone(),
        None => blocking(|| portico_host::build_id().map_err(Problem::internal)).await?,
    };
    let is_outdated = build != request.unless_build;
    let leaving = request.force || is_outdated && !worker.is_needed();
    if leaving {
        worker.retired.notify_one();
        // The front's next connection must find a new worker.
        worker.stopped_listening.cancelled().await;
    }
    Ok(Retirement { leaving, is_outdated: is_outdated && !leaving })
}

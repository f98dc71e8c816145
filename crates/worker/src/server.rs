//! The worker's socket, its routes and its lifetime.

use std::{convert::Infallible, os::unix::net::UnixListener, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use http::Request;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use portico_api::{
    Problem,
    account::{GetMe, Me, RetireWorker, Retirement, SchedulerKind},
    events::WatchWorker,
    serve::{Routes, no_such_route},
    sessions::SESSION_HEADER,
};
use tokio::{net::UnixStream, task::JoinSet, time::sleep};
use tower::ServiceExt;

use crate::{Shared, Worker, apps, facts, files, jobs, sessions, terminals, upstream::is_own_account};

const IDLE_EXIT: Duration = Duration::from_secs(600);
/// For the answer to a retirement to get out.
const LAST_WORDS: Duration = Duration::from_millis(50);
const AFTER_ACCEPT_FAILURE: Duration = Duration::from_millis(100);

/// Serves until no front has been connected for a while and nothing would be lost.
pub async fn run(listener: UnixListener, wish: Option<SchedulerKind>) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::UnixListener::from_std(listener)?;
    let worker = Worker::new(wish).await?;
    let api = routes().with_state(worker.clone());
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) if is_own_account(&stream) => {
                    connections.spawn(serve(stream, worker.clone(), api.clone()));
                }
                Ok(_) => tracing::warn!("refused a connection from another account"),
                Err(_) => sleep(AFTER_ACCEPT_FAILURE).await,
            },
            Some(_) = connections.join_next() => {}
            () = sleep(IDLE_EXIT), if connections.is_empty() => if !worker.is_needed() { return Ok(()) },
            () = worker.retired.notified() => break,
        }
    }
    drop(listener);
    worker.stopped_listening.cancel();
    sleep(LAST_WORDS).await;
    Ok(())
}

fn routes() -> Router<Arc<Worker>> {
    let own = Router::new().json(me).json(retire).raw::<WatchWorker, _>(events);
    let features =
        [apps::routes(), facts::routes(), files::routes(), jobs::routes(), sessions::routes(), terminals::routes()];
    features.into_iter().fold(own, Router::merge).fallback(no_such_route)
}

async fn serve(stream: UnixStream, worker: Arc<Worker>, api: Router) {
    let answer = service_fn(move |request: Request<Incoming>| {
        let (worker, api, mut request) = (worker.clone(), api.clone(), request.map(Body::new));
        async move {
            match request.headers_mut().remove(SESSION_HEADER) {
                Some(id) => {
                    Ok(sessions::forward(&worker, id.to_str().unwrap_or_default(), request).await.into_response())
                }
                None => api.oneshot(request).await,
            }
        }
    });
    http1::Builder::new().serve_connection(TokioIo::new(stream), answer).with_upgrades().await.ok();
}

async fn me(State(worker): Shared, _: GetMe) -> Result<Me, Problem> {
    Ok(Me {
        user: worker.account.name.clone(),
        home: worker.account.home.as_path().into(),
        host: portico_host::host_name(),
        scheduler: worker.scheduler.kind(),
    })
}

async fn retire(State(worker): Shared, request: RetireWorker) -> Result<Retirement, Problem> {
    let build = portico_host::blocking(|| portico_host::build_id().map_err(Problem::internal)).await?;
    let leaving = build != request.unless_build && !worker.is_needed();
    if leaving {
        worker.retired.notify_one();
        // The front's next connection must find a new worker.
        worker.stopped_listening.cancelled().await;
    }
    Ok(Retirement { leaving })
}

async fn events(State(worker): Shared) -> Response {
    let lines = worker.news.listen().map(|topic| format!("{}\n", topic.name()));
    Body::from_stream(stream::iter(["\n".to_owned()]).chain(lines).map(Ok::<_, Infallible>)).into_response()
}

//! The worker's socket, its routes and its lifetime.

use std::{
    convert::Infallible,
    os::unix::net::UnixListener,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use http::{Request, header::CONTENT_DISPOSITION};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use portico_api::{
    Endpoint,
    account::{ReadStatus, RetireWorker, WorkerSettings},
    events::WatchWorker,
    serve::{Routes, no_such_route},
    sessions::SESSION_HEADER,
};
use tokio::{
    net::UnixStream,
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tower::ServiceExt;

use crate::{
    Launched, Shared, Worker, account, apps, facts, files, jobs, logs, modules, sessions, templates, terminals,
    upstream::{is_account, is_own_account},
};

const IDLE_EXIT: Duration = Duration::from_secs(600);
/// For a retired worker to finish the answers that it has begun.
const LAST_WORDS: Duration = Duration::from_secs(2);
const AFTER_ACCEPT_FAILURE: Duration = Duration::from_millis(100);

/// Serves until no front has been connected for a while and nothing would be lost.
pub async fn run(listener: UnixListener, settings: WorkerSettings, launched: Option<Launched>) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::UnixListener::from_std(listener)?;
    let front_uid = launched.as_ref().map(|launched| launched.front_uid);
    let is_front = |stream: &_| front_uid.map_or_else(|| is_own_account(stream), |uid| is_account(stream, uid));
    let worker = Worker::new(settings, launched).await?;
    // A site's administrators learn of a session from its worker.
    let has_sessions = || front_uid.is_some() && !worker.sessions.live().is_empty();
    let api = routes().with_state(worker.clone());
    let (mut connections, mut last_used) = (JoinSet::new(), Instant::now());
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) if is_front(&stream) => {
                    connections.spawn(serve(stream, worker.clone(), api.clone()));
                }
                // The launcher connects to see whether a worker is there.
                Ok((stream, _)) if is_account(&stream, 0) => {}
                Ok(_) => tracing::warn!("refused a connection from another account"),
                Err(_) => sleep(AFTER_ACCEPT_FAILURE).await,
            },
            Some(was_used) = connections.join_next() => if was_used.unwrap_or(true) {
                last_used = Instant::now();
            },
            () = sleep_until(last_used + IDLE_EXIT), if connections.is_empty() => {
                if !worker.is_needed() && !has_sessions() {
                    return Ok(());
                }
                last_used = Instant::now();
            }
            () = worker.retired.notified() => break,
        }
    }
    drop(listener);
    worker.stopped_listening.cancel();
    timeout(LAST_WORDS, connections.join_all()).await.ok();
    Ok(())
}

fn routes() -> Router<Arc<Worker>> {
    let features = [
        account::routes,
        apps::routes,
        facts::routes,
        files::routes,
        jobs::routes,
        logs::routes,
        modules::routes,
        sessions::routes,
        templates::routes,
        terminals::routes,
    ];
    let own = Router::new().raw::<WatchWorker, _>(events).fallback(no_such_route);
    features.into_iter().fold(own, |all, feature| all.merge(feature()))
}

/// Says whether it did anything for the user. An administrator's look at its status does not keep a worker alive.
async fn serve(stream: UnixStream, worker: Arc<Worker>, api: Router) -> bool {
    let (retired, was_used) = (worker.stopped_listening.clone(), &AtomicBool::new(false));
    let answer = service_fn(move |request: Request<Incoming>| {
        was_used.fetch_or(!request.uri().path().ends_with(ReadStatus::ROUTE.path), Relaxed);
        answer(worker.clone(), api.clone(), request.map(Body::new))
    });
    let mut connection = pin!(http1::Builder::new().serve_connection(TokioIo::new(stream), answer).with_upgrades());
    if retired.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
    was_used.load(Relaxed)
}

async fn answer(worker: Arc<Worker>, api: Router, mut request: Request<Body>) -> Result<Response, Infallible> {
    let is_change = !request.method().is_safe() && !request.uri().path().ends_with(RetireWorker::ROUTE.path);
    let _busy = is_change.then(|| worker.busy.clone());
    match request.headers_mut().remove(SESSION_HEADER) {
        Some(id) => Ok(sessions::forward(&worker, id.to_str().unwrap_or_default(), request).await.into_response()),
        None => Ok(busy_while_downloading(api.oneshot(request).await?, &worker)),
    }
}

fn busy_while_downloading(response: Response, worker: &Worker) -> Response {
    if !response.headers().contains_key(CONTENT_DISPOSITION) {
        return response;
    }
    let busy = worker.busy.clone();
    response.map(|body| Body::from_stream(body.into_data_stream().inspect(move |_| drop(busy.clone()))))
}

async fn events(State(worker): Shared) -> Response {
    let topics = worker.news.listen().take_until(worker.stopped_listening.clone().cancelled_owned());
    let lines = stream::iter(["\n".to_owned()]).chain(topics.map(|topic| format!("{}\n", topic.name())));
    Body::from_stream(lines.map(Ok::<_, Infallible>)).into_response()
}

//! Running apps. Each is a job whose script starts the relay, and a folder in the user's data directory.

pub(crate) mod folder;
mod launch;
mod session;
mod standing;
mod tunnel;
mod watch;

use std::{
    collections::HashMap,
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{Router, body::Body, extract::State};
use http::{HeaderMap, Request, Response};
use portico_api::{
    Code, Problem,
    account::SessionStatus,
    events::Topic,
    files::Log,
    serve::Routes,
    sessions::{
        self as api, ForgetSession, GetSession, GetSessionLog, ListSessions, SessionId, SessionList, StopSession,
    },
};
use portico_host::{blocking, lock};

use self::{
    folder::{End, Folder, Record},
    session::Session,
};
use crate::{Shared, Worker};

/// How soon a session that another login node's worker launched is noticed.
const RESCAN_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Sessions {
    known: Mutex<HashMap<String, Arc<Session>>>,
    scanned: tokio::sync::Mutex<Option<Instant>>,
}

async fn parent_folder(worker: &Worker) -> Result<PathBuf, Problem> {
    Ok(worker.scheduler.folder().await?.join("sessions"))
}

impl Sessions {
    fn all(&self) -> Vec<Arc<Session>> {
        lock(&self.known).values().cloned().collect()
    }

    pub fn live(&self) -> Vec<SessionStatus> {
        let live = self.all().into_iter().map(|session| session.view(None)).filter(|view| !view.state.is_over());
        live.map(|view| SessionStatus { id: view.id, state: view.state, job_id: view.job_id }).collect()
    }

    pub fn any_launching(&self) -> bool {
        self.all().iter().any(|session| session.standing().launching.is_some())
    }
}

fn adopt(worker: &Arc<Worker>, session: Session) -> Arc<Session> {
    let session = Arc::new(session);
    lock(&worker.sessions.known).insert(session.id.to_string(), session.clone());
    tokio::spawn(watch::watch(worker.clone(), session.clone()));
    session
}

/// Picks up the sessions of an earlier worker, or of one on another login node.
async fn scan(worker: &Arc<Worker>) -> Result<(), Problem> {
    let mut scanned = worker.sessions.scanned.lock().await;
    if scanned.is_some_and(|at| at.elapsed() < RESCAN_AFTER) {
        return Ok(());
    }
    let (parent, known) = (parent_folder(worker).await?, lock(&worker.sessions.known).clone());
    let (names, new) = blocking(move || {
        let names = match folder::names_in(&parent) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Default::default(),
            names => names.map_err(|error| Problem::io(format_args!("list {}", parent.display()), &error))?,
        };
        let read = |name: &String| {
            let folder = Folder(parent.join(name));
            Some((name.parse::<SessionId>().ok()?, folder.read::<Record>().ok()?, folder.progress().ok()?, folder))
        };
        let new: Vec<_> = names.iter().filter(|name| !known.contains_key(*name)).filter_map(read).collect();
        Ok((names, new))
    })
    .await?;
    lock(&worker.sessions.known).retain(|name, session| names.contains(name) || !session.is_concluded());
    for (id, record, progress, folder) in new {
        adopt(
            worker,
            Session::new(id, folder, record, standing::Standing { progress, ..Default::default() }, &worker.news),
        );
    }
    *scanned = Some(Instant::now());
    Ok(())
}

async fn find(worker: &Arc<Worker>, id: &str) -> Result<Arc<Session>, Problem> {
    let known = || lock(&worker.sessions.known).get(id).cloned();
    if let Some(session) = known() {
        return Ok(session);
    }
    scan(worker).await?;
    known().ok_or_else(|| Problem::new(Code::NotFound, format!("You have no session {id}.")))
}

/// Carries a request to a session's app.
pub async fn forward(worker: &Arc<Worker>, id: &str, request: Request<Body>) -> Result<Response<Body>, Problem> {
    find(worker, id).await?.forward(request, worker.busy.clone()).await
}

pub fn routes() -> Router<Arc<Worker>> {
    Router::new()
        .json(launch::launch)
        .json(list_sessions)
        .json(get_session)
        .json(stop_session)
        .json(get_log)
        .json(forget_session)
}

fn url_template(headers: &HeaderMap) -> Option<&str> {
    headers.get(api::URL_TEMPLATE_HEADER)?.to_str().ok()
}

async fn list_sessions((State(worker), headers): (Shared, HeaderMap), _: ListSessions) -> Result<SessionList, Problem> {
    scan(&worker).await?;
    let mut sessions: Vec<_> =
        worker.sessions.all().iter().map(|session| session.view(url_template(&headers))).collect();
    sessions.sort_by_key(|session| std::cmp::Reverse(session.created));
    Ok(SessionList { sessions })
}

async fn get_session(
    (State(worker), headers): (Shared, HeaderMap),
    request: GetSession,
) -> Result<api::Session, Problem> {
    Ok(find(&worker, request.id.as_str()).await?.view(url_template(&headers)))
}

/// A session counts as stopped only once the scheduler has accepted the cancellation.
async fn stop_session(State(worker): Shared, request: StopSession) -> Result<api::Session, Problem> {
    let session = find(&worker, request.id.as_str()).await?;
    let stopping = tokio::spawn(async move {
        if !session.view(None).state.is_over() {
            session.cancel(&worker, End { failed: false, reason: "You stopped it.".to_owned() }).await?;
        }
        Ok(session.view(None))
    });
    stopping.await.map_err(Problem::internal)?
}

async fn get_log(State(worker): Shared, request: GetSessionLog) -> Result<Log, Problem> {
    let session = find(&worker, request.id.as_str()).await?;
    worker.logs.read(session.folder.0.join(folder::LOG), None, !session.is_concluded()).await
}

async fn forget_session(State(worker): Shared, request: ForgetSession) -> Result<(), Problem> {
    let session = find(&worker, request.id.as_str()).await?;
    if !session.view(None).state.is_over() {
        return Err(Problem::new(Code::Conflict, "The session is still running. Stop it first."));
    }
    discard(&worker, &session).await
}

async fn discard(worker: &Worker, session: &Session) -> Result<(), Problem> {
    let _no_scan = worker.sessions.scanned.lock().await;
    let folder = session.folder.0.clone();
    blocking(move || match fs::remove_dir_all(&folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Problem::io(format_args!("remove {}", folder.display()), &error))
        }
        _ => Ok(()),
    })
    .await?;
    session.over.cancel();
    lock(&worker.sessions.known).remove(session.id.as_str());
    worker.news.announce(Topic::Sessions);
    Ok(())
}

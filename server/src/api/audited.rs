//! Which of the worker's operations go into the audit trail, and in what words.

use axum::{
    RequestPartsExt,
    body::{Body, to_bytes},
    extract::{RawPathParams, Request},
    response::Response,
};
use http::{StatusCode, request::Parts};
use portico_api::{
    Endpoint, Problem, Route,
    files::DeleteFile,
    jobs::{self, ActOnJobs, CancelJob, ChangeJob, JobId, RetryJob, SubmitJob},
    serve::{InUrl, too_large},
    sessions::{ForgetSession, Launch, SessionId, StopSession},
    terminals::OpenTerminal,
};
use serde::Deserialize;

use crate::{audit::Action, auth::Caller, front::Front, worker};

const AUDITED: [(Route, Action); 10] = [
    (RetryJob::ROUTE, Action::SubmitJob),
    (ActOnJobs::ROUTE, Action::ChangeJob),
    (ChangeJob::ROUTE, Action::ChangeJob),
    (SubmitJob::ROUTE, Action::SubmitJob),
    (CancelJob::ROUTE, Action::CancelJob),
    (Launch::ROUTE, Action::LaunchSession),
    (StopSession::ROUTE, Action::StopSession),
    (ForgetSession::ROUTE, Action::DeleteSession),
    (DeleteFile::ROUTE, Action::DeleteFile),
    (OpenTerminal::ROUTE, Action::OpenTerminal),
];

pub fn action_of(route: &Route) -> Option<Action> {
    let found = AUDITED.into_iter().find(|(audited, _)| audited.method == route.method && audited.path == route.path);
    found.map(|(_, action)| action)
}

/// What is done, and what the request names, which is `None` if it makes something new.
pub async fn describe(
    route: &Route,
    action: Action,
    request: Request,
) -> Result<(Action, Option<String>, Request), Problem> {
    let (mut parts, body) = request.into_parts();
    if action != Action::ChangeJob {
        return Ok((action, in_address(action, &mut parts).await?, Request::from_parts(parts, body)));
    }
    let body = to_bytes(body, worker::MEDIUM).await.map_err(|_| too_large())?;
    let of_action = |ActOnJobs { action, ids }| {
        let ids = ids.iter().map(JobId::as_str).collect::<Vec<_>>().join(" ");
        if action == jobs::Action::Cancel {
            (Action::CancelJob, ids)
        } else {
            (Action::ChangeJob, format!("{} {ids}", action.verb()))
        }
    };
    let of_change = |change: ChangeJob| {
        let values: String = change.options().iter().map(|(name, value)| format!(" {name}={value}")).collect();
        (action, format!("{}{values}", change.id))
    };
    let is_action = route.path == ActOnJobs::ROUTE.path;
    let read = if is_action {
        serde_json::from_slice(&body).map(of_action)
    } else {
        serde_json::from_slice(&body).map(of_change)
    };
    let (action, target) = read.unwrap_or((action, String::new()));
    Ok((action, Some(target), Request::from_parts(parts, body.into())))
}

async fn in_address(action: Action, request: &mut Parts) -> Result<Option<String>, Problem> {
    if action == Action::DeleteFile {
        let InUrl(DeleteFile { path, recursive }) = request.extract().await?;
        return Ok(Some(path.spelling() + if recursive { " (with its contents)" } else { "" }));
    }
    let in_path = request.extract::<RawPathParams>().await.ok();
    Ok(in_path.and_then(|all| all.iter().next().map(|(_, id)| id.to_owned())))
}

/// A worker's words never reach an administrator, so only a well-formed id is taken from its reply.
pub async fn record(
    front: &Front,
    caller: &Caller,
    action: Action,
    target: Option<String>,
    response: Response,
) -> Result<Response, Problem> {
    #[derive(Deserialize)]
    struct Made {
        id: String,
    }
    let status = response.status();
    // Such a job may be queued, and such a deletion may have got half way.
    let is_doubtful = status == StatusCode::GATEWAY_TIMEOUT
        || action == Action::DeleteFile && ![StatusCode::NOT_FOUND, StatusCode::BAD_REQUEST].contains(&status);
    if !status.is_success() && !is_doubtful {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let body = to_bytes(body, worker::MEDIUM).await;
    let made = body.as_ref().ok().and_then(|body| serde_json::from_slice::<Made>(body).ok()).map(|made| made.id);
    let made = made.filter(|id| id.parse::<JobId>().is_ok() || id.parse::<SessionId>().is_ok());
    let outcome = if status.is_success() { String::new() } else { format!(" (failed with {})", status.as_u16()) };
    front.audit(caller, action, target.or(made).unwrap_or_default() + &outcome).await;
    Ok(Response::from_parts(head, Body::from(body.map_err(worker::unreachable)?)))
}

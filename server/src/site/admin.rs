//! The administrators' endpoints. They ask workers only how they stand, and start none.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{Router, extract::State};
use futures_util::{StreamExt, stream};
use portico_api::{
    Code, Page, Problem,
    account::{ReadStatus, WorkerStatus},
    admin::{AuditTrail, EndSignIns, ListAudit, ListUsers, User, UserList},
    events::Topic,
    serve::Routes,
};
use portico_host::blocking;

use crate::{
    audit::{self, Action, Actor},
    auth::{Caller, Kind, moment},
    front::{Front, Shared},
    worker::{self, Worker},
};

const WORKERS_AT_ONCE: usize = 64;
const WORKER_PATIENCE: Duration = Duration::from_secs(2);
/// A look asks every worker, so an open page takes one only so often. Workers say nothing unasked.
const LOOK_AT_MOST_EVERY: Duration = Duration::from_secs(2);
const LOOK_AT_LEAST_EVERY: Duration = Duration::from_secs(15);

pub fn routes() -> Router<Arc<Front>> {
    Router::new().json(list_users).json(end_sign_ins).json(list_audit)
}

pub(super) async fn keep_pages_current(front: Arc<Front>, site: Arc<super::Site>) {
    loop {
        tokio::time::timeout(LOOK_AT_LEAST_EVERY, site.audited.notified()).await.ok();
        front.people.announce(Topic::Admin, |person| person.is_admin());
        tokio::time::sleep(LOOK_AT_MOST_EVERY).await;
    }
}

async fn list_users(State(front): Shared, request: ListUsers) -> Result<UserList, Problem> {
    let page = Page::new(request.offset, request.limit)?;
    let mut users = BTreeMap::new();
    for holding in front.credentials.holdings().await? {
        let (name, sign_ins, tokens, last_seen) =
            (holding.user, holding.sign_ins, holding.tokens, moment(holding.last_seen));
        users.insert(name.clone(), User { name, sign_ins, tokens, last_seen, ..User::default() });
    }
    for (name, worker) in running_workers(&front).await? {
        let user = users.entry(name.clone()).or_insert_with(|| User { name, ..User::default() });
        (user.has_worker, user.worker) = (true, worker);
    }
    let (all, wanted) = (|| users.values(), request.user.trim().to_lowercase());
    let statuses = || all().filter_map(|user| user.worker.as_ref());
    let matching: Vec<_> = all().filter(|user| user.name.to_lowercase().contains(&wanted)).collect();
    Ok(UserList {
        total: matching.len(),
        users: page.of(&matching).iter().copied().cloned().collect(),
        signed_in: all().filter(|user| user.sign_ins > 0).count(),
        workers: all().filter(|user| user.has_worker).count(),
        worker_memory: statuses().fold(0, |sum, status| sum.saturating_add(status.memory)),
        sessions: statuses().map(|status| status.sessions.len()).sum(),
    })
}

/// By their accounts' names. One that is there but gives no proper answer has no status.
async fn running_workers(front: &Front) -> Result<Vec<(String, Option<WorkerStatus>)>, Problem> {
    let Some(launcher) = front.site.as_ref().map(|site| site.launcher.clone()) else { return Ok(Vec::new()) };
    let ask = async |(uid, worker): (u32, Worker)| match tokio::time::timeout(
        WORKER_PATIENCE,
        worker.call_within(ReadStatus {}, worker::SMALL),
    )
    .await
    {
        Ok(Err(problem)) if problem.code == Code::Unreachable => None,
        outcome => Some((uid, outcome.ok().and_then(Result::ok))),
    };
    let asking: Vec<_> = blocking(move || Ok(launcher.known_workers())).await?.into_iter().map(ask).collect();
    let running: Vec<_> = stream::iter(asking).buffer_unordered(WORKERS_AT_ONCE).collect().await;
    let name =
        |uid: u32| nix::unistd::User::from_uid(uid.into()).ok().flatten().map_or(uid.to_string(), |user| user.name);
    blocking(move || Ok(running.into_iter().flatten().map(|(uid, status)| (name(uid), status)).collect())).await
}

async fn end_sign_ins((State(front), caller): (Shared, Caller), request: EndSignIns) -> Result<(), Problem> {
    let EndSignIns { id: user, tokens } = request;
    let ended = front.credentials.revoke_of(&user, |grant| tokens || grant.kind == Kind::SignIn).await?;
    let what = if tokens { "sign-ins or tokens" } else { "sign-ins" };
    if ended == 0 {
        return Err(Problem::new(Code::NotFound, format!("{user} has no {what}.")));
    }
    front.audit(&caller, Action::EndSignIns, format!("of {user} ({what}: {ended})")).await;
    let by = format!("by {} ({what}: {ended})", caller.grant.owner.user);
    front.audit_as(Actor { user: &user, address: None, token: None }, Action::EndSignIns, by).await;
    Ok(())
}

async fn list_audit(State(front): Shared, request: ListAudit) -> Result<AuditTrail, Problem> {
    audit::list(&front.database, request).await
}

//! Follows a session to its end. Its folder and its job are watched apart, so readiness never waits for the scheduler.

use std::{io, sync::Arc, time::Duration};

use jiff::Timestamp;
use portico_api::{Problem, sessions::SessionState};
use portico_host::{Freshness, blocking, host_name};
use tokio::time::{Instant, sleep, timeout};

use super::{
    folder::{End, Queued, Reached, names_in},
    session::Session,
    standing::Sighting,
};
use crate::{Worker, jobs};

const LIST_WHILE_STARTING: Duration = Duration::from_millis(200);
const LIST_WHILE_READY: Duration = Duration::from_secs(1);
/// Questions to the scheduler come quickly after a change, and then ever more slowly.
const ASK_SOONEST: Duration = Duration::from_secs(1);
const ASK_WHILE_WAITING: Duration = Duration::from_secs(15);
const ASK_WHILE_READY: Duration = Duration::from_secs(30);
const GIVE_UP_REACHING: Duration = Duration::from_secs(60);
/// How long a job whose submission went unanswered may take to appear.
const GIVE_UP_FINDING: Duration = Duration::from_secs(60);

pub async fn watch(worker: Arc<Worker>, session: Arc<Session>) {
    let following = async {
        tokio::select! {
            () = follow_folder(&worker, &session) => {}
            () = follow_job(&worker, &session) => {}
        }
    };
    session.over.run_until_cancelled(following).await;
}

async fn look_in_folder(session: &Session) -> io::Result<()> {
    let folder = session.folder.clone();
    let progress = blocking(move || Ok(folder.progress())).await.map_err(io::Error::other)??;
    session.update(|standing| standing.progress.merge(progress));
    Ok(())
}

/// Only a listing of the folder above counts. Any failure may pass, as a file server's restart does.
async fn is_removed(session: &Session) -> bool {
    let parent = session.folder.0.with_file_name("");
    let names = blocking(move || names_in(&parent).map_err(Problem::internal)).await;
    names.is_ok_and(|names| !names.contains(session.id.as_str()))
}

async fn follow_folder(worker: &Worker, session: &Session) {
    let mut unreachable_since = None;
    loop {
        let was_over = session.standing().progress.end.is_some();
        if look_in_folder(session).await.is_err() && is_removed(session).await {
            session.cancel(worker, End::failure("Its folder was removed.")).await.ok();
        }
        let progress = session.standing().progress.clone();
        // A worker on another login node has had the last word.
        if progress.end.is_some() && !was_over {
            return session.over.cancel();
        }
        if progress.address.is_some() && progress.reached.is_none() && progress.exit.is_none() {
            reach(worker, session, &mut unreachable_since).await;
        }
        sleep(if progress.reached.is_some() { LIST_WHILE_READY } else { LIST_WHILE_STARTING }).await;
    }
}

async fn reach(worker: &Worker, session: &Session, unreachable_since: &mut Option<Instant>) {
    let attempt = async { session.tunnel().await.map_err(io::Error::other)?.test().await };
    let Err(error) = attempt.await else {
        let reached = Reached { at: Timestamp::now() };
        session.update(|standing| standing.progress.reached = Some(reached.clone()));
        return session.note(reached).await;
    };
    let reason = format!("{} cannot reach the node ({error}). A firewall may be in the way.", host_name());
    session.update(|standing| standing.trouble = Some(reason.clone()));
    if unreachable_since.get_or_insert_with(Instant::now).elapsed() > GIVE_UP_REACHING {
        session.cancel(worker, End::failure(reason)).await.ok();
    }
}

async fn follow_job(worker: &Worker, session: &Session) {
    let (mut last_change, mut missing_since) = (Instant::now(), None);
    loop {
        let slowest = if session.view(None).state == SessionState::Ready { ASK_WHILE_READY } else { ASK_WHILE_WAITING };
        let pause = (last_change.elapsed() / 4).clamp(ASK_SOONEST, slowest);
        match ask(worker, session, Freshness::within(pause), &mut missing_since).await {
            Ok(job) => session.update(|standing| {
                standing.job = job;
                standing.trouble.take_if(|_| standing.progress.address.is_none());
            }),
            // No answer means "unknown", never "gone".
            Err(problem) => session.update(|standing| standing.trouble = Some(problem.detail)),
        }
        if session.standing().conclusion(&session.record).is_some() {
            return conclude(worker, session).await;
        }
        if timeout(pause, session.moved.notified()).await.is_ok() {
            last_change = Instant::now();
        }
    }
}

async fn conclude(worker: &Worker, session: &Session) {
    // A stop that is under way has the better reason, and the relay may have written its last words just now.
    let _turn = session.turn.lock().await;
    look_in_folder(session).await.ok();
    let conclusion = session.standing().conclusion(&session.record);
    if let Some(end) = conclusion {
        // What failed to start may have been moved or removed.
        if end.failed && session.standing().progress.reached.is_none() {
            worker.apps.look_again();
        }
        session.conclude(end).await;
    }
    session.over.cancel();
}

async fn ask(
    worker: &Worker,
    session: &Session,
    freshness: Freshness,
    missing_since: &mut Option<Instant>,
) -> Result<Sighting, Problem> {
    let (queued, launching) = {
        let standing = session.standing();
        (standing.progress.queued.clone(), standing.launching)
    };
    if let Some(queued) = queued {
        let job = jobs::look_up(worker, &queued.job, freshness).await?;
        // Job ids are reused in time.
        let job = job.filter(|job| job.comment == Some(session.tag()) || job.workdir.name() == session.id.as_str());
        return Ok(job.map_or(Sighting::Gone, |job| Sighting::Seen(job.into())));
    }
    if launching.is_some() {
        return Ok(Sighting::NotYet);
    }
    // The scheduler's answer was lost, or the worker that was launching it is gone.
    let jobs = worker.facts.my_jobs.get(freshness).await?;
    if let Some(job) = jobs.iter().find(|job| job.comment == Some(session.tag())) {
        let queued = Queued { job: job.id.clone() };
        session.update(|standing| standing.progress.queued = Some(queued.clone()));
        session.note(queued).await;
    } else if session.record.launched_from == host_name()
        && missing_since.get_or_insert_with(Instant::now).elapsed() > GIVE_UP_FINDING
    {
        session.conclude(End::failure("The launch was interrupted before a job was queued. Launch it again.")).await;
    }
    Ok(Sighting::NotYet)
}

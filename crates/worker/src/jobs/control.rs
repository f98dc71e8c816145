//! Cancels, holds, releases, requeues and changes the user's jobs.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{Router, extract::State};
use portico_api::{
    Code, Problem,
    jobs::{ActOnJobs, Acted, Action, CancelJob, ChangeJob, Job, JobId},
    serve::Routes,
};
use portico_batch::check::check;

use super::{
    find::{ONE_JOB, find, look_up, require_own},
    scripts,
};
use crate::{Shared, Worker};

const MOST_IDS: usize = 10_000;
/// A cancelled job takes a moment to show as such.
const CANCEL_CHECKS: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(150), Duration::from_millis(350), Duration::from_millis(500)];

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(cancel_job).json(act_on_jobs).json(change_job)
}

/// Slurm is silent about whether there was anything to cancel, so the reply is the job as it stands afterwards.
async fn cancel_job(State(worker): Shared, CancelJob { id }: CancelJob) -> Result<Job, Problem> {
    let mut job = find(&worker, &id).await?;
    worker.scheduler.act(Action::Cancel, std::slice::from_ref(&id)).await?;
    for pause in CANCEL_CHECKS {
        tokio::time::sleep(pause).await;
        worker.facts.jobs_changed();
        job = look_up(&worker, &id, ONE_JOB).await.ok().flatten().unwrap_or(job);
        if job.state.is_final() || job.state.as_str() == "completing" {
            break;
        }
    }
    Ok(job)
}

/// The user's records in the queue, under each id that stands for them.
async fn with_records<T>(worker: &Worker, work: impl FnOnce(&HashMap<JobId, Vec<&Job>>) -> T) -> Result<T, Problem> {
    worker.facts.my_jobs.invalidate();
    let (jobs, mut records) = (worker.facts.my_jobs.get(ONE_JOB).await?, HashMap::<_, Vec<_>>::new());
    for job in jobs.iter() {
        let whole = Some(JobId::from(job.id.base())).filter(|whole| *whole != job.id);
        whole.into_iter().chain([job.id.clone()]).for_each(|id| records.entry(id).or_default().push(job));
    }
    Ok(work(&records))
}

/// What to tell the scheduler. Nothing, if `id` stands for no record that `suits`.
fn targets(id: &JobId, records: &HashMap<JobId, Vec<&Job>>, suits: impl Fn(&Job) -> bool) -> Vec<JobId> {
    let suited = |id: &JobId| records.get(id).into_iter().flatten().filter(|job| suits(job)).map(|job| job.id.clone());
    if records.contains_key(id) {
        return suited(id).collect();
    }
    // Tasks that wait are one record, whose range shrinks as they start.
    let is_in_range = id.task().is_some()
        && suited(&id.base().into()).any(|own| own.task().is_some_and(|task| task.starts_with('[')));
    is_in_range.then(|| id.clone()).into_iter().collect()
}

async fn act_on_jobs(State(worker): Shared, ActOnJobs { action, ids }: ActOnJobs) -> Result<Acted, Problem> {
    if ids.len() > MOST_IDS {
        return Err(Problem::new(Code::TooLarge, "Name at most 10,000 jobs at once."));
    }
    let (mut acted, mut all) = (Acted { done: Vec::new(), skipped: Vec::new() }, Vec::new());
    with_records(&worker, |records| {
        for id in ids {
            match targets(&id, records, |job| action.suits(job)) {
                none if none.is_empty() => acted.skipped.push(id),
                // A task that starts meanwhile must not escape.
                _ if action == Action::Cancel => {
                    [&mut all, &mut acted.done].into_iter().for_each(|list| list.push(id.clone()))
                }
                some => {
                    all.extend(some);
                    acted.done.push(id);
                }
            }
        }
    })
    .await?;
    all.sort();
    all.dedup();
    let outcome = if all.is_empty() { Ok(()) } else { worker.scheduler.act(action, &all).await };
    worker.facts.jobs_changed();
    outcome.map(|()| acted)
}

async fn change_job(State(worker): Shared, request: ChangeJob) -> Result<Job, Problem> {
    let (job, changes) = (find(&worker, &request.id).await?, request.options());
    require_own(&worker, &job)?;
    if changes.iter().next().is_none()
        || changes.iter().any(|(_, value)| value.is_empty())
        || request.time_limit == Some(0)
    {
        return Err(Problem::new(
            Code::InvalidRequest,
            "Give a time_limit above zero, an account, a partition or a qos.",
        ));
    }
    let waiting = with_records(&worker, |records| targets(&request.id, records, |job| job.state.is_waiting())).await?;
    if waiting.is_empty() {
        return Err(Problem::new(
            Code::Conflict,
            format!("Job {} is no longer waiting, so it cannot be changed.", job.id),
        ));
    }
    if !request.force {
        let options = scripts::options_of(&worker, &job).await?.with(changes.iter());
        let verdict = check(&options, &*worker.facts.policy().await?);
        if !verdict.is_legal() {
            return Err(Problem::refused(verdict.problems));
        }
    }
    let outcome = worker.scheduler.change(&waiting, &changes).await;
    worker.facts.jobs_changed();
    outcome?;
    find(&worker, &request.id).await
}

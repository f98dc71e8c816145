//! What a job uses and costs, and why it waits or failed.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Router, extract::State};
use http::HeaderMap;
use jiff::Timestamp;
use portico_api::{
    Code, Problem,
    account::SchedulerKind,
    events::Topic,
    jobs::{GetJobReport, GetJobSteps, Job, Report, RetryJob, Steps, SubmitJob, Submitted},
    serve::Routes,
};
use portico_batch::{
    duration::brief,
    words::{count, list},
};
use portico_host::{Freshness, News, blocking, lock};
use tokio::time::Instant;

use super::{
    charge,
    failure::{self, Cause},
    find::{ONE_JOB, find_or_last, single},
    output,
    retry::{self, Retry},
    scripts, submit,
    usage::{self, Usage},
    waiting,
};
use crate::{Shared, Worker};

/// A page that follows a job asks again on news of it, which has already refreshed the job.
const FOR_REPORT: Freshness = Freshness::seconds(30, 30);
const SAMPLE_SOONEST: Duration = Duration::from_secs(3);
const SAMPLE_SLOWEST: Duration = Duration::from_secs(30);
const WHILE_WAITING: Duration = Duration::from_secs(120);
/// For a job's processes to die, and for a file server whose clock is ahead.
const LAST_WORDS: Duration = Duration::from_secs(60);
const WHILE_SETTLING: Duration = Duration::from_secs(2);

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(get_report).json(get_steps).json(retry_job)
}

/// Announces once that a report is out of date. Whoever still cares asks again, which sets the next.
#[derive(Default)]
pub struct Reminder(Mutex<Option<(Instant, tokio::task::AbortHandle)>>);

impl Reminder {
    fn set(&self, news: &News, after: Duration) {
        let (mut next, due, news) = (lock(&self.0), Instant::now() + after, news.clone());
        if next.as_ref().is_some_and(|(at, task)| *at <= due && !task.is_finished()) {
            return;
        }
        let task = tokio::spawn(async move {
            tokio::time::sleep_until(due).await;
            news.announce(Topic::Usage);
        });
        next.replace((due, task.abort_handle())).iter().for_each(|(_, later)| later.abort());
    }
}

async fn get_steps(State(worker): Shared, request: GetJobSteps) -> Result<Steps, Problem> {
    let job = single(&find_or_last(&worker, &request.id, FOR_REPORT).await?);
    usage::steps(&worker, &job).await.map(Arc::unwrap_or_clone)
}

async fn get_report(State(worker): Shared, request: GetJobReport) -> Result<Report, Problem> {
    let whole = find_or_last(&worker, &request.id, FOR_REPORT).await?;
    if whole.user != worker.account.name {
        return Ok(Report::default());
    }
    let (job, policy, mut report) = (single(&whole), worker.facts.any_policy().await.ok(), Report::default());
    let usage = if job.state.is_waiting() {
        (report.diagnosis, report.change) = waiting::explain(&worker, &whole).await;
        worker.jobs.reminder.set(&worker.news, WHILE_WAITING);
        report.notes.extend(usage::steps(&worker, &job).await.ok().and_then(|steps| earlier_runs(&steps)));
        Usage::default()
    } else if job.state.is_final() {
        let steps = usage::steps(&worker, &job).await.unwrap_or_default();
        if !usage::is_settled(&job, &steps) && worker.scheduler.kind() == SchedulerKind::Slurm {
            worker.jobs.reminder.set(&worker.news, WHILE_SETTLING.max(since(job.ended) / 2));
        }
        if job.state.as_str() == "completed" {
            let say = |name| format!("It ran to its end, but its log says that the command {name} was not found.");
            report.notes.extend(failure::skipped_command(&last_words(&worker, &job).await).map(say));
        } else if let Some((cause, retry)) = post_mortem(&worker, &whole).await {
            (report.diagnosis, report.retry) = (Some(cause.describe(&job)), retry.map(|retry| retry.label));
        }
        report.notes.extend(earlier_runs(&steps));
        let overwritten = "Its output file has been written to since it ended, perhaps by another job.";
        report.notes.extend(is_overwritten(&worker, &job).await.then(|| overwritten.to_owned()));
        usage::of_finished(&job, &steps.steps)
    } else {
        let pause = (since(job.started) / 10).clamp(SAMPLE_SOONEST, SAMPLE_SLOWEST);
        let usage = usage::of_running(&worker, &job, pause * 4 / 5).await.unwrap_or_default();
        worker.jobs.reminder.set(&worker.news, pause);
        report.notes.extend(silence(&worker, &job, usage).await);
        usage
    };
    (report.busy_cpus, report.memory) = (usage.busy_cpus, usage.memory);
    report.cost = policy
        .and_then(|policy| charge::spending(&whole, &policy))
        .filter(|cost| job.started.is_some() || cost.so_far > 0.0);
    Ok(report)
}

fn since(moment: Option<Timestamp>) -> Duration {
    moment.and_then(|moment| Timestamp::now().duration_since(moment).try_into().ok()).unwrap_or_default()
}

async fn is_overwritten(worker: &Worker, job: &Job) -> bool {
    let last_write = output::last_write(worker, job).await.filter(|_| job.started.is_some());
    last_write.zip(job.ended).is_some_and(|(written, ended)| written > ended + LAST_WORDS)
}

fn earlier_runs(steps: &Steps) -> Option<String> {
    let mut fates: Vec<_> = steps.earlier_runs.iter().map(|state| state.label().to_lowercase()).collect();
    fates.sort();
    fates.dedup();
    let runs = count(steps.earlier_runs.len() as u64, "earlier run");
    (!fates.is_empty()).then(|| format!("It had {runs} ({}), which the figures here leave out.", list(fates)))
}

/// A job that is busy, and has written nothing for most of its run or for ten minutes.
async fn silence(worker: &Worker, job: &Job, usage: Usage) -> Option<String> {
    usage.busy_cpus.filter(|busy| *busy >= 0.2)?;
    let (silent, running) = (since(Some(output::last_write(worker, job).await?)), since(job.started));
    (silent >= (running / 2).clamp(Duration::from_secs(30), Duration::from_secs(600))).then(|| {
        format!(
            "It is busy, and has written nothing for {}. Its output may be buffered: python -u or stdbuf -oL would show it at once.",
            brief(silent.min(running).as_secs())
        )
    })
}

/// The ends of its output and its errors, while they are still its own.
async fn last_words(worker: &Worker, job: &Job) -> String {
    let logs = if is_overwritten(worker, job).await { None } else { output::logs(worker, job).await.ok() };
    let texts =
        logs.into_iter().flat_map(|logs| [Some(logs.output), logs.errors]).flatten().filter_map(|log| log.excerpt);
    texts.map(|excerpt| excerpt.text + "\n").collect()
}

async fn post_mortem(worker: &Worker, whole: &Job) -> Option<(Cause, Option<Retry>)> {
    let job = single(whole);
    let (steps, log, policy) =
        tokio::join!(usage::steps(worker, &job), last_words(worker, &job), worker.facts.any_policy());
    let steps = steps.unwrap_or_default();
    let cause = failure::cause(&job, &steps.steps, &log)?;
    let retry = async {
        let (script, is_exact) = scripts::of_job(worker, whole).await.ok().filter(|_| !job.is_session())?;
        let (modules, peak) = (worker.apps.modules().await.ok(), usage::of_finished(&job, &steps.steps).memory);
        let (cause, whole, policy) = (cause.clone(), whole.clone(), policy.ok().filter(|_| is_exact)?);
        blocking(move || Ok(retry::offer(&cause, &whole, peak, &script.script, &policy, modules.as_deref())))
            .await
            .ok()?
    };
    let retry = retry.await;
    Some((cause, retry))
}

async fn retry_job((State(worker), headers): (Shared, HeaderMap), request: RetryJob) -> Result<Submitted, Problem> {
    let job = find_or_last(&worker, &request.id, ONE_JOB).await?;
    super::find::require_own(&worker, &job)?;
    let offer = if job.state.is_final() { post_mortem(&worker, &job).await.and_then(|(_, retry)| retry) } else { None };
    let outdated = || Problem::new(Code::Conflict, format!("“{}” is not on offer for job {}.", request.offer, job.id));
    let retry = offer.filter(|retry| retry.label == request.offer).ok_or_else(outdated)?;
    submit::submit(worker, &headers, SubmitJob { script: retry.script, workdir: job.workdir, force: false }).await
}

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
    jobs::{GetJobReport, GetJobSteps, Job, Report, RetryJob, Spending, Steps, SubmitJob, Submitted},
    serve::Routes,
};
use portico_batch::{
    Tres, cost,
    duration::brief,
    hosts,
    policy::{Place, Policy},
    words::{count, list},
};
use portico_host::{Freshness, News, blocking, lock};
use tokio::time::Instant;

use super::{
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
const WHILE_WAITING: Duration = Duration::from_secs(60);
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
    let known = find_or_last(&worker, &request.id, FOR_REPORT).await?;
    let whole =
        if known.state.as_str() == "running" { known } else { find_or_last(&worker, &request.id, ONE_JOB).await? };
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
        if let Some((cause, retry)) = post_mortem(&worker, &whole).await {
            (report.diagnosis, report.retry) = (Some(cause.describe(&job)), retry.map(|retry| retry.label));
        }
        report.notes.extend(earlier_runs(&steps));
        usage::of_finished(&job, &steps.steps)
    } else {
        let pause = (since(job.started) / 10).clamp(SAMPLE_SOONEST, SAMPLE_SLOWEST);
        let usage = usage::of_running(&worker, &job, pause * 4 / 5).await.unwrap_or_default();
        worker.jobs.reminder.set(&worker.news, pause);
        report.notes.extend(silence(&worker, &job, usage).await);
        usage
    };
    (report.busy_cpus, report.memory) = (usage.busy_cpus, usage.memory);
    report.cost = policy.and_then(|policy| spending(&whole, &policy));
    Ok(report)
}

fn since(moment: Option<Timestamp>) -> Duration {
    moment.and_then(|moment| Timestamp::now().duration_since(moment).try_into().ok()).unwrap_or_default()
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
    let outputs = output::outputs(worker, job).await.ok().filter(|outputs| !outputs.output.starts_with("/dev"))?;
    let last_write = move || {
        let paths = [&outputs.output].into_iter().chain(&outputs.errors);
        Ok(paths.filter_map(|path| path.metadata().ok()?.modified().ok()?.elapsed().ok()).min())
    };
    let (silent, running) = (blocking(last_write).await.ok()??, since(job.started));
    (silent >= (running / 2).clamp(Duration::from_secs(30), Duration::from_secs(600))).then(|| {
        format!(
            "It is busy, and has written nothing for {}. Its output may be buffered: python -u or stdbuf -oL would show it at once.",
            brief(silent.min(running).as_secs())
        )
    })
}

pub fn place_of<'a>(job: &Job, policy: &'a Policy) -> Place<'a> {
    let partition = job.partition.as_deref().and_then(|names| names.split(',').next());
    Place {
        policy,
        association: job.account.as_ref().and_then(|account| policy.association(account, partition)),
        partition: policy.partitions.iter().find(|found| Some(&*found.name) == partition),
        qos: job.qos.as_ref().and_then(|name| policy.qos_named(name)),
    }
}

/// Of an array: its tasks that are over, at the rate of the one that stands for it.
fn spending(job: &Job, policy: &Policy) -> Option<Spending> {
    let mut tres = Tres::default();
    let amounts = [
        (Tres::BILLING, job.billing.or(job.cpus)),
        (Tres::CPU, job.cpus),
        (Tres::NODE, job.node_count),
        (Tres::MEMORY, job.memory.map(|bytes| bytes >> 20)),
    ];
    amounts
        .into_iter()
        .filter_map(|(name, amount)| Some((name, amount?)))
        .for_each(|(name, amount)| tres.set(name, amount));
    tres.set_gpus(&job.gpu_model, job.gpus);
    tres.get(Tres::BILLING)?;
    let nodes = hosts::expand(job.nodes.as_ref().filter(|_| job.started.is_some())?).unwrap_or_default();
    let shapes = policy.shapes.iter().filter(|shape| nodes.iter().any(|name| shape.has_node(name)));
    let per_second = cost::hourly(&tres, shapes, place_of(job, policy)) / 3600.0;
    let own = job.run_time(Some(Timestamp::now()))?;
    let (seconds, tasks) = match &job.array {
        Some(array) => (array.run_time, array.size()),
        None => (own, 1),
    };
    let most = job.time_limit.map(|limit| limit as f64 * tasks as f64 * per_second);
    Some(Spending { so_far: seconds as f64 * per_second, most, unit: cost::unit(policy) })
}

async fn post_mortem(worker: &Worker, whole: &Job) -> Option<(Cause, Option<Retry>)> {
    let job = single(whole);
    let (steps, logs, policy) =
        tokio::join!(usage::steps(worker, &job), output::logs(worker, &job), worker.facts.any_policy());
    let texts =
        logs.ok().into_iter().flat_map(|logs| [Some(logs.output), logs.errors]).flatten().filter_map(|log| log.excerpt);
    let (steps, log) = (steps.unwrap_or_default(), texts.map(|excerpt| excerpt.text + "\n").collect::<String>());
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

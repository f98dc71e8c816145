//! Why a job waits, with the figures behind Slurm's reason.

use portico_api::jobs::{ChangeJob, Job};
use portico_batch::{
    Field, Gpus, Tres,
    check::{check, check_script, running_jobs_allowed, shared_limit},
    cost,
    policy::{Place, Policy},
    size::Mebibytes,
    words::{self, amount, count, list},
};
use portico_host::{Freshness, Shelf};

use super::{
    charge::{recorded_place, spending},
    find::single,
    scripts,
};
use crate::Worker;

const LATELY: Freshness = Freshness::seconds(100, 100);
/// A word in Slurm's reason, and the resource that it stands for.
const RESOURCES: [(&str, &str); 5] =
    [("cpu", Tres::CPU), ("mem", Tres::MEMORY), ("node", Tres::NODE), ("gres", Tres::GPU), ("billing", Tres::BILLING)];

/// How many jobs are ahead of each.
pub type Known = Shelf<u32, Option<u64>, 8>;
type Change = Option<(String, ChangeJob)>;

/// Nothing, where the reason says all that there is to say.
pub async fn explain(worker: &Worker, job: &Job) -> (Option<String>, Change) {
    let (Some(reason), Ok(policy)) = (job.reason.as_deref(), worker.facts.any_policy().await) else {
        return (None, None);
    };
    let (place, has) = (recorded_place(job, &policy), |word| reason.contains(word));
    let sentence = match reason {
        _ if job.is_stuck() && !has("Dependency") => return stuck(worker, job, &policy).await.unwrap_or_default(),
        _ if has("aintenance") => return maintenance(worker, job, &policy).await.unwrap_or_default(),
        "Priority" | "Resources" => in_line(worker, job).await,
        _ if has("MaxJobs") => running_jobs_allowed(place).map(|(owner, most)| {
            format!("{owner} allows you {} running at once. It starts when one ends.", count(most, "job"))
        }),
        _ if has("Grp") && has("Minutes") && !has("RunMinutes") => Some(budget(job, place)),
        _ if has("PerUser") || has("PerAccount") || has("Grp") => match stuck(worker, job, &policy).await {
            // It may be over the limit all by itself.
            Some(never) => return never,
            None => at_once(job, reason, place),
        },
        _ => None,
    };
    (sentence, None)
}

fn as_change(job: &Job, fix: Option<Box<portico_batch::Fix>>) -> Change {
    let fix = fix.filter(|fix| fix.remove.is_empty() && !fix.options.is_empty())?;
    let change = ChangeJob::of_options(job.id.clone(), fix.options.iter().map(|(name, value)| (&**name, &**value)))?;
    Some((fix.label, change))
}

async fn stuck(worker: &Worker, job: &Job, policy: &Policy) -> Option<(Option<String>, Change)> {
    let verdict = check(&scripts::options_of(worker, job).await.ok()?, policy);
    let Some(problem) = verdict.problems.into_iter().next() else {
        return Some((Some(verdict.warnings.into_iter().next().filter(|_| job.is_stuck())?.message), None));
    };
    let rule = problem.message.split(", so this job").next().unwrap_or_default().trim_end_matches('.');
    Some((Some(format!("It will never start as it is. {rule}.")), as_change(job, problem.fix)))
}

async fn maintenance(worker: &Worker, job: &Job, policy: &Policy) -> Option<(Option<String>, Change)> {
    let script = scripts::of_job(worker, job).await.ok()?.0.script;
    let warnings = check_script(&script, policy, jiff::Timestamp::now().as_second()).warnings;
    let holdup = warnings.into_iter().find(|warning| warning.field == Field::Time)?;
    Some((Some(holdup.message.replace("would wait", "waits")), as_change(job, holdup.fix)))
}

fn needs(job: &Job) -> String {
    let gpus = (job.gpus > 0).then(|| words::gpus(job.gpus, &job.gpu_model));
    let memory = job.memory.map(|bytes| Mebibytes(bytes >> 20).to_string());
    list([gpus, job.cpus.map(|cpus| count(cpus, "CPU")), memory].into_iter().flatten())
}

async fn in_line(worker: &Worker, job: &Job) -> Option<String> {
    let (scheduler, own) = (worker.scheduler.clone(), job.clone());
    let ahead = worker.jobs.places.entry(job.raw_id, move || {
        let (scheduler, job) = (scheduler.clone(), own.clone());
        async move { Ok(scheduler.jobs_ahead(&job).await) }
    });
    let (ahead, cluster) = tokio::join!(ahead.get(LATELY), worker.facts.cluster.get(LATELY));
    let turn = match (job.reason.as_deref(), ahead.ok().and_then(|ahead| *ahead)) {
        (Some("Resources"), _) => "It is next in line.".to_owned(),
        (_, Some(1)) => "One job is ahead of it.".to_owned(),
        (_, Some(ahead @ 2..)) => format!("{} are ahead of it.", count(ahead, "job")),
        _ => "Other jobs are ahead of it.".to_owned(),
    };
    let name = job.partition.as_deref()?.split(',').next()?;
    let partition = cluster.ok()?.of_partition(name);
    let of_model = |gpus: &&Gpus| job.gpu_model.is_empty() || gpus.model == job.gpu_model;
    let gpus = (job.gpus > 0)
        .then(|| words::gpus(partition.gpus.iter().filter(of_model).map(|gpus| gpus.free).sum(), &job.gpu_model));
    let free =
        gpus.into_iter().chain([count(partition.cpus.free, "CPU"), Mebibytes(partition.memory.free >> 20).to_string()]);
    Some(format!("{turn} It needs {}, and partition {name} has {} free in all.", needs(job), list(free)))
}

fn budget(job: &Job, place: Place) -> String {
    let (account, unit) = (job.account.as_deref().unwrap_or_default(), cost::unit(place.policy));
    let most = spending(&single(job), place.policy).and_then(|spending| spending.most);
    match cost::budget_left(place).zip(most).filter(|(left, most)| left < most) {
        Some((left, most)) => format!(
            "It waits until account {account} has more budget: {} {unit} are left, and it can cost {}.",
            amount(left, f64::floor),
            amount(most, f64::ceil)
        ),
        None => format!(
            "It waits until account {account} has more budget. What there was is spent, or set aside for running jobs."
        ),
    }
}

fn at_once(job: &Job, reason: &str, place: Place) -> Option<String> {
    let (_, resource) =
        RESOURCES.into_iter().find(|(word, _)| reason.to_lowercase().contains(word) && !reason.contains("Minutes"))?;
    let scope =
        [("PerUser", "per user"), ("PerAccount", "per account")].into_iter().find(|(word, _)| reason.contains(word));
    let rule = shared_limit(place, resource, scope.map_or("in all", |(_, scope)| scope))?;
    Some(format!(
        "{rule}, and running jobs leave too little of that. It needs {}, and starts when they end.",
        needs(job)
    ))
}

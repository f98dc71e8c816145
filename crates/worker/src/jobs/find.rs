//! One job by its id, queued or long finished.

use std::sync::Arc;

use axum::{Router, extract::State};
use portico_api::{
    Code, Problem,
    jobs::{GetJob, Job, JobId},
    serve::Routes,
};
use portico_host::{Cached, Freshness};

use crate::{Shared, Worker};

pub const ONE_JOB: Freshness = Freshness::seconds(2, 2);

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(async |State(worker): Shared, request: GetJob| find_or_last(&worker, &request.id, ONE_JOB).await)
}

/// The user's own list saves a query, unless the id is that of a whole array.
fn in_list(jobs: &[Job], id: &JobId) -> Option<Job> {
    jobs.iter().find(|job| job.id == *id && !id.is_array_among(jobs)).cloned()
}

fn by_itself(worker: &Worker, id: &JobId) -> Arc<Cached<Option<Job>>> {
    let (scheduler, wanted) = (worker.scheduler.clone(), id.clone());
    worker.facts.other_jobs.entry(id.clone(), move || {
        let (scheduler, id) = (scheduler.clone(), wanted.clone());
        async move { scheduler.job(&id).await }
    })
}

pub async fn look_up(worker: &Worker, id: &JobId, freshness: Freshness) -> Result<Option<Job>, Problem> {
    match in_list(&worker.facts.my_jobs.get(freshness).await?, id) {
        Some(job) => Ok(Some(job)),
        None => by_itself(worker, id).get(freshness).await.map(Arc::unwrap_or_clone),
    }
}

fn missing(id: &JobId) -> Problem {
    Problem::new(Code::NotFound, format!("There is no job {id}."))
}

pub async fn find(worker: &Worker, id: &JobId) -> Result<Job, Problem> {
    look_up(worker, id, ONE_JOB).await?.ok_or_else(|| missing(id))
}

/// For reading. While the scheduler is silent, what it last said will do.
pub async fn find_or_last(worker: &Worker, id: &JobId, freshness: Freshness) -> Result<Job, Problem> {
    let found = match in_list(&worker.facts.my_jobs.get_or_last(freshness).await?.0, id) {
        Some(job) => Some(job),
        None => Arc::unwrap_or_clone(by_itself(worker, id).get_or_last(freshness).await?.0),
    };
    found.ok_or_else(|| missing(id))
}

/// Of a whole array, the task that stands for it.
pub fn single(job: &Job) -> Job {
    Job { id: job.array.as_ref().map_or(&job.id, |array| &array.leading).clone(), array: None, ..job.clone() }
}

pub fn require_own(worker: &Worker, job: &Job) -> Result<(), Problem> {
    let refusal = || Problem::new(Code::Forbidden, format!("Job {} belongs to {}.", job.id, job.user));
    (job.user == worker.account.name).then_some(()).ok_or_else(refusal)
}

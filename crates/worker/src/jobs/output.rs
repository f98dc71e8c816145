//! A job's output and error files.

use std::{io, path::PathBuf, sync::Arc};

use axum::{Router, extract::State, response::Response};
use futures_util::future::OptionFuture;
use http::HeaderMap;
use jiff::Timestamp;
use portico_api::{
    Problem,
    files::Log,
    jobs::{GetJobLog, Job, JobId, JobLog, ReadJobOutput},
    serve::{InUrl, Routes},
};
use portico_host::{Freshness, Shelf, blocking};
use portico_scheduler::Outputs;

use super::find::{ONE_JOB, find_or_last, require_own, single};
use crate::{Shared, Worker, files};

/// A busy log is read often, and where it is does not change.
const FOR_LOGS: Freshness = Freshness::seconds(30, 30);

/// By the job's id and its nodes, which a file's name may hold.
pub type Known = Shelf<(JobId, Option<String>), Outputs, 16>;

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(get_log).raw::<ReadJobOutput, _>(read_output)
}

pub async fn outputs(worker: &Worker, job: &Job) -> Result<Arc<Outputs>, Problem> {
    require_own(worker, job)?;
    let (scheduler, own) = (worker.scheduler.clone(), job.clone());
    let fetch = move || {
        let (scheduler, job) = (scheduler.clone(), own.clone());
        async move { scheduler.outputs(&job).await }
    };
    worker.jobs.outputs.entry((job.id.clone(), job.nodes.clone()), fetch).get(Freshness::seconds(600, 600)).await
}

pub async fn logs(worker: &Worker, job: &Job) -> Result<JobLog, Problem> {
    let outputs = Outputs::clone(&*outputs(worker, job).await?);
    let tail = async |path: PathBuf| match job.started {
        // A file of that name before the job starts is some earlier job's, and /dev/null is none.
        Some(_) if !path.starts_with("/dev/null") => worker.logs.read(path, None, !job.state.is_final()).await,
        _ => Ok(Log { path: path.as_path().into(), ..Log::default() }),
    };
    let errors = OptionFuture::from(outputs.errors.map(&tail)).await.transpose()?;
    Ok(JobLog { output: tail(outputs.output).await?, errors })
}

/// When either of its files was last written to.
pub async fn last_write(worker: &Worker, job: &Job) -> Option<Timestamp> {
    let outputs = outputs(worker, job).await.ok().filter(|outputs| !outputs.output.starts_with("/dev"))?;
    let latest = move || {
        let paths = [&outputs.output].into_iter().chain(&outputs.errors);
        Ok(paths.filter_map(|path| path.metadata().ok()?.modified().ok()?.try_into().ok()).max())
    };
    blocking(latest).await.ok()?
}

async fn get_log(State(worker): Shared, request: GetJobLog) -> Result<JobLog, Problem> {
    logs(&worker, &single(&find_or_last(&worker, &request.id, FOR_LOGS).await?)).await
}

async fn read_output(
    State(worker): Shared,
    InUrl(request): InUrl<ReadJobOutput>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let job = single(&find_or_last(&worker, &request.id, ONE_JOB).await?);
    if job.started.is_none() {
        return Err(Problem::io(format_args!("read the output of job {}", job.id), &io::ErrorKind::NotFound.into()));
    }
    files::download(outputs(&worker, &job).await?.output.clone(), &headers).await
}

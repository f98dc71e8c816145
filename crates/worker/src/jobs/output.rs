//! A job's output and error files.

use std::{io, path::PathBuf, sync::Arc};

use axum::{Router, extract::State, response::Response};
use futures_util::future::OptionFuture;
use http::HeaderMap;
use portico_api::{
    Problem,
    files::Log,
    jobs::{GetJobLog, Job, JobLog, ReadJobOutput},
    serve::{InUrl, Routes},
};
use portico_host::{Freshness, Shelf};
use portico_scheduler::Outputs;

use super::find::{ONE_JOB, find_or_last, single};
use crate::{Shared, Worker, files};

/// A busy log is read often, and where it is does not change.
const FOR_LOGS: Freshness = Freshness::seconds(30, 30);

/// By the job's number and its nodes, which a file's name may hold.
pub type Known = Shelf<(u32, Option<String>), Outputs, 16>;

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(get_log).raw::<ReadJobOutput, _>(read_output)
}

pub async fn outputs(worker: &Worker, job: &Job) -> Result<Arc<Outputs>, Problem> {
    let (scheduler, own) = (worker.scheduler.clone(), job.clone());
    let fetch = move || {
        let (scheduler, job) = (scheduler.clone(), own.clone());
        async move { scheduler.outputs(&job).await }
    };
    worker.jobs.outputs.entry((job.raw_id, job.nodes.clone()), fetch).get(Freshness::seconds(600, 600)).await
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

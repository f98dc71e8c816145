//! Checks, submits, shows and cancels the user's batch jobs.

use std::{
    collections::VecDeque,
    io,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Router, extract::State, response::Response};
use futures_util::future::OptionFuture;
use http::HeaderMap;
use portico_api::{
    Code, Problem, UserPath,
    files::Log,
    jobs::{
        CancelJob, CheckJob, GetJob, GetJobLog, GetLimits, IDEMPOTENCY_HEADER, Job, JobId, JobLog, ReadJobOutput,
        SubmitJob, Submitted,
    },
    serve::{InUrl, Routes},
};
use portico_batch::{Field, Finding, Verdict, check::check_script, policy::Policy, script};
use portico_host::{Freshness, blocking, lock};
use portico_scheduler::{Outputs, Submission};
use sha2::{Digest, Sha256};

use crate::{Shared, Worker, files};

const ONE_JOB: Freshness = Freshness::seconds(2, 2);
const REMEMBERED_KEYS: usize = 256;
/// A cancelled job takes a moment to show as such.
const CANCEL_CHECKS: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(150), Duration::from_millis(350), Duration::from_millis(500)];

pub fn routes() -> Router<Arc<Worker>> {
    let router = Router::new().json(check_job).json(submit_job).json(get_limits).json(get_job).json(cancel_job);
    router.json(get_log).raw::<ReadJobOutput, _>(read_output)
}

/// What came of each recent `Idempotency-Key`.
#[derive(Default)]
pub struct Submissions(Mutex<VecDeque<Arc<Attempt>>>);

struct Attempt {
    key: Vec<u8>,
    request: Vec<u8>,
    outcome: tokio::sync::Mutex<Option<Result<Submitted, Problem>>>,
}

impl Submissions {
    fn attempt(&self, key: &[u8], request: &SubmitJob) -> Result<Arc<Attempt>, Problem> {
        let key = Sha256::digest(key).to_vec();
        let request =
            Sha256::new().chain_update(request.workdir.spelling()).chain_update([0]).chain_update(&request.script);
        let request = request.finalize().to_vec();
        let mut attempts = lock(&self.0);
        match attempts.iter().find(|attempt| attempt.key == key) {
            Some(attempt) if attempt.request == request => Ok(attempt.clone()),
            Some(_) => Err(Problem::new(Code::Conflict, "That Idempotency-Key was already used for a different job.")),
            None => {
                let attempt = Arc::new(Attempt { key, request, outcome: tokio::sync::Mutex::default() });
                attempts.push_front(attempt.clone());
                attempts.truncate(REMEMBERED_KEYS);
                Ok(attempt)
            }
        }
    }
}

async fn get_limits(State(worker): Shared, _: GetLimits) -> Result<Arc<Policy>, Problem> {
    worker.facts.policy().await
}

async fn check_job(State(worker): Shared, request: CheckJob) -> Result<Verdict, Problem> {
    let mut verdict = within_limits(&worker, &script::clean(&request.script)).await?;
    verdict.problems.extend(unusable_folder(&worker, &request.workdir).await?);
    Ok(verdict)
}

async fn within_limits(worker: &Worker, script: &str) -> Result<Verdict, Problem> {
    let verdict = check_script(script, &*worker.facts.policy().await?);
    if verdict.is_legal() { Ok(verdict) } else { Ok(check_script(script, &*worker.facts.newest_policy().await?)) }
}

async fn unusable_folder(worker: &Worker, workdir: &UserPath) -> Result<Option<Finding>, Problem> {
    let path = worker.resolve(workdir);
    blocking(move || {
        let problem =
            path.join(".").metadata().err().map(|error| Problem::io(format_args!("enter {}", path.display()), &error));
        Ok(problem.map(|problem| Finding::new(Field::Workdir, problem.detail)))
    })
    .await
}

async fn submit_job((State(worker), headers): (Shared, HeaderMap), request: SubmitJob) -> Result<Submitted, Problem> {
    let attempt =
        headers.get(IDEMPOTENCY_HEADER).map(|key| worker.submissions.attempt(key.as_bytes(), &request)).transpose()?;
    // A task of its own, so that a dropped connection cannot cut sbatch off half way.
    let submission = tokio::spawn(async move {
        let Some(attempt) = attempt else { return submit(&worker, request).await };
        let mut outcome = attempt.outcome.lock().await;
        // Only a failure that certainly queued nothing may be tried again.
        let is_settled =
            |earlier: &Result<_, Problem>| earlier.as_ref().err().is_none_or(|why| why.code == Code::OutcomeUnknown);
        match outcome.take().filter(is_settled) {
            Some(earlier) => outcome.insert(earlier).clone(),
            None => outcome.insert(submit(&worker, request).await).clone(),
        }
    });
    submission.await.map_err(Problem::internal)?
}

async fn submit(worker: &Worker, request: SubmitJob) -> Result<Submitted, Problem> {
    let script = script::clean(&request.script);
    let mut verdict = if request.force { Verdict::default() } else { within_limits(worker, &script).await? };
    verdict.problems.extend(unusable_folder(worker, &request.workdir).await?);
    if !verdict.is_legal() {
        return Err(Problem::refused(verdict.problems));
    }
    let cleaned = (script != request.script).then(|| "Windows line ends or a byte-order mark were removed.".to_owned());
    let submission = Submission { script, workdir: worker.resolve(&request.workdir), takes_user_defaults: true };
    let outcome = worker.scheduler.submit(submission).await;
    worker.facts.jobs_changed();
    let mut submitted = outcome?;
    submitted.notes.extend(cleaned.into_iter().chain(verdict.warnings.into_iter().map(|warning| warning.message)));
    Ok(submitted)
}

/// The user's own list saves a query, unless the id is that of a whole array.
fn in_list(jobs: &[Job], id: &JobId) -> Option<Job> {
    jobs.iter().find(|job| job.id == *id && !id.is_array_among(jobs)).cloned()
}

pub async fn look_up(worker: &Worker, id: &JobId, freshness: Freshness) -> Result<Option<Job>, Problem> {
    match in_list(&worker.facts.my_jobs.get(freshness).await?, id) {
        Some(job) => Ok(Some(job)),
        None => worker.scheduler.job(id).await,
    }
}

async fn find(worker: &Worker, id: &JobId, freshness: Freshness) -> Result<Job, Problem> {
    look_up(worker, id, freshness).await?.ok_or_else(|| Problem::new(Code::NotFound, format!("There is no job {id}.")))
}

/// For reading. While the scheduler is silent, what it last said will do.
async fn find_or_last(worker: &Worker, id: &JobId, freshness: Freshness) -> Result<Job, Problem> {
    let (jobs, _) = worker.facts.my_jobs.get_or_last(freshness).await?;
    match in_list(&jobs, id) {
        Some(job) => Ok(job),
        None => find(worker, id, freshness).await,
    }
}

async fn get_job(State(worker): Shared, request: GetJob) -> Result<Job, Problem> {
    find_or_last(&worker, &request.id, ONE_JOB).await
}

/// Slurm is silent about whether there was anything to cancel, so the reply is the job as it stands afterwards.
async fn cancel_job(State(worker): Shared, CancelJob { id }: CancelJob) -> Result<Job, Problem> {
    let mut job = find(&worker, &id, ONE_JOB).await?;
    worker.scheduler.cancel(&id).await?;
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

/// An array's output is that of the task which stands for it.
async fn with_outputs(worker: &Worker, id: &JobId, freshness: Freshness) -> Result<(Job, Outputs), Problem> {
    let mut job = find_or_last(worker, id, freshness).await?;
    job.id = job.array.take().map_or(job.id, |array| array.leading);
    let outputs = worker.scheduler.outputs(&job).await?;
    Ok((job, outputs))
}

async fn get_log(State(worker): Shared, request: GetJobLog) -> Result<JobLog, Problem> {
    // A busy log is read often, and where it is does not change.
    let (job, outputs) = with_outputs(&worker, &request.id, Freshness::seconds(30, 30)).await?;
    let tail = async |path: PathBuf| match job.started {
        Some(_) => worker.logs.tail(path, !job.state.is_final()).await,
        // A file of that name before the job starts is some earlier job's.
        None => Ok(Log { path: path.as_path().into(), excerpt: None }),
    };
    let errors = OptionFuture::from(outputs.errors.map(&tail)).await.transpose()?;
    Ok(JobLog { output: tail(outputs.output).await?, errors })
}

async fn read_output(
    State(worker): Shared,
    InUrl(request): InUrl<ReadJobOutput>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (job, outputs) = with_outputs(&worker, &request.id, ONE_JOB).await?;
    if job.started.is_none() {
        return Err(Problem::io(format_args!("read the output of job {}", job.id), &io::ErrorKind::NotFound.into()));
    }
    files::download(outputs.output, &headers).await
}

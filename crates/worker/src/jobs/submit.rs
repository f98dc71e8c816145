//! Checks a job, and queues it exactly once.

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::State};
use http::HeaderMap;
use jiff::{SignedDuration, Timestamp};
use portico_api::{
    Code, Problem,
    jobs::{CheckJob, GetLimits, IDEMPOTENCY_HEADER, JobId, SubmitJob, Submitted},
    serve::Routes,
};
use portico_batch::{
    Field, Finding, Verdict,
    check::{check_script, not_for_a_portal},
    policy::Policy,
    script,
};
use portico_host::{blocking, random_hex};
use portico_scheduler::{Submission, TAG};
use sha2::{Digest, Sha256};

use super::{
    ledger::{Entry, Ledger},
    scripts::CLEANED,
    surroundings::{self, Surroundings},
};
use crate::{Shared, Worker};

/// A controller that was too busy to answer may still take the job a little later.
const MAY_ARRIVE_FOR: SignedDuration = SignedDuration::from_secs(60);
const LOOK_FOR: Duration = Duration::from_secs(10);
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub fn routes() -> Router<Arc<Worker>> {
    let submit_job =
        async |(State(worker), headers): (Shared, HeaderMap), request| submit(worker, &headers, request).await;
    Router::new().json(check_job).json(submit_job).json(get_limits)
}

async fn get_limits(State(worker): Shared, _: GetLimits) -> Result<Arc<Policy>, Problem> {
    worker.facts.policy().await
}

async fn check_job(State(worker): Shared, request: CheckJob) -> Result<Verdict, Problem> {
    let script = script::clean(&request.script);
    let mut verdict =
        if request.only_surroundings { Verdict::default() } else { within_limits(&worker, &script).await? };
    verdict.add(surroundings::survey(&worker, &script, &request.workdir).await?.verdict);
    verdict.warnings.extend((script != request.script).then(|| Finding::note(Field::Script, CLEANED)));
    Ok(verdict)
}

async fn within_limits(worker: &Worker, script: &str) -> Result<Verdict, Problem> {
    let check = |policy: Arc<Policy>| {
        let script = script.to_owned();
        blocking(move || Ok(check_script(&script, &policy, Timestamp::now().as_second())))
    };
    let verdict = check(worker.facts.policy().await?).await?;
    let may_have_changed = verdict.problems.iter().any(|problem| problem.field != Field::Script);
    if may_have_changed { check(worker.facts.newest_policy().await?).await } else { Ok(verdict) }
}

pub async fn submit(worker: Arc<Worker>, headers: &HeaderMap, request: SubmitJob) -> Result<Submitted, Problem> {
    let key = headers.get(IDEMPOTENCY_HEADER).map(|key| digest(&[key.as_bytes()]));
    let mut ledger = worker.jobs.ledger.clone().lock_owned().await;
    // A task of its own, so that a dropped connection cannot cut sbatch off half way.
    let submission = tokio::spawn(async move { once(&worker, &mut ledger, key, request).await });
    submission.await.map_err(Problem::internal)?
}

fn digest(parts: &[&[u8]]) -> String {
    hex::encode(
        &parts.iter().fold(Sha256::new(), |sum, part| sum.chain_update(part).chain_update([0])).finalize()[..16],
    )
}

/// The intent is on record before the scheduler hears of it, under the request's own digest. So a retry finds it,
/// with the same key, another or none.
async fn once(
    worker: &Worker,
    ledger: &mut Ledger,
    key: Option<String>,
    request: SubmitJob,
) -> Result<Submitted, Problem> {
    let (folder, workdir) = (worker.scheduler.folder().await?.join("submissions"), worker.resolve(&request.workdir));
    let identity = digest(&[workdir.as_os_str().as_encoded_bytes(), request.script.as_bytes()]);
    let (of_intent, of_key) =
        (folder.join(format!("sent-{identity}.json")), key.map(|key| folder.join(format!("key-{key}.json"))));
    if let Some(path) = &of_key
        && let Some(Entry { request, job: Some(job), .. }) = ledger.read(path).await
    {
        let misused = || Problem::new(Code::Conflict, "That Idempotency-Key was already used for a different job.");
        return (request == identity).then_some(job).ok_or_else(misused);
    }
    let mut submission =
        Submission { script: script::clean(&request.script), workdir, takes_user_defaults: true, tag: String::new() };
    let earlier = match ledger.read(&of_intent).await {
        Some(earlier) => {
            match of_earlier_try(worker, &Submission { tag: earlier.tag, ..submission.clone() }, earlier.at).await {
                Err(problem) if problem.code == Code::NotFound => {
                    ledger.remove(&of_intent).await;
                    let detail = format!(
                        "Your earlier try got no answer. {} To queue it anew, submit it once more.",
                        problem.detail
                    );
                    return Err(Problem::new(Code::OutcomeUnknown, detail));
                }
                found => found?,
            }
        }
        None => None,
    };
    submission.tag = format!("{TAG}{}", random_hex::<6>());
    let intent = Entry { version: 1, request: identity, tag: submission.tag.clone(), at: Timestamp::now(), job: None };
    let outcome = match earlier {
        Some(id) => Ok(Submitted {
            id,
            notes: vec!["Your earlier try had queued this job, so it was not sent again.".to_owned()],
        }),
        None => {
            let notes = prepare(worker, &request, &submission.script).await?;
            ledger.write(&of_intent, intent.clone()).await;
            send(worker, submission, intent.at).await.map(|job| Submitted { notes: [job.notes, notes].concat(), ..job })
        }
    };
    worker.facts.jobs_changed();
    if let (Ok(job), Some(path)) = (&outcome, &of_key) {
        ledger.write(path, Entry { job: Some(job.clone()), ..intent }).await;
    }
    if !outcome.as_ref().is_err_and(|problem| problem.code == Code::OutcomeUnknown) {
        ledger.remove(&of_intent).await;
    }
    outcome
}

/// `None` if that try is now certain to have queued nothing.
async fn of_earlier_try(worker: &Worker, submission: &Submission, at: Timestamp) -> Result<Option<JobId>, Problem> {
    let unknown =
        |why: String| Problem::new(Code::OutcomeUnknown, format!("Your earlier try may yet be queued. {why}"));
    let left = (at + MAY_ARRIVE_FOR).duration_since(Timestamp::now()).as_secs();
    match worker.scheduler.tagged(submission, at).await {
        Ok(None) if left > 0 => Err(unknown(format!("If it is not in {left} s, submitting it again sends it anew."))),
        Err(problem) if problem.code != Code::NotFound => Err(unknown(problem.detail)),
        found => found,
    }
}

/// Refuses the job, or makes ready for it and says what there is to say.
async fn prepare(worker: &Worker, request: &SubmitJob, script: &str) -> Result<Vec<String>, Problem> {
    let mut verdict = if request.force {
        let options = script::options(script).unwrap_or_default();
        let policy = if options.get("clusters").is_some() { worker.facts.policy().await? } else { Arc::default() };
        not_for_a_portal(&options, &policy).map(Verdict::from).unwrap_or_default()
    } else {
        within_limits(worker, script).await?
    };
    let Surroundings { verdict: of_surroundings, missing_folders } =
        surroundings::survey(worker, script, &request.workdir).await?;
    verdict.add(of_surroundings);
    if !verdict.is_legal() {
        return Err(Problem::refused(verdict.problems));
    }
    surroundings::create(missing_folders).await?;
    let cleaned = (script != request.script).then(|| CLEANED.to_owned());
    Ok(cleaned.into_iter().chain(verdict.warnings.into_iter().map(|warning| warning.message)).collect())
}

async fn send(worker: &Worker, submission: Submission, at: Timestamp) -> Result<Submitted, Problem> {
    let problem = match worker.scheduler.submit(submission.clone()).await {
        Err(problem) if problem.code == Code::OutcomeUnknown => problem,
        outcome => return outcome,
    };
    let look = async {
        loop {
            if let Ok(Some(id)) = worker.scheduler.tagged(&submission, at).await {
                return Submitted {
                    id,
                    notes: vec!["Slurm's answer was lost, but the job was found in the queue.".to_owned()],
                };
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    };
    let advice = "Submit it again: Portico looks for it first, and does not queue it twice.";
    let found = tokio::time::timeout(LOOK_FOR, look).await;
    found.map_err(|_| Problem::new(Code::OutcomeUnknown, format!("{} {advice}", problem.detail)))
}

//! Scripts to edit and submit: from a file, or of a job that was submitted before.

use std::{path::PathBuf, sync::Arc};

use axum::{Router, extract::State};
use portico_api::{
    Code, Problem,
    jobs::{GetJobScript, Job, OpenScript, Script},
    serve::Routes,
};
use portico_batch::{
    GpuRequest, Options, Request,
    command_line::Runs,
    duration::Minutes,
    script::{self, FIRST_LINE},
    size::Mebibytes,
};
use portico_host::{Freshness, Shelf, blocking};
use portico_scheduler::Origin;

use super::find::{ONE_JOB, find_or_last, require_own, single};
use crate::{
    Shared, Worker,
    files::{Opened, unreadable},
};

pub const CLEANED: &str = "Windows line ends or a byte-order mark were removed.";

pub type Known = Shelf<u32, Origin, 4>;

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(open_script).json(get_script)
}

/// Its folder is the one that the file is in.
pub async fn read_script(path: PathBuf) -> Result<Script, Problem> {
    blocking(move || {
        let refuse = |code, why: &str| Problem::new(code, format!("{} {why}", path.display()));
        let read = Opened::new(&path).and_then(|file| file.read(0..script::MAX_BYTES as u64 + 1));
        let bytes = read.map_err(|error| unreadable(&path, &error))?;
        if bytes.len() > script::MAX_BYTES {
            return Err(refuse(Code::TooLarge, "is larger than 4 MB, the most that Slurm takes."));
        }
        if bytes.contains(&0) {
            return Err(refuse(
                Code::InvalidRequest,
                "holds NUL bytes: it is a program, or UTF-16. Save a script as UTF-8.",
            ));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            refuse(Code::InvalidRequest, &format!("is not UTF-8, from line {line}. Save it as UTF-8."))
        })?;
        let script = script::clean(text);
        let note = (script != text).then(|| format!("{CLEANED} The file is left as it is."));
        Ok(Script { script, workdir: path.parent().unwrap_or(&path).into(), notes: note.into_iter().collect() })
    })
    .await
}

/// sbatch would name the job after its file, which it is not given here.
async fn open_script(State(worker): Shared, OpenScript { path }: OpenScript) -> Result<Script, Problem> {
    let file = for_the_form(&worker, read_script(worker.resolve(&path)).await?);
    let lacks_name = file.script.starts_with("#!")
        && script::options(&file.script).is_ok_and(|options| options.get("job-name").is_none());
    Ok(if lacks_name {
        Script { script: script::set(&file.script, "job-name", Some(&path.name())), ..file }
    } else {
        file
    })
}

async fn get_script(State(worker): Shared, request: GetJobScript) -> Result<Script, Problem> {
    let job = find_or_last(&worker, &request.id, ONE_JOB).await?;
    require_own(&worker, &job)?;
    Ok(for_the_form(&worker, of_job(&worker, &job).await?.0))
}

fn for_the_form(worker: &Worker, script: Script) -> Script {
    Script { workdir: script.workdir.shortened(&worker.account.home), ..script }
}

async fn origin(worker: &Worker, job: &Job) -> Result<Arc<Origin>, Problem> {
    let (scheduler, own) = (worker.scheduler.clone(), single(job));
    let fetch = move || {
        let (scheduler, job) = (scheduler.clone(), own.clone());
        async move { scheduler.origin(&job).await }
    };
    worker.jobs.origins.entry(job.raw_id, fetch).get(Freshness::seconds(600, 600)).await
}

/// And whether it is known to be just what the job ran.
pub async fn of_job(worker: &Worker, job: &Job) -> Result<(Script, bool), Problem> {
    let origin = origin(worker, job).await?;
    let line = origin.trusted_line(job);
    let (text, note) = match (origin.whole_script(job), &line) {
        (Some(text), None) if origin.is_foreign => {
            (text, Some("Any arguments that the script was given are not on record.".to_owned()))
        }
        (Some(text), Some(line)) if matches!(&line.runs, Runs::Script { arguments, .. } if arguments.contains(' ')) => {
            (
                text,
                Some(
                    "Slurm records a script's arguments without their quotes, so check the line with set --."
                        .to_owned(),
                ),
            )
        }
        (Some(text), _) => (text, None),
        (None, line) => {
            let named = line.as_ref().and_then(|line| match &line.runs {
                Runs::Script { path, .. } => Some((line, worker.resolve(&job.workdir).join(path))),
                _ => None,
            });
            match named {
                Some((line, path)) if let Ok(file) = read_script(path.clone()).await => (
                    line.to_script(&file.script),
                    Some(format!("This is {} as it is now, which may have changed.", path.display())),
                ),
                _ => (
                    format!("{FIRST_LINE}\n\n"),
                    Some("Slurm kept no script for this job. Only its resources are filled in.".to_owned()),
                ),
            }
        }
    };
    let is_exact = note.is_none();
    let policy = worker.facts.any_policy().await.ok();
    let default_of = |name: &str| {
        let place = portico_batch::check::place_of(&script::options(&text).ok()?, policy.as_deref()?)?;
        place.options().find(|(option, _)| *option == name).map(|(_, value)| value.to_owned())
    };
    let script = with_record(&text, job, !is_exact, default_of);
    Ok((Script { script, workdir: job.workdir.clone(), notes: note.into_iter().collect() }, is_exact))
}

/// What the job asks for, as it now stands.
pub async fn options_of(worker: &Worker, job: &Job) -> Result<Options, Problem> {
    Ok(script::options(&of_job(worker, job).await?.0.script).unwrap_or_default())
}

/// A job may have been changed while it waited, or given options beside its script. `default_of` says where the
/// script alone would go.
fn with_record(text: &str, job: &Job, fills_in: bool, default_of: impl Fn(&str) -> Option<String>) -> String {
    let Ok(options) = script::options(text) else { return text.to_owned() };
    // The job's folder is already the one that this led to.
    let is_relative = options.get("chdir").is_some_and(|folder| !folder.starts_with('/'));
    let text = &if is_relative { script::set(text, "chdir", None) } else { text.to_owned() };
    let request = Request::read(&options).unwrap_or_default();
    let mut changes: Vec<(&str, String)> = Vec::new();
    // The record is of one part only.
    if job.id.as_str().contains('+') {
        return text.to_owned();
    }
    for (name, recorded) in [("account", &job.account), ("partition", &job.partition), ("qos", &job.qos)] {
        let asked = options.get(name).map(str::to_owned).or_else(|| default_of(name));
        let is_as_asked = |recorded: &&String| {
            asked.as_ref().is_none_or(|asked| {
                asked == *recorded || asked.split(',').any(|one| one.eq_ignore_ascii_case(recorded))
            })
        };
        changes.extend(recorded.as_ref().filter(|recorded| !is_as_asked(recorded)).map(|value| (name, value.clone())));
    }
    let limit = job.time_limit.map(Minutes::of_seconds).filter(|_| request.least_time.is_none());
    changes.extend(limit.filter(|limit| request.time != Some(*limit)).map(|limit| ("time", limit.to_slurm())));
    if fills_in {
        let nodes = job.node_count.unwrap_or(1).max(1);
        let has_cpus = [request.cpus_per_task, request.tasks, request.tasks_per_node, request.cpus_per_gpu]
            .iter()
            .any(Option::is_some);
        let gpus = GpuRequest { model: job.gpu_model.clone(), count: job.gpus / nodes }.into_gres(options.get("gres"));
        let recorded = [
            ("job-name", Some(job.name.clone()).filter(|_| options.get("job-name").is_none())),
            ("nodes", Some(nodes.to_string()).filter(|_| nodes > 1 && request.nodes.is_none())),
            (
                "cpus-per-task",
                job.cpus
                    .filter(|cpus| *cpus > nodes && !has_cpus && !request.exclusive)
                    .map(|cpus| (cpus / nodes).to_string()),
            ),
            (
                "mem",
                job.memory
                    .filter(|_| request.memory.is_none())
                    .map(|bytes| Mebibytes((bytes >> 20) / nodes).to_slurm()),
            ),
            ("gres", gpus.filter(|_| job.gpus > 0 && request.gpus().is_none())),
        ];
        changes.extend(recorded.into_iter().filter_map(|(name, value)| Some((name, value?))));
    }
    // One task of an array is run again by itself.
    let own_tasks = job.id.task().map(|task| task.replace(['[', ']'], "")).filter(|_| job.array.is_none());
    changes.extend(own_tasks.map(|tasks| ("array", tasks)));
    script::set_all(text, changes.iter().map(|(name, value)| (*name, value.as_str())))
}

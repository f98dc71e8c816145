//! Jobs on this machine alone, for a workstation or a cloud GPU machine.
//!
//! There is no queue and nothing is confined: a job starts at once, as a detached process with an output file,
//! a time limit and the GPUs that it asked for.

mod machine;
mod record;
mod supervisor;

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use jiff::Timestamp;
use portico_api::{
    Code, Problem,
    account::SchedulerKind,
    cluster::ClusterSnapshot,
    jobs::{Action, Job, JobId, RECENT, Scope, Submitted},
};
use portico_batch::{
    Field, Finding, Node, Options, Request, Shape, duration::Minutes, policy::Policy, script, words::list,
};
use portico_host::{Account, OWN_PROGRAM, blocking, host_name, lock, private};
pub use supervisor::supervise;

use self::record::{JobFolder, Record};
use crate::{Origin, Outputs, Scheduler, Submission, output_name};

/// The subcommand of `portico` that calls [`supervise`].
pub const SUPERVISOR_COMMAND: &str = "local-job";
const UNDERSTOOD: [&str; 9] =
    ["job-name", "comment", "time", "output", "error", "chdir", "gres", "gpus", "gpus-per-node"];
/// Running the script anyway would do something other than what these ask.
const IMPOSSIBLE: [&str; 4] = ["array", "dependency", "begin", "hold"];

pub(crate) struct Local {
    folder: PathBuf,
    account: Arc<Account>,
    /// Jobs that are over no longer change, so they are read only once.
    finished: Arc<Mutex<BTreeMap<u32, Job>>>,
    /// Held from choosing GPUs until the job that has them is on record.
    starting: tokio::sync::Mutex<()>,
}

impl Local {
    pub fn new(folder: PathBuf, account: Arc<Account>) -> Self {
        Self { folder, account, finished: Arc::default(), starting: tokio::sync::Mutex::default() }
    }

    fn job_folder(&self, number: u32) -> JobFolder {
        JobFolder(self.folder.join(format!("jobs/{number}")))
    }

    /// Every job on record, and the GPUs that the running ones were given.
    async fn read_all(&self) -> Result<(Vec<Job>, Vec<u32>), Problem> {
        let (parent, finished) = (self.folder.join("jobs"), self.finished.clone());
        blocking(move || {
            let (mut jobs, mut taken) = (Vec::new(), Vec::new());
            for number in numbers(&parent).map_err(|error| Problem::io("list your jobs", &error))? {
                if let Some(job) = lock(&finished).get(&number) {
                    jobs.push(job.clone());
                } else if let Ok(Some(record)) = JobFolder(parent.join(number.to_string())).current() {
                    if record.job.state.is_final() {
                        lock(&finished).insert(number, record.job.clone());
                    } else {
                        taken.extend(record.gpus);
                    }
                    jobs.push(record.job);
                }
            }
            Ok((jobs, taken))
        })
        .await
    }

    async fn record(&self, id: &JobId) -> Result<Option<Record>, Problem> {
        let (folder, id) = (self.job_folder(id.base()), id.clone());
        blocking(move || {
            let record = folder.current().map_err(|error| Problem::io(format_args!("read job {id}"), &error))?;
            Ok(record.filter(|record| record.job.id == id))
        })
        .await
    }

    async fn describe(
        &self,
        options: &Options,
        Submission { workdir, tag, .. }: &Submission,
    ) -> Result<Record, Problem> {
        let request = Request::read(options).map_err(|problem| Problem::refused(vec![problem]))?;
        let gpus = match request.gpus() {
            Some(wanted) => machine::assign(wanted, machine::gpus(&self.account, &self.read_all().await?.1).await)?,
            None => Vec::new(),
        };
        let now = Some(Timestamp::now());
        let job = Job {
            name: options.get("job-name").unwrap_or("job").to_owned(),
            user: self.account.name.clone(),
            state: portico_api::jobs::JobState::new("running"),
            nodes: Some(host_name()),
            gpus: gpus.len() as u64,
            gpu_model: gpus.first().map(|gpu| gpu.model.clone()).unwrap_or_default(),
            submitted: now,
            started: now,
            time_limit: request.time.and_then(Minutes::seconds),
            workdir: workdir.join(options.get("chdir").unwrap_or_default()).components().as_path().into(),
            comment: options.get("comment").map(str::to_owned),
            ..Job::default()
        };
        let (output, error) =
            (options.get("output").unwrap_or("job-%j.out").to_owned(), options.get("error").map(str::to_owned));
        Ok(Record {
            version: 1,
            job,
            gpus: gpus.iter().map(|gpu| gpu.index).collect(),
            output,
            error,
            tag: tag.clone(),
        })
    }
}

fn numbers(parent: &Path) -> io::Result<Vec<u32>> {
    match fs::read_dir(parent) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => Ok(entries?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()),
    }
}

/// Making the folder is what claims the number.
fn next_folder(parent: &Path) -> io::Result<(u32, JobFolder)> {
    private::folder(parent)?;
    let mut number = numbers(parent)?.into_iter().max().unwrap_or(0);
    loop {
        number += 1;
        let path = parent.join(number.to_string());
        match fs::create_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return made.map(|()| (number, JobFolder(path))),
        }
    }
}

/// Everything that can fail with a message for the user happens here, before the job is on record.
fn prepare(parent: &Path, mut record: Record, script: &str) -> Result<(JobFolder, Record, [fs::File; 3]), Problem> {
    let not_kept = |error| Problem::io(format_args!("keep a record of the job in {}", parent.display()), &error);
    let (number, folder) = next_folder(parent).map_err(not_kept)?;
    (record.job.id, record.job.raw_id) = (number.into(), number);
    let create = |pattern: &str| {
        let path = output_name::expand(pattern.as_bytes(), &record.job);
        let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::File::create(&path));
        file.map_err(|error| Problem::io(format_args!("create {}", path.display()), &error))
    };
    let output = create(&record.output)?;
    let error = match record.error.as_ref().filter(|pattern| **pattern != record.output) {
        Some(pattern) => create(pattern)?,
        None => output.try_clone().map_err(not_kept)?,
    };
    let alive = folder.begin(&record, script).map_err(not_kept)?;
    Ok((folder, record, [alive, output, error]))
}

fn no_queue(verb: &str) -> Problem {
    Problem::new(Code::Conflict, format!("It takes Slurm to {verb} a job. On this machine a job runs once, at once."))
}

#[async_trait]
impl Scheduler for Local {
    fn kind(&self) -> SchedulerKind {
        SchedulerKind::Local
    }

    async fn folder(&self) -> Result<&Path, Problem> {
        Ok(&self.folder)
    }

    async fn cluster(&self) -> Result<ClusterSnapshot, Problem> {
        let gpus = machine::gpus(&self.account, &self.read_all().await?.1).await;
        let node =
            blocking(move || machine::node(&gpus).map_err(|error| Problem::io("read this machine's load", &error)))
                .await?;
        Ok(ClusterSnapshot { name: node.name.clone(), nodes: vec![node], shows_everyone: Default::default() })
    }

    async fn policy(&self, nodes: &[Node]) -> Result<Policy, Problem> {
        Ok(Policy { user: self.account.name.clone(), shapes: Shape::group(nodes), ..Policy::default() })
    }

    async fn queue(&self, scope: Scope) -> Result<Vec<Job>, Problem> {
        let (mut jobs, since) = (self.read_all().await?.0, Timestamp::now() - RECENT);
        jobs.retain(|job| !job.state.is_final() || scope == Scope::Mine && job.ended.or(job.started) > Some(since));
        Ok(jobs)
    }

    async fn history(&self, from: Timestamp, to: Timestamp) -> Result<Option<Vec<Job>>, Problem> {
        let mut jobs = self.read_all().await?.0;
        jobs.retain(|job| job.was_queued_between(from, to));
        Ok(Some(jobs))
    }

    async fn job(&self, id: &JobId) -> Result<Option<Job>, Problem> {
        Ok(self.record(id).await?.map(|record| record.job))
    }

    async fn submit(&self, submission: Submission) -> Result<Submitted, Problem> {
        let options = script::options(&submission.script).map_err(|problem| Problem::refused(vec![problem]))?;
        if let Some(option) = IMPOSSIBLE.iter().find(|option| options.get(option).is_some()) {
            let message = format!("--{option} needs Slurm. On this machine a job runs once, at once.");
            return Err(Problem::refused(vec![Finding::new(Field::Script, message)]));
        }
        let _turn = self.starting.lock().await;
        let (record, parent) = (self.describe(&options, &submission).await?, self.folder.join("jobs"));
        let (folder, record, [alive, output, error]) =
            blocking(move || prepare(&parent, record, &submission.script)).await?;

        let mut supervisor = self.account.login_environment().await.command(OWN_PROGRAM);
        supervisor.arg0("portico").arg(SUPERVISOR_COMMAND).arg(&folder.0).current_dir("/");
        supervisor.stdin(Stdio::from(alive)).stdout(output).stderr(error);
        let mut child = supervisor.spawn().map_err(|error| Problem::io("start the job", &error))?;
        tokio::spawn(async move { child.wait().await });

        let ignored: Vec<_> = options
            .iter()
            .filter(|(name, _)| !UNDERSTOOD.contains(name))
            .map(|(name, _)| format!("--{name}"))
            .collect();
        let note = (!ignored.is_empty()).then(|| format!("Without Slurm, there is no use for {}.", list(ignored)));
        Ok(Submitted { id: record.job.id, notes: note.into_iter().collect() })
    }

    async fn tagged(&self, submission: &Submission, since: Timestamp) -> Result<Option<JobId>, Problem> {
        for job in self.read_all().await?.0.iter().filter(|job| job.submitted >= Some(since)) {
            if self.record(&job.id).await?.is_some_and(|record| record.tag == submission.tag) {
                return Ok(Some(job.id.clone()));
            }
        }
        Ok(None)
    }

    async fn act(&self, action: Action, ids: &[JobId]) -> Result<(), Problem> {
        if action != Action::Cancel {
            return Err(no_queue(action.verb()));
        }
        for id in ids {
            if self.record(id).await?.is_some_and(|record| !record.job.state.is_final()) {
                let folder = self.job_folder(id.base());
                blocking(move || folder.ask_to_stop().map_err(|error| Problem::io("cancel the job", &error))).await?;
            }
        }
        Ok(())
    }

    async fn change(&self, _: &[JobId], _: &Options) -> Result<(), Problem> {
        Err(no_queue("change"))
    }

    async fn origin(&self, job: &Job) -> Result<Origin, Problem> {
        let path = self.job_folder(job.id.base()).script();
        Ok(Origin { script: tokio::fs::read_to_string(path).await.ok(), ..Origin::default() })
    }

    async fn outputs(&self, job: &Job) -> Result<Outputs, Problem> {
        let record =
            self.record(&job.id).await?.ok_or_else(|| Problem::io("find the job", &io::ErrorKind::NotFound.into()))?;
        Ok(Outputs::named(&record.output, record.error.as_deref(), job))
    }
}

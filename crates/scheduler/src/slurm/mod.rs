//! Slurm, through its command-line tools, in forms that hold from release 18.08 on.
//!
//! `--json` is not used: older releases lack it or ignore filters under it, and its schema changes each year.

mod accounting;
mod commands;
mod control;
mod history;
mod identity;
mod nodes;
mod notes;
mod policy;
mod queue;
#[cfg(test)]
mod releases;
mod steps;
mod submit;
mod text;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
pub(crate) use commands::Commands;
use jiff::{SignedDuration, Timestamp};
use portico_api::{
    Code, Problem,
    account::SchedulerKind,
    cluster::{ClusterSnapshot, Openness},
    jobs::{Action, Job, JobId, Scope, Step, Steps, Submitted, add_ended},
};
use portico_batch::{Node, Options, policy::Policy, script};
use portico_host::{Account, Cached, Freshness};
#[cfg(test)]
pub(crate) use queue::tests::sample_job;

use self::{submit::Search, text::Settings};
use crate::{Origin, Outputs, Scheduler, Submission};

const CONFIG: Freshness = Freshness::seconds(300, 86_400);
/// A site shares its job list for as long as this says that it may.
const PRIVACY: Freshness = Freshness::seconds(60, 60);
/// The controller's clock may be behind this machine's.
const SKEW: SignedDuration = SignedDuration::from_secs(60);

pub(crate) struct Slurm {
    commands: Arc<Commands>,
    account: Arc<Account>,
    folder: tokio::sync::OnceCell<PathBuf>,
    config: Cached<Settings>,
}

impl Slurm {
    pub fn new(commands: Commands, account: Arc<Account>) -> Self {
        let commands = Arc::new(commands);
        let for_config = commands.clone();
        let config = move || {
            let commands = for_config.clone();
            async move { Ok(Settings::of_config(&commands.text("scontrol", &["show", "config"]).await?)) }
        };
        Self { config: Cached::new(config, || ()), commands, account, folder: Default::default() }
    }

    async fn name(&self) -> Result<String, Problem> {
        Ok(self.config.get_or_last(CONFIG).await?.0.get("ClusterName").to_owned())
    }

    /// For how long a job that has ended stays in the queue. Zero is for ever.
    async fn queue_remembers(&self) -> Result<SignedDuration, Problem> {
        let config = self.config.get_or_last(CONFIG).await?.0;
        let seconds = config.get("MinJobAge").trim_end_matches(" sec").parse::<u32>().unwrap_or(300);
        Ok(SignedDuration::from_secs(if seconds == 0 { u32::MAX } else { seconds }.into()))
    }

    async fn has_accounting(&self) -> Result<bool, Problem> {
        Ok(self.config.get_or_last(CONFIG).await?.0.get("AccountingStorageType").contains("slurmdbd"))
    }
}

#[async_trait]
impl Scheduler for Slurm {
    fn kind(&self) -> SchedulerKind {
        SchedulerKind::Slurm
    }

    async fn folder(&self) -> Result<&Path, Problem> {
        let find = async || identity::folder(&self.account, &self.commands.configuration(), self.name()).await;
        Ok(self.folder.get_or_try_init(find).await?)
    }

    async fn cluster(&self) -> Result<ClusterSnapshot, Problem> {
        let listing = self.commands.text("scontrol", &["-a", "-d", "-o", "show", "node"]);
        let (config, listing) = tokio::try_join!(self.config.get(PRIVACY), listing)?;
        let is_open = |what| !config.get("PrivateData").is_empty() && !config.lists("PrivateData", what);
        let shows_everyone = Openness { jobs: is_open("jobs"), nodes: is_open("nodes") && is_open("partitions") };
        Ok(ClusterSnapshot {
            name: config.get("ClusterName").to_owned(),
            nodes: nodes::parse(&listing),
            shows_everyone,
        })
    }

    async fn policy(&self, nodes: &[Node]) -> Result<Policy, Problem> {
        let config = self.config.get(CONFIG).await?;
        let has_accounting = self.has_accounting().await?;
        let accounting = async {
            let read = accounting::read(&self.commands, config.get("ClusterName"), &self.account.name);
            if has_accounting { read.await.map(Some) } else { Ok(None) }
        };
        let (partitions, reservations, accounting, groups, login) = tokio::join!(
            self.commands.text("scontrol", &["-a", "-o", "show", "partition"]),
            self.commands.text("scontrol", &["-a", "-o", "show", "reservation"]),
            accounting,
            portico_host::blocking(|| Ok(Account::group_names())),
            self.account.login_environment(),
        );
        // Jobs still run while the accounting database is down, so its limits are then left to Slurm.
        let gap = accounting.as_ref().err().map(|why| format!("Your accounts' limits are not checked just now. {why}"));
        let user = policy::User { name: &self.account.name, groups: &groups?, defaults: submit::defaults(&login) };
        Ok(Policy {
            reservations: policy::reservations(&reservations?, &user),
            gaps: gap.into_iter().collect(),
            ..policy::assemble(&config, &partitions?, accounting.ok().flatten(), nodes, user)
        })
    }

    async fn queue(&self, scope: Scope) -> Result<Vec<Job>, Problem> {
        let own = ["-u", &self.account.name];
        queue::read(&self.commands, if scope == Scope::All { &[] } else { &own }).await
    }

    async fn history(&self, from: Timestamp, to: Timestamp) -> Result<Option<Vec<Job>>, Problem> {
        match self.has_accounting().await? {
            true => history::between(&self.commands, &self.account.name, from, to).await.map(Some),
            false => Ok(None),
        }
    }

    async fn job(&self, id: &JobId) -> Result<Option<Job>, Problem> {
        // A range of tasks shrinks as they start, so it is looked up by its array.
        let is_range = id.task().is_some_and(|task| task.starts_with('['));
        let wanted = if is_range { id.base().to_string() } else { id.to_string() };
        let mut jobs = match queue::read(&self.commands, &["-j", &wanted]).await {
            Err(problem) if problem.code == Code::NotFound => Vec::new(),
            found => found?,
        };
        if jobs.is_empty() && self.has_accounting().await? {
            jobs = history::job(&self.commands, &wanted).await?;
        } else if id.is_array_among(&jobs) && self.has_accounting().await? {
            // Its earlier tasks may have left the queue.
            add_ended(&mut jobs, &history::job(&self.commands, &wanted).await.unwrap_or_default());
        }
        if id.is_array_among(&jobs) {
            return Ok(Job::of_array(&jobs.iter().collect::<Vec<_>>(), Timestamp::now()));
        }
        Ok(jobs.into_iter().min_by_key(|job| (job.id != *id, job.state.is_final(), job.raw_id)))
    }

    async fn submit(&self, submission: Submission) -> Result<Submitted, Problem> {
        let options = script::options(&submission.script).unwrap_or_default();
        let login = self.account.login_environment().await;
        submit::submit(&self.commands, &login, self.folder().await?, submission, options).await
    }

    async fn tagged(&self, submission: &Submission, since: Timestamp) -> Result<Option<JobId>, Problem> {
        let (mut queued, now) = (self.queue(Scope::Mine).await?, Timestamp::now());
        queued.retain(|job| job.submitted >= Some(since - SKEW));
        match submit::find(&self.commands, submission, &queued).await? {
            Search::Found(job) => return Ok(Some(job.id.base().into())),
            Search::Missing(_) if now < since + self.queue_remembers().await? => return Ok(None),
            Search::Missing(_) => {}
        }
        let no_record = || Problem::new(Code::NotFound, "Without accounting, Slurm no longer knows whether it ran.");
        let mut ended = self.history(since - SKEW, now).await?.ok_or_else(no_record)?;
        ended.retain(|job| job.submitted.is_some_and(|at| (since - SKEW..since + SKEW * 2).contains(&at)));
        ended.retain(|job| queued.iter().all(|other| other.raw_id != job.raw_id));
        let doubtful = match submit::find(&self.commands, submission, &ended).await? {
            Search::Found(job) => return Ok(Some(job.id.base().into())),
            Search::Missing(doubtful) => doubtful,
        };
        // Accounting may keep neither comments nor scripts. A job that Portico was told the id of is some other one.
        for job in doubtful {
            if !notes::has_script(self.folder().await?, job).await? {
                let detail = format!("Job {} has its name and time, and may be it.", job.id.base());
                return Err(Problem::new(Code::NotFound, detail));
            }
        }
        Ok(None)
    }

    async fn act(&self, action: Action, ids: &[JobId]) -> Result<(), Problem> {
        control::act(&self.commands, action, ids).await
    }

    async fn change(&self, ids: &[JobId], options: &Options) -> Result<(), Problem> {
        control::change(&self.commands, ids, options).await
    }

    async fn origin(&self, job: &Job) -> Result<Origin, Problem> {
        notes::origin(&self.commands, self.folder().await?, job).await
    }

    async fn steps(&self, job: &Job) -> Result<Steps, Problem> {
        if self.has_accounting().await? { steps::recorded(&self.commands, job).await } else { Ok(Steps::default()) }
    }

    async fn live_steps(&self, job: &Job) -> Result<Vec<Step>, Problem> {
        steps::live(&self.commands, job).await
    }

    async fn jobs_ahead(&self, job: &Job) -> Option<u64> {
        let is_private = self.config.get_or_last(CONFIG).await.ok()?.0.lists("PrivateData", "jobs");
        if is_private { None } else { queue::ahead_of(&self.commands, job).await }
    }

    async fn outputs(&self, job: &Job) -> Result<Outputs, Problem> {
        notes::outputs(&self.commands, self.folder().await?, job).await
    }
}

//! Slurm, through its command-line tools, in forms that hold from release 18.08 on.
//!
//! `--json` is not used: older releases lack it or ignore filters under it, and its schema changes each year.

mod accounting;
mod commands;
mod history;
mod identity;
mod nodes;
mod policy;
mod queue;
mod submit;
mod text;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
pub(crate) use commands::Commands;
use portico_api::{
    Code, Problem,
    account::SchedulerKind,
    cluster::{ClusterSnapshot, Openness},
    jobs::{Job, JobId, Scope, Submitted, add_ended},
};
use portico_batch::{Field, Finding, Node, policy::Policy, script};
use portico_host::{Account, Cached, Freshness};
#[cfg(test)]
pub(crate) use queue::tests::sample_job;

use self::{queue::Queue, text::Settings};
use crate::{Outputs, Scheduler, Submission};

const CONFIG: Freshness = Freshness::seconds(300, 86_400);
/// A site shares its job list for as long as this says that it may.
const PRIVACY: Freshness = Freshness::seconds(60, 60);
/// Shorter than the five minutes for which the queue itself remembers a finished job.
const HISTORY: Freshness = Freshness::seconds(60, 240);
/// A hung accounting database must not hold up the live queue.
const HISTORY_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct Slurm {
    commands: Arc<Commands>,
    account: Arc<Account>,
    folder: tokio::sync::OnceCell<PathBuf>,
    config: Cached<Settings>,
    history: Cached<Vec<Job>>,
    my_queue: Queue,
    whole_queue: Queue,
}

impl Slurm {
    pub fn new(commands: Commands, account: Arc<Account>) -> Self {
        let commands = Arc::new(commands);
        let (for_config, for_history, user) = (commands.clone(), commands.clone(), account.name.clone());
        let config = move || {
            let commands = for_config.clone();
            async move { Ok(Settings::of_config(&commands.text("scontrol", &["show", "config"]).await?)) }
        };
        let history = move || {
            let (commands, user) = (for_history.clone(), user.clone());
            async move { history::recent(&commands, &user).await }
        };
        Self {
            config: Cached::new(config, || ()),
            history: Cached::new(history, || ()),
            my_queue: Queue::new(&["-t", "all", "-u", &account.name]),
            whole_queue: Queue::new(&["-t", "all"]),
            commands,
            account,
            folder: Default::default(),
        }
    }

    async fn name(&self) -> Result<String, Problem> {
        Ok(self.config.get_or_last(CONFIG).await?.0.get("ClusterName").to_owned())
    }

    async fn has_accounting(&self) -> Result<bool, Problem> {
        Ok(self.config.get_or_last(CONFIG).await?.0.get("AccountingStorageType").contains("slurmdbd"))
    }

    async fn recently_ended(&self) -> Option<Arc<Vec<Job>>> {
        if !self.has_accounting().await.ok()? {
            return None;
        }
        Some(tokio::time::timeout(HISTORY_WAIT, self.history.get_or_last(HISTORY)).await.ok()?.ok()?.0)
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
        let accounting = async {
            let read = accounting::read(&self.commands, config.get("ClusterName"), &self.account.name);
            // Jobs still run while the accounting database is down, so its limits are then left to Slurm.
            if self.has_accounting().await.ok()? {
                read.await.inspect_err(|why| tracing::warn!("{why}")).ok()
            } else {
                None
            }
        };
        let (partitions, accounting, groups, login) = tokio::join!(
            self.commands.text("scontrol", &["-a", "-o", "show", "partition"]),
            accounting,
            portico_host::blocking(|| Ok(Account::group_names())),
            self.account.login_environment(),
        );
        let user = policy::User { name: &self.account.name, groups: &groups?, defaults: submit::defaults(&login) };
        Ok(policy::assemble(&config, &partitions?, accounting, nodes, user))
    }

    async fn queue(&self, scope: Scope) -> Result<Vec<Job>, Problem> {
        if scope == Scope::All {
            return self.whole_queue.read(&self.commands).await;
        }
        let (jobs, ended) = tokio::join!(self.my_queue.read(&self.commands), self.recently_ended());
        let mut jobs = jobs?;
        add_ended(&mut jobs, &ended.unwrap_or_default());
        Ok(jobs)
    }

    async fn history(&self) -> Vec<Job> {
        self.recently_ended().await.map(Arc::unwrap_or_clone).unwrap_or_default()
    }

    async fn job(&self, id: &JobId) -> Result<Option<Job>, Problem> {
        // A range of tasks shrinks as they start, so it is looked up by its array.
        let is_range = id.task().is_some_and(|task| task.starts_with('['));
        let wanted = if is_range { id.base().to_string() } else { id.to_string() };
        let mut jobs = match Queue::new(&["-t", "all", "-j", &wanted]).read(&self.commands).await {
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
            return Ok(Job::of_array(&jobs));
        }
        Ok(jobs.into_iter().min_by_key(|job| (job.id != *id, job.state.is_final(), job.raw_id)))
    }

    async fn submit(&self, submission: Submission) -> Result<Submitted, Problem> {
        let options = script::options(&submission.script).unwrap_or_default();
        if let Some(wanted) = options.get("clusters")
            && let own = self.name().await?
            && wanted != own
        {
            let message = format!("This portal follows jobs on {own} only. Remove --clusters={wanted}.");
            return Err(Problem::refused(vec![Finding::new(Field::Script, message)]));
        }
        let login = self.account.login_environment().await;
        submit::submit(&self.commands, &login, self.folder().await?, submission, options).await
    }

    async fn cancel(&self, id: &JobId) -> Result<(), Problem> {
        // scancel does not take the throttle of a range.
        let target = id.as_str().split_once('%').map_or(id.to_string(), |(range, _)| format!("{range}]"));
        match self.commands.text("scancel", &[&target]).await {
            Err(problem) if problem.code != Code::NotFound => Err(problem),
            _ => Ok(()),
        }
    }

    async fn outputs(&self, job: &Job) -> Result<Outputs, Problem> {
        submit::outputs(&self.commands, self.folder().await?, job).await
    }
}

//! What runs jobs: Slurm, through its commands, or this machine alone.

pub mod local;
mod origin;
mod output_name;
mod slurm;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use jiff::Timestamp;
pub use origin::Origin;
pub use output_name::Outputs;
use portico_api::{
    Problem,
    account::SchedulerKind,
    cluster::ClusterSnapshot,
    jobs::{Action, Job, JobId, Scope, Step, Steps, Submitted},
};
use portico_batch::{Node, Options, policy::Policy};
use portico_host::{Account, host_name};

/// How every tag starts.
pub const TAG: &str = "portico-";

#[derive(Clone)]
pub struct Submission {
    /// Already cleaned; see [`portico_batch::script::clean`].
    pub script: String,
    pub workdir: PathBuf,
    /// False for a script that Portico wrote, which the user's `SBATCH_*` variables must not alter.
    pub takes_user_defaults: bool,
    /// What [`Scheduler::tagged`] finds the job by.
    pub tag: String,
}

/// Every method acts as the account that this process runs as. An error means "unknown", never "gone".
#[async_trait]
pub trait Scheduler: Send + Sync {
    fn kind(&self) -> SchedulerKind;

    /// The part of the user's data folder that belongs to this scheduler's jobs and sessions.
    async fn folder(&self) -> Result<&Path, Problem>;

    async fn cluster(&self) -> Result<ClusterSnapshot, Problem>;

    async fn policy(&self, nodes: &[Node]) -> Result<Policy, Problem>;

    /// In no particular order, and with the jobs that have just ended.
    async fn queue(&self, scope: Scope) -> Result<Vec<Job>, Problem>;

    /// The user's jobs that were queued at any time in this range. `None` where no such record is kept.
    async fn history(&self, from: Timestamp, to: Timestamp) -> Result<Option<Vec<Job>>, Problem>;

    /// A job that is queued or long finished. An array's own id gives [`Job::of_array`].
    async fn job(&self, id: &JobId) -> Result<Option<Job>, Problem>;

    async fn submit(&self, submission: Submission) -> Result<Submitted, Problem>;

    /// The job of a submission whose answer was lost, if the scheduler has one so far.
    /// The error is `not_found` where that can no longer be told.
    async fn tagged(&self, submission: &Submission, since: Timestamp) -> Result<Option<JobId>, Problem>;

    /// Cancelling a job that is over does nothing.
    async fn act(&self, action: Action, ids: &[JobId]) -> Result<(), Problem>;

    /// Gives waiting jobs new values for `time`, `account`, `partition` or `qos`.
    async fn change(&self, ids: &[JobId], options: &Options) -> Result<(), Problem>;

    async fn origin(&self, job: &Job) -> Result<Origin, Problem>;

    /// As far as they are on record.
    async fn steps(&self, _: &Job) -> Result<Steps, Problem> {
        Ok(Steps::default())
    }

    /// What a running job's steps have used so far, and the memory that they hold now.
    async fn live_steps(&self, _: &Job) -> Result<Vec<Step>, Problem> {
        Ok(Vec::new())
    }

    /// How many waiting jobs in its partition come before this one, where that can be seen.
    async fn jobs_ahead(&self, _: &Job) -> Option<u64> {
        None
    }

    /// The files need not exist yet.
    async fn outputs(&self, job: &Job) -> Result<Outputs, Problem>;
}

/// Without a wish, that is Slurm wherever it is configured, answering or not: a job meant for a cluster
/// must never land on its login node.
pub async fn choose(wish: Option<SchedulerKind>, account: Arc<Account>) -> Arc<dyn Scheduler> {
    if wish != Some(SchedulerKind::Local) {
        let (commands, is_configured) = slurm::Commands::locate(&account).await;
        if wish.is_some() || is_configured {
            return Arc::new(slurm::Slurm::new(commands, account));
        }
    }
    Arc::new(local::Local::new(account.data_folder().join(format!("local-{}", host_name())), account))
}

//! What runs jobs: Slurm, through its commands, or this machine alone.

pub mod local;
mod output_name;
mod slurm;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
pub use output_name::Outputs;
use portico_api::{
    Problem,
    account::SchedulerKind,
    cluster::ClusterSnapshot,
    jobs::{Job, JobId, Scope, Submitted},
};
use portico_batch::{Node, policy::Policy};
use portico_host::{Account, host_name};

pub struct Submission {
    /// Already cleaned; see [`portico_batch::script::clean`].
    pub script: String,
    pub workdir: PathBuf,
    /// False for a script that Portico wrote, which the user's `SBATCH_*` variables must not alter.
    pub takes_user_defaults: bool,
}

/// Every method acts as the account that this process runs as. An error means "unknown", never "gone".
#[async_trait]
pub trait Scheduler: Send + Sync {
    fn kind(&self) -> SchedulerKind;

    /// The part of the user's data folder that belongs to this scheduler's jobs and sessions.
    async fn folder(&self) -> Result<&Path, Problem>;

    async fn cluster(&self) -> Result<ClusterSnapshot, Problem>;

    async fn policy(&self, nodes: &[Node]) -> Result<Policy, Problem>;

    /// In no particular order.
    async fn queue(&self, scope: Scope) -> Result<Vec<Job>, Problem>;

    /// The user's jobs of the last day, which a list of everyone's lacks. It is empty where that is not known.
    async fn history(&self) -> Vec<Job>;

    /// A job that is queued or long finished. An array's own id gives [`Job::of_array`].
    async fn job(&self, id: &JobId) -> Result<Option<Job>, Problem>;

    async fn submit(&self, submission: Submission) -> Result<Submitted, Problem>;

    /// Cancelling a job that is over does nothing.
    async fn cancel(&self, id: &JobId) -> Result<(), Problem>;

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

/// How far back the list of the user's jobs goes.
const RECENT: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

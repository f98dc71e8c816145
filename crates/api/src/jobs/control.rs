//! What can be done to jobs that are in the queue.

use portico_batch::{Options, duration::Minutes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, JobId};

/// Cancels a job. A bare array id cancels the whole array. The reply is the job as it then stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CancelJob {
    pub id: JobId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Cancel,
    Hold,
    Release,
    Requeue,
}

impl Action {
    pub const ALL: [Self; 4] = [Self::Hold, Self::Release, Self::Requeue, Self::Cancel];

    pub fn verb(self) -> &'static str {
        match self {
            Self::Cancel => "cancel",
            Self::Hold => "hold",
            Self::Release => "release",
            Self::Requeue => "requeue",
        }
    }

    /// A whole array is suited if any of its tasks is.
    pub fn suits(self, job: &Job) -> bool {
        match (&job.array, self) {
            (Some(array), _) => array.actions.contains(&self),
            (None, Self::Cancel) => !job.state.is_final(),
            (None, Self::Hold) => job.state.is_waiting() && !job.is_held(),
            (None, Self::Release) => job.is_held(),
            (None, Self::Requeue) => job.state.as_str() == "running" && job.partition.is_some() && !job.is_session(),
        }
    }
}

/// Cancels, holds, releases or requeues up to 10,000 of your jobs. An array's id stands for the tasks that it suits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActOnJobs {
    pub action: Action,
    pub ids: Vec<JobId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Acted {
    pub done: Vec<JobId>,
    /// Those that are not yours, or not in a state for it.
    pub skipped: Vec<JobId>,
}

/// Changes a waiting job, or an array's waiting tasks. It is checked as a new job would be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeJob {
    pub id: JobId,
    /// In seconds.
    pub time_limit: Option<u64>,
    pub account: Option<String>,
    pub partition: Option<String>,
    pub qos: Option<String>,
    /// Changes it in spite of the check's problems.
    #[serde(default)]
    pub force: bool,
}

impl ChangeJob {
    /// From sbatch's options. `None` if one of them is not among those that can be changed.
    pub fn of_options<'a>(id: JobId, options: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let mut change = Self { id, ..Self::default() };
        for (name, value) in options {
            match name {
                "time" => change.time_limit = Some(Minutes::from_slurm(value)?.seconds()?),
                "account" => change.account = Some(value.to_owned()),
                "partition" => change.partition = Some(value.to_owned()),
                "qos" => change.qos = Some(value.to_owned()),
                _ => return None,
            }
        }
        Some(change)
    }

    pub fn options(&self) -> Options {
        let time = self.time_limit.map(|seconds| Minutes::of_seconds(seconds).to_slurm());
        let all = [("time", &time), ("account", &self.account), ("partition", &self.partition), ("qos", &self.qos)];
        Options::default().with(all.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?))))
    }
}

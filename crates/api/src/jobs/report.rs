//! All about one job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ChangeJob, Exit, JobId, JobState};
use crate::files::Log;

/// One job, queued or long finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetJob {
    pub id: JobId,
}

/// The bytes of a job's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadJobOutput {
    pub id: JobId,
}

/// The ends of a job's output and error files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetJobLog {
    pub id: JobId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobLog {
    pub output: Log,
    /// Where the job sends its errors to another file.
    pub errors: Option<Log>,
}

/// What one of your jobs uses and costs, and why it waits or failed. What the cluster does not record is left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetJobReport {
    pub id: JobId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Report {
    /// How many CPUs it keeps busy: lately while it runs, and on average once it is over.
    pub busy_cpus: Option<f64>,
    /// What it holds while it runs, and its peak once it is over.
    pub memory: Option<u64>,
    pub cost: Option<Spending>,
    /// Where there is more to say than the job's state and reason tell.
    pub diagnosis: Option<String>,
    /// The label of a retry that would mend the failure.
    pub retry: Option<String>,
    /// The label of a change that would let it start, and that change.
    pub change: Option<(String, ChangeJob)>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    pub so_far: f64,
    /// At its full time.
    pub most: Option<f64>,
    pub unit: String,
}

/// A job's steps, from accounting: its script, and each `srun` in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetJobSteps {
    pub id: JobId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Steps {
    pub steps: Vec<Step>,
    /// How each run before this one ended, if it was requeued.
    pub earlier_runs: Vec<JobState>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// `batch`, `extern`, or a number.
    pub id: String,
    pub name: String,
    pub state: JobState,
    pub nodes: Option<String>,
    pub tasks: Option<u64>,
    /// In seconds.
    pub run_time: Option<u64>,
    pub cpu_time: Option<f64>,
    /// Of all its tasks together.
    pub memory: Option<u64>,
    pub exit: Option<Exit>,
}

//! Batch jobs.

mod array;
mod explain;
mod list;

use std::sync::Arc;

use crate::endpoint::Moment;
pub use array::Array;
use jiff::Timestamp;
pub use list::{add_ended, in_display_order};
use portico_batch::{Verdict, policy::Policy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Raw, UserPath,
    cluster::Stale,
    endpoint::{checked_id, endpoints},
    files::Log,
};

endpoints! {
    ListJobs => JobList: GET "/jobs", OK, Read, Front;
    SubmitJob => Submitted: POST "/jobs", CREATED, Full, Worker, changes [Jobs, Cluster];
    CheckJob => Verdict: POST "/jobs/check", OK, Read, Worker;
    GetLimits => Arc<Policy>: GET "/jobs/limits", OK, Read, Worker;
    GetJob => Job: GET "/jobs/{id}", OK, Read, Worker;
    CancelJob => Job: DELETE "/jobs/{id}", OK, Full, Worker, changes [Jobs, Cluster];
    ReadJobOutput => Raw: GET "/jobs/{id}/output", OK, Full, Worker;
    GetJobLog => JobLog: GET "/jobs/{id}/log", OK, Full, Worker;
    ReadQueue => Arc<Vec<Job>>: GET "/worker/jobs", OK, Internal, Worker;
    ForgetQueue => (): DELETE "/worker/jobs", NO_CONTENT, Internal, Worker;
    ReadHistory => Vec<Job>: GET "/worker/history", OK, Internal, Worker;
}

pub const IDEMPOTENCY_HEADER: &str = "idempotency-key";

checked_id!(
    /// As Slurm shows it: `100`, a task `100_1`, waiting tasks `100_[2-9%3]`, or a part `100+1`.
    JobId,
    "a job id",
    is_job_id
);

fn is_job_id(text: &str) -> bool {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit()) && text.parse::<u32>().is_ok();
    let is_range = |text: &str| {
        let inside = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or_default();
        !inside.is_empty() && inside.bytes().all(|byte| byte.is_ascii_digit() || b",-:%.".contains(&byte))
    };
    match text.split_once(['_', '+']) {
        Some((base, rest)) => is_number(base) && (is_number(rest) || is_range(rest)),
        None => is_number(text),
    }
}

impl JobId {
    /// The id of the whole array or heterogeneous job.
    pub fn base(&self) -> u32 {
        self.0.split(['_', '+']).next().and_then(|base| base.parse().ok()).unwrap_or_default()
    }

    /// The task, or the range of tasks.
    pub fn task(&self) -> Option<&str> {
        self.0.split_once('_').map(|(_, task)| task)
    }
}

impl From<u32> for JobId {
    fn from(number: u32) -> Self {
        Self(number.to_string())
    }
}

/// Slurm's state, in lower case. It is text, since each release of Slurm may add more.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JobState(String);

impl JobState {
    /// Drops what follows the first word, as in `CANCELLED by 1000`.
    pub fn new(state: &str) -> Self {
        Self(state.split(' ').next().unwrap_or_default().to_ascii_lowercase())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_final(&self) -> bool {
        let failures = ["failed", "timeout", "node_fail", "preempted", "boot_fail", "deadline", "out_of_memory"];
        ["completed", "cancelled", "revoked"].iter().chain(&failures).any(|state| *state == self.0)
    }

    pub fn is_waiting(&self) -> bool {
        ["pending", "resv_del_hold", "special_exit"].contains(&self.as_str()) || self.0.starts_with("requeue")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    pub id: JobId,
    /// Each task of an array has a number of its own.
    pub raw_id: u32,
    pub name: String,
    pub user: String,
    pub state: JobState,
    /// Slurm's code for why it waits or failed.
    pub reason: Option<String>,
    pub account: Option<String>,
    pub partition: Option<String>,
    pub qos: Option<String>,
    pub nodes: Option<String>,
    pub cpus: Option<u64>,
    pub memory: Option<u64>,
    pub gpus: u64,
    pub gpu_model: String,
    #[schemars(with = "Option<Moment>")]
    pub submitted: Option<Timestamp>,
    #[schemars(with = "Option<Moment>")]
    pub started: Option<Timestamp>,
    #[schemars(with = "Option<Moment>")]
    pub ended: Option<Timestamp>,
    /// In seconds.
    pub time_limit: Option<u64>,
    pub exit: Option<Exit>,
    pub workdir: UserPath,
    pub comment: Option<String>,
    /// Only where a whole array was asked for by its id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub array: Option<Array>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The user's jobs in the queue, and those that ended in the last day.
    #[default]
    Mine,
    /// Every job in the queue that the user may see.
    All,
}

/// Lists jobs. Those that are not over come first, and the newest first among each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListJobs {
    pub scope: Scope,
    pub offset: usize,
    pub limit: Option<usize>,
    /// A site then does not wait for accounting, which takes Slurm a tenth of a second or more. See `is_partial`.
    pub quick: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobList {
    pub total: usize,
    /// How many of the total are not over.
    pub active: usize,
    pub jobs: Vec<Job>,
    pub stale: Option<Stale>,
    /// Only with `quick`: jobs that ended a while ago may be missing, and a `jobs` event follows.
    pub is_partial: bool,
}

/// In display order. Everyone's jobs include those that the queue still remembers as over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadQueue {
    pub scope: Scope,
}

/// The shared queue shows a change in the user's jobs, so what the worker remembers of them is out of date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ForgetQueue {}

/// The user's jobs of the last day, from accounting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadHistory {}

/// Checks a script against your limits. It queues nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckJob {
    pub script: String,
    #[serde(default)]
    pub workdir: UserPath,
}

/// Checks a script and submits it. With an `Idempotency-Key` header, a repeat gets the first answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubmitJob {
    pub script: String,
    #[serde(default)]
    pub workdir: UserPath,
    /// Submits in spite of the check's problems, since a site may rewrite jobs.
    #[serde(default)]
    pub force: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Submitted {
    pub id: JobId,
    /// What the site printed, and what Portico changed.
    pub notes: Vec<String>,
}

/// The rules that your jobs are checked against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetLimits {}

/// One job, queued or long finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetJob {
    pub id: JobId,
}

/// Cancels a job. A bare array id cancels the whole array. The reply is the job as it then stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CancelJob {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slurms_forms_are_job_ids() {
        assert!(["1", "100_1", "100+1", "100_[1-9,12%2]"].iter().all(|id| id.parse::<JobId>().is_ok()));
        assert!(
            ["", "-1", "+1", "--all", "1,2", "1 2", "1_", "1_[]", "../1"].iter().all(|id| id.parse::<JobId>().is_err())
        );
    }
}

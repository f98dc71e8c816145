//! One job, as the scheduler has it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Array;
use crate::{
    UserPath,
    endpoint::{Moment, checked_id},
};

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

impl Default for JobId {
    fn default() -> Self {
        0.into()
    }
}

impl From<u32> for JobId {
    fn from(number: u32) -> Self {
        Self(number.to_string())
    }
}

/// Slurm's state, in lower case. It is text, since each release of Slurm may add more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

    /// `running`, `waiting`, `failed`, `completed` or `cancelled`.
    pub fn kind(&self) -> &str {
        match self.as_str() {
            _ if self.is_waiting() => "waiting",
            _ if self.is_failure() => "failed",
            own if self.is_final() => own,
            _ => "running",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    /// slurmstepd's own signal for a step that could not be set up.
    pub const NOT_LAUNCHED: Self = Self::Signal(53);

    pub fn of(code: i32, signal: i32) -> Self {
        if signal == 0 { Self::Code(code) } else { Self::Signal(signal) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    #[serde(default)]
    pub node_count: Option<u64>,
    /// What Slurm charges for each hour of it.
    #[serde(default)]
    pub billing: Option<u64>,
    /// Slurm's estimate, while it waits.
    #[serde(default)]
    #[schemars(with = "Option<Moment>")]
    pub expected_start: Option<Timestamp>,
    /// What it still waits for, in Slurm's form.
    #[serde(default)]
    pub dependency: Option<String>,
    /// Only where this stands for a whole array.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub array: Option<Array>,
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

//! Who the user is, and their worker's life.

use serde::{Deserialize, Serialize};

use crate::{UserPath, endpoint::endpoints};

endpoints! {
    GetMe => Me: GET "/me", OK, Read, Worker;
    RetireWorker => Retirement: POST "/worker/retirement", OK, Internal, Worker;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetMe {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Me {
    pub user: String,
    pub home: UserPath,
    /// The machine that the user's files and terminals are on.
    pub host: String,
    pub scheduler: SchedulerKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SchedulerKind {
    Slurm,
    Local,
}

impl SchedulerKind {
    pub fn where_jobs_go(self) -> &'static str {
        match self {
            Self::Slurm => "Jobs go to Slurm",
            Self::Local => "Jobs run on this machine",
        }
    }
}

/// Asks a worker of another build to leave, which it does unless it holds something that would be lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RetireWorker {
    pub unless_build: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retirement {
    pub leaving: bool,
}

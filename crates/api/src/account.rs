//! Who the user is, and their worker's life.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    UserPath,
    endpoint::endpoints,
    jobs::JobId,
    sessions::{SessionId, SessionState},
};

endpoints! {
    GetMe => Me: GET "/me", OK, Read, Worker;
    RestartWorker => (): POST "/me/restart", NO_CONTENT, Full, Front;
    ReadStatus => WorkerStatus: GET "/worker/status", OK, Internal, Worker;
    ReadSoftware => SoftwareReport: GET "/worker/software", OK, Internal, Worker;
    RetireWorker => Retirement: POST "/worker/retirement", OK, Internal, Worker;
}

/// From a site's page: whose it is, percent-encoded. A tab that was left open must not act for the browser's next user.
pub const PAGE_USER_HEADER: &str = "x-portico-page-user";

/// Who you are, and what runs your jobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetMe {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Me {
    pub user: String,
    pub home: UserPath,
    /// The machine that the user's files and terminals are on.
    pub host: String,
    pub scheduler: SchedulerKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RetireWorker {
    /// For a site's worker, the launcher's stamp and the front's settings.
    pub unless_build: String,
    /// It leaves whatever it is and holds.
    #[serde(default)]
    pub force: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retirement {
    pub leaving: bool,
    /// It would leave, but holds something.
    #[serde(default)]
    pub is_outdated: bool,
}

/// Replaces your worker, so that new groups apply. Its terminals close. Jobs and apps go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RestartWorker {}

/// What a site's front tells each worker that it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkerSettings {
    pub scheduler: Option<SchedulerKind>,
    /// Portico, where compute nodes can run it. Without it each user's data folder gets a copy.
    pub node_binary: Option<String>,
    /// The first and the last that a relay may listen on.
    pub node_ports: Option<[u16; 2]>,
    pub jobs: JobSettings,
}

/// The `[jobs]` table of a site's configuration, or of a user's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JobSettings {
    pub unit: Option<String>,
    /// By partition.
    pub smallest_share: BTreeMap<String, f64>,
    pub budget_command: Vec<String>,
    pub templates: Option<String>,
}

impl JobSettings {
    /// The first value that makes no sense.
    pub fn slip(&self) -> Option<String> {
        if let Some((name, _)) = self.smallest_share.iter().find(|(_, share)| !(**share > 0.0 && **share <= 1.0)) {
            return Some(format!("jobs.smallest_share.{name} must be above 0 and at most 1, such as 0.25"));
        }
        if self.unit.as_ref().is_some_and(|unit| !(1..=40).contains(&unit.trim().len())) {
            return Some("jobs.unit must be a short name, such as \"SBU\"".to_owned());
        }
        let folder = self.templates.as_ref().filter(|folder| !folder.starts_with('/'));
        folder.map(|_| "jobs.templates must be a folder's full path".to_owned())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadStatus {}

/// Administrators are shown this, and a user can tamper with their worker. So it holds no free text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkerStatus {
    pub pid: u32,
    /// Its proportional set size, without that of its shells.
    pub memory: u64,
    pub terminals: u32,
    /// Those that are not over.
    pub sessions: Vec<SessionStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionStatus {
    pub id: SessionId,
    pub state: SessionState,
    pub job_id: Option<JobId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReadSoftware {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SoftwareReport {
    /// How many Lmod lists.
    pub modules: usize,
    /// Each app's name, and where its program was found.
    pub apps: Vec<(String, Option<String>)>,
}

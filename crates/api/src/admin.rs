//! What a site's administrators see. None of it leads to a user's files, terminals or apps.

use crate::endpoint::Moment;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{account::WorkerStatus, endpoint::endpoints};

endpoints! {
    ListUsers => UserList: GET "/admin/users", OK, Admin, Front;
    EndSignIns => (): DELETE "/admin/users/{id}/sign-ins", NO_CONTENT, Admin, Front;
    ListAudit => AuditTrail: GET "/admin/audit", OK, Admin, Front;
}

/// Everyone who has a sign-in, a token or a worker, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListUsers {
    /// Only names that hold this.
    pub user: String,
    pub offset: usize,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UserList {
    /// How many match.
    pub total: usize,
    pub users: Vec<User>,
    /// The rest count the whole site.
    pub signed_in: usize,
    pub workers: usize,
    pub worker_memory: u64,
    pub sessions: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct User {
    pub name: String,
    pub sign_ins: u32,
    pub tokens: u32,
    /// To the minute.
    #[schemars(with = "Option<Moment>")]
    pub last_seen: Option<Timestamp>,
    pub has_worker: bool,
    /// In the worker's own words. It is absent if the worker did not answer.
    pub worker: Option<WorkerStatus>,
}

/// Signs a user out everywhere. Their jobs, apps and terminals go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EndSignIns {
    /// The account's name.
    pub id: String,
    /// Also revokes their tokens.
    #[serde(default)]
    pub tokens: bool,
}

/// The audit trail, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListAudit {
    /// Only this account's entries.
    pub user: String,
    /// Only actions that begin with this, such as `job` or `job.submit`.
    pub action: String,
    pub offset: usize,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditTrail {
    pub total: usize,
    pub entries: Vec<AuditEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    pub id: i64,
    #[schemars(with = "Moment")]
    pub at: Timestamp,
    pub user: String,
    pub action: String,
    /// What it was done to.
    pub detail: String,
    /// Where the request came from.
    pub address: Option<String>,
    /// The name of the token that it was done with.
    pub token: Option<String>,
}

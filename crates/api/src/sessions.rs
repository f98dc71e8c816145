//! Apps, such as JupyterLab, and their running sessions.

use std::sync::Arc;

use crate::endpoint::Moment;
use jiff::Timestamp;
use portico_batch::{
    Node,
    pick::{Occupant, Room, Slots, rank},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    endpoint::{checked_id, endpoints, is_short_hex},
    files::Log,
    jobs::{Job, JobId},
};

endpoints! {
    ListTiles => Arc<TileList>: GET "/tiles", OK, Read, Front;
    ListSessions => SessionList: GET "/sessions", OK, Read, Worker;
    Launch => Launched: POST "/sessions", CREATED, Full, Worker, changes [Jobs, Cluster];
    GetSession => Session: GET "/sessions/{id}", OK, Read, Worker;
    StopSession => Session: DELETE "/sessions/{id}", OK, Full, Worker, changes [Jobs, Cluster];
    GetSessionLog => Log: GET "/sessions/{id}/log", OK, Full, Worker;
    ForgetSession => (): DELETE "/sessions/{id}/record", NO_CONTENT, Full, Worker;
}

checked_id!(SessionId, "a session's id", is_short_hex);

/// From the front to a worker: the address of a session as this caller sees it, with `{id}` for the session.
pub const URL_TEMPLATE_HEADER: &str = "x-portico-session-url";

/// A session's origin, and the path that it is under there.
pub fn split_url_template(template: &str, id: &SessionId) -> (String, String) {
    let mut origin = template.replace("{id}", id.as_str());
    let path = origin.match_indices('/').nth(2).map(|(at, _)| at).map(|at| origin.split_off(at));
    (origin, path.unwrap_or_else(|| "/".to_owned()))
}

/// From the front to a worker: this request is not for the API, but for this session's app.
pub const SESSION_HEADER: &str = "x-portico-session";

/// The comment of a session's job is this, and then the session's id.
pub const JOB_TAG: &str = "portico-session-";

/// What each app's presets would get now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListTiles {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TileList {
    pub tiles: Vec<Tile>,
}

/// One preset of one app, with what a click would get right now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tile {
    pub app: String,
    pub preset: String,
    pub title: String,
    pub icon: String,
    pub offer: Option<Offer>,
    /// Why there is no offer.
    pub refusal: Option<String>,
    /// From a worker to the front, which knows what is free: every offer that could be the best.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub offer: Offer,
    pub has_budget: bool,
    pub slots: Option<Slots>,
    pub preference: usize,
}

impl Tile {
    /// With the offer that a click would get, as nodes and the user's jobs now stand.
    pub fn settled(&self, nodes: &[Node], jobs: &[Job]) -> Self {
        let occupants = occupants(jobs);
        let standings = self.candidates.iter().map(|candidate| {
            let free_now = candidate.offer.room.as_ref().map_or(0, |room| room.free_on(nodes));
            (candidate, candidate.slots.as_ref().is_none_or(|slots| slots.has_one_left(&occupants)), free_now)
        });
        let best = standings.min_by_key(|(of, has_slot, free)| rank(of.has_budget, *has_slot, *free, of.preference));
        let offer = best.map(|(candidate, has_slot, free_now)| {
            let holdup = match (candidate.has_budget, has_slot) {
                (false, _) => Some("Your budget does not cover all of it."),
                (_, false) => Some("It waits until one of your other jobs ends."),
                _ => None,
            };
            Offer { free_now, holdup: holdup.map(str::to_owned), ..candidate.offer.clone() }
        });
        Self {
            offer: offer.or_else(|| self.offer.clone()),
            candidates: Vec::new(),
            app: self.app.clone(),
            preset: self.preset.clone(),
            title: self.title.clone(),
            icon: self.icon.clone(),
            refusal: self.refusal.clone(),
        }
    }
}

/// The jobs that hold a job slot, or soon will.
pub fn occupants(jobs: &[Job]) -> Vec<Occupant<'_>> {
    let active = jobs.iter().filter(|job| !job.state.is_final() && !job.is_stuck() && !job.is_held());
    active.map(|job| Occupant { account: job.account.as_deref(), qos: job.qos.as_deref() }).collect()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    /// Such as `1 × RTX A4000`, `4 CPUs` and `CUDA/12.4`.
    pub resources: Vec<String>,
    /// Such as `Partition gpu` and `account base`.
    pub place: Vec<String>,
    pub uses_gpus: bool,
    /// Free GPUs of the chosen model, or nodes with room.
    pub free_now: u64,
    /// What that is counted by.
    #[serde(default)]
    pub room: Option<Room>,
    /// Why the job would wait although there is room.
    pub holdup: Option<String>,
    pub preemptable: bool,
    /// The app's program is nowhere to be found. A launch with `install` gets it first.
    pub needs_install: bool,
}

/// Launches an app, such as `jupyter` with the preset `gpu` or `cpu`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    pub app: String,
    pub preset: String,
    /// Consent to install the app in a private environment, if it is missing.
    #[serde(default)]
    pub install: bool,
    #[serde(default)]
    pub values: LaunchValues,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LaunchValues {
    /// To load after those that the preset needs.
    pub modules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Launched {
    pub id: SessionId,
}

/// Your sessions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListSessions {}

/// Newest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionList {
    pub sessions: Vec<Session>,
}

/// One session. Its `url` also takes a full token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetSession {
    pub id: SessionId,
}

/// Stops a session and its job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StopSession {
    pub id: SessionId,
}

/// The end of a session's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GetSessionLog {
    pub id: SessionId,
}

/// Removes a session that is over, with its log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ForgetSession {
    pub id: SessionId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    Queued,
    Starting,
    Ready,
    Ended,
    Failed,
}

impl SessionState {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Ended | Self::Failed)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Session {
    pub id: SessionId,
    pub app: String,
    /// The app's name for people.
    pub name: String,
    pub state: SessionState,
    pub job_id: Option<JobId>,
    /// Where the app is, while it is ready.
    pub url: Option<String>,
    /// What it waits for, or why it is over.
    pub reason: Option<String>,
    /// Its program is being installed; the job comes afterwards.
    pub installing: bool,
    pub resources: Vec<String>,
    pub node: Option<String>,
    #[schemars(with = "Moment")]
    pub created: Timestamp,
    #[schemars(with = "Option<Moment>")]
    pub started: Option<Timestamp>,
    /// In seconds.
    pub time_limit: Option<u64>,
}

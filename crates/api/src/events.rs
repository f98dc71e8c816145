//! News of change. An event names a topic and carries no data: whoever shows that topic fetches it again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Raw, endpoint::endpoints};

endpoints! {
    WatchEvents => Raw: GET "/events", SWITCHING_PROTOCOLS, Read, Front;
    WatchWorker => Raw: GET "/worker/events", OK, Internal, Worker;
}

/// Marks a request that a page made by itself, which does not keep an idle sign-in alive.
pub const UNATTENDED_HEADER: &str = "x-portico-unattended";

/// A WebSocket. Each text frame names a topic that has changed, such as `jobs`, `cluster`, `sessions` or `files`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WatchEvents {
    /// The edition of the news that a page was rendered at. If there has been news since, every topic is sent first.
    pub since: Option<u32>,
}

/// An endless body. Each line is a topic's name.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WatchWorker {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Jobs,
    Cluster,
    Sessions,
    Tiles,
    Files,
    Logs,
    Site,
    Tokens,
    Admin,
    /// Anyone's jobs.
    Queue,
    /// What a job uses, or is waiting for.
    Usage,
    Templates,
}

impl Topic {
    pub const ALL: [Self; 12] = [
        Self::Jobs,
        Self::Cluster,
        Self::Sessions,
        Self::Tiles,
        Self::Files,
        Self::Logs,
        Self::Site,
        Self::Tokens,
        Self::Admin,
        Self::Queue,
        Self::Usage,
        Self::Templates,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Jobs => "jobs",
            Self::Cluster => "cluster",
            Self::Sessions => "sessions",
            Self::Tiles => "tiles",
            Self::Files => "files",
            Self::Logs => "logs",
            Self::Site => "site",
            Self::Tokens => "tokens",
            Self::Admin => "admin",
            Self::Queue => "queue",
            Self::Usage => "usage",
            Self::Templates => "templates",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|topic| topic.name() == name)
    }
}

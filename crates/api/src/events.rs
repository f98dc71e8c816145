//! News of change. An event names a topic and carries no data: whoever shows that topic fetches it again.

use serde::{Deserialize, Serialize};

use crate::{Raw, endpoint::endpoints};

endpoints! {
    WatchEvents => Raw: GET "/events", SWITCHING_PROTOCOLS, Read, Front;
    WatchWorker => Raw: GET "/worker/events", OK, Internal, Worker;
}

/// A WebSocket. Each text frame is a topic's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchEvents {
    /// The edition of the news that a page was rendered at. If there has been news since, every topic is sent first.
    pub since: Option<u32>,
}

/// An endless body. Each line is a topic's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchWorker {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Jobs,
    Cluster,
    Sessions,
    Tiles,
    Files,
    Logs,
}

impl Topic {
    pub const ALL: [Self; 6] = [Self::Jobs, Self::Cluster, Self::Sessions, Self::Tiles, Self::Files, Self::Logs];

    pub fn name(self) -> &'static str {
        match self {
            Self::Jobs => "jobs",
            Self::Cluster => "cluster",
            Self::Sessions => "sessions",
            Self::Tiles => "tiles",
            Self::Files => "files",
            Self::Logs => "logs",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|topic| topic.name() == name)
    }
}

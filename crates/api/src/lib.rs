//! Portico's HTTP API: each operation's route, request and reply, written once for pages, front and worker.
//!
//! Workers outlive an upgrade, so these types only ever gain fields, and new fields have defaults.

pub mod account;
pub mod admin;
pub mod cluster;
mod endpoint;
pub mod events;
pub mod files;
pub mod jobs;
pub mod modules;
#[cfg(feature = "serve")]
pub mod openapi;
mod page;
mod path;
mod problem;
pub mod reference;
#[cfg(feature = "serve")]
pub mod serve;
pub mod sessions;
pub mod site;
pub mod templates;
pub mod terminals;
pub mod tokens;

pub use endpoint::{Access, BASE, Endpoint, Raw, Route, Server, encode, read_reply};
pub use page::{DEFAULT_LIMIT, Page};
pub use path::UserPath;
pub use problem::{Code, Problem};

/// Each feature's routes, under its name for people.
const FEATURES: [(&str, &[Route]); 13] = [
    ("Account", account::ROUTES),
    ("Files", files::ROUTES),
    ("Jobs", jobs::ROUTES),
    ("Job templates", templates::ROUTES),
    ("Modules", modules::ROUTES),
    ("Apps", sessions::ROUTES),
    ("Terminals", terminals::ROUTES),
    ("Cluster", cluster::ROUTES),
    ("Events", events::ROUTES),
    ("Site", site::ROUTES),
    ("Tokens", tokens::ROUTES),
    ("Administration", admin::ROUTES),
    ("Reference", reference::ROUTES),
];

/// Every route. The front's gate is built from this list, so a route that is not here cannot be reached.
pub fn routes() -> impl Iterator<Item = &'static Route> {
    FEATURES.into_iter().flat_map(|(_, routes)| routes)
}

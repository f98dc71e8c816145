//! Portico's HTTP API: each operation's route, request and reply, written once for pages, front and worker.
//!
//! Workers outlive an upgrade, so these types only ever gain fields, and new fields have defaults.

pub mod account;
pub mod cluster;
mod endpoint;
pub mod events;
pub mod files;
pub mod jobs;
mod page;
mod path;
mod problem;
#[cfg(feature = "serve")]
pub mod serve;
pub mod sessions;
pub mod terminals;

pub use endpoint::{Access, BASE, Endpoint, Raw, Route, Server, encode, read_reply};
pub use page::{DEFAULT_LIMIT, Page};
pub use path::UserPath;
pub use problem::{Code, Problem};

/// Every route. The front's gate is built from this list, so a route that is not here cannot be reached.
pub fn routes() -> impl Iterator<Item = &'static Route> {
    let features = [
        account::ROUTES,
        cluster::ROUTES,
        events::ROUTES,
        files::ROUTES,
        jobs::ROUTES,
        sessions::ROUTES,
        terminals::ROUTES,
    ];
    features.into_iter().flatten()
}

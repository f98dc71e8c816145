//! The address of every view.

use portico_api::{
    UserPath,
    admin::{ListAudit, ListUsers},
    encode,
    files::{ListFiles, Sort},
    jobs::{JobId, ListJobs},
    sessions::SessionId,
};

pub const HOME: &str = "/";
pub const FILES: &str = "/files";
pub const JOBS: &str = "/jobs";
pub const NEW_JOB: &str = "/jobs/new";
pub const APPS: &str = "/apps";
pub const TERMINAL: &str = "/terminal";
pub const CLUSTER: &str = "/cluster";
pub const SETTINGS: &str = "/settings";
pub const REFERENCE: &str = "/settings/api";
pub const ADMIN: &str = "/admin";
pub const AUDIT: &str = "/admin/audit";
pub const LOGO: &str = "/logo";
pub const SIGN_IN: &str = "/auth/sign-in";
/// Forms post to these.
pub const LAUNCH: &str = "/launch";
pub const SIGN_OUT: &str = "/auth/sign-out";

pub fn folder(view: &ListFiles) -> String {
    let sort = match view.sort {
        Sort::Name => "",
        Sort::Size => "&sort=size",
        Sort::Modified => "&sort=modified",
    };
    let hidden = if view.hidden { "&hidden=true" } else { "" };
    let offset = if view.offset > 0 { format!("&offset={}", view.offset) } else { String::new() };
    format!("{FILES}?path={}{sort}{hidden}{offset}", encode(&view.path.spelling()))
}

pub fn folder_at(path: UserPath) -> String {
    folder(&ListFiles { path, ..ListFiles::default() })
}

pub fn file(path: &UserPath) -> String {
    format!("{FILES}/view?path={}", encode(&path.spelling()))
}

pub fn job(id: &JobId) -> String {
    format!("{JOBS}/{}", encode(id.as_str()))
}

/// Only what differs from the default is in the address.
pub fn jobs(view: &ListJobs) -> String {
    let [view, default] =
        [view, &ListJobs::default()].map(|view| serde_urlencoded::to_string(view).unwrap_or_default());
    let query: Vec<_> = view.split('&').filter(|pair| !default.split('&').any(|usual| usual == *pair)).collect();
    if query.is_empty() { JOBS.to_owned() } else { format!("{JOBS}?{}", query.join("&")) }
}

pub fn job_again(id: &JobId) -> String {
    format!("{NEW_JOB}?job={}", encode(id.as_str()))
}

/// It turns into the app once that is ready.
pub fn session(id: &SessionId) -> String {
    format!("{APPS}/{id}")
}

pub fn session_log(id: &SessionId) -> String {
    format!("{APPS}/{id}/log")
}

pub fn from_offset(list: &str, offset: usize) -> String {
    format!("{list}?offset={offset}")
}

/// It leads on to `path` afterwards.
pub fn sign_in(path: &str) -> String {
    format!("{SIGN_IN}?to={}", encode(path))
}

pub fn users(view: &ListUsers) -> String {
    format!("{ADMIN}?user={}&offset={}", encode(&view.user), view.offset)
}

pub fn audit(view: &ListAudit) -> String {
    format!("{AUDIT}?user={}&action={}&offset={}", encode(&view.user), encode(&view.action), view.offset)
}

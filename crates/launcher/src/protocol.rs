//! One connection carries one request and one reply, each as JSON up to the end of its stream.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub const DEFAULT_SOCKET: &str = "/run/portico/launcher.sock";
pub const MAX_MESSAGE_BYTES: u64 = 64 << 10;

/// The subcommand of `portico` that the launcher runs, with a listening socket for its standard input.
pub const WORKER_COMMAND: &str = "site-worker";
/// In a worker's environment: the only account that may connect to it.
pub const FRONT_UID_VARIABLE: &str = "PORTICO_FRONT_UID";
/// In a worker's environment: [`Admission::stamp`], as it was when the worker started.
pub const STAMP_VARIABLE: &str = "PORTICO_STAMP";
/// In a worker's environment: the front's settings, which the launcher passes on unread.
pub const SETTINGS_VARIABLE: &str = "PORTICO_SETTINGS";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Whether this account may use the portal.
    Check { user: String },
    /// The same, and then its worker is started unless one is running.
    Start { user: String, settings: String },
}

pub type Reply = Result<Admission, Refusal>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Admission {
    /// As the directory spells it.
    pub user: String,
    pub uid: u32,
    /// Slurm knows them by this. It differs from `user` only where two names share a uid.
    pub name_of_uid: String,
    pub groups: Vec<u32>,
    /// Where the worker listens, if one runs.
    pub socket: PathBuf,
    pub has_new_worker: bool,
    /// It changes with anything that a running worker cannot take up: groups, home, shell and program.
    pub stamp: String,
    /// When to ask again.
    pub recheck_seconds: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    NotTheFront,
    NoAccount,
    SystemAccount,
    NoLoginShell,
    NotInGroup,
    Expired,
    /// By the site's PAM rules.
    Denied,
    /// The machine is closed to all, with this message.
    Closed(String),
    /// Nothing is known about the account.
    Failed(String),
    /// The front says this of the launcher.
    NoAnswer(String),
}

impl Refusal {
    /// Whether it says something about the account, rather than about the launcher.
    pub fn is_verdict(&self) -> bool {
        !matches!(self, Self::NotTheFront | Self::Closed(_) | Self::Failed(_) | Self::NoAnswer(_))
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::NotTheFront => "the launcher answers only to its front_user",
            Self::NoAccount => "there is no such account",
            Self::SystemAccount => "it is a system account",
            Self::NoLoginShell => "it has no login shell",
            Self::NotInGroup => "it is not in the group that may use this portal",
            Self::Expired => "it or its password has expired",
            Self::Denied => "it has expired, or this machine's login rules do not admit it",
            Self::Closed(_) => "logins are closed for maintenance",
            Self::Failed(why) | Self::NoAnswer(why) => why,
        })
    }
}

impl std::error::Error for Refusal {}

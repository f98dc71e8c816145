//! launcher.toml. It is root's own, so a compromised front cannot loosen it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::User;
use portico_launcher::{config_file, protocol::DEFAULT_SOCKET};
use serde::Deserialize;

/// Two refusals in a row end a worker, and that must be within five minutes.
const SLOWEST_RECHECK_SECONDS: u64 = 120;
const PAM_FOLDERS: [&str; 2] = ["/etc/pam.d", "/usr/lib/pam.d"];

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub socket: PathBuf,
    pub front_user: String,
    pub worker: PathBuf,
    pub min_uid: u32,
    pub allowed_group: Option<String>,
    pub pam_service: String,
    pub recheck_seconds: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            socket: DEFAULT_SOCKET.into(),
            front_user: "portico".into(),
            worker: "/usr/bin/portico".into(),
            min_uid: 1000,
            allowed_group: None,
            pam_service: "portico".into(),
            recheck_seconds: SLOWEST_RECHECK_SECONDS,
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let is_left_out = path == Path::new(crate::DEFAULT_CONFIG) && !path.try_exists()?;
        let config: Self = if is_left_out { Self::default() } else { config_file::load(path)? };
        config.validate().with_context(|| path.display().to_string())?;
        Ok(config)
    }

    fn validate(&self) -> Result<()> {
        ensure!(self.socket.is_absolute() && self.worker.is_absolute(), "socket and worker must be full paths");
        ensure!(
            (1..=SLOWEST_RECHECK_SECONDS).contains(&self.recheck_seconds),
            "recheck_seconds must be from 1 to {SLOWEST_RECHECK_SECONDS}"
        );
        // PAM would fall back on its rules for "other", which on some systems admit everyone.
        ensure!(
            PAM_FOLDERS.iter().any(|folder| Path::new(folder).join(&self.pam_service).is_file()),
            "there is no /etc/pam.d/{}. Install packaging/pam/portico there",
            self.pam_service
        );
        Ok(())
    }

    pub fn front(&self) -> Result<User> {
        let name = &self.front_user;
        let front = User::from_name(name)?.with_context(|| format!("front_user: there is no account {name}"))?;
        ensure!(!front.uid.is_root(), "front_user must not be root");
        Ok(front)
    }

    /// Where the workers' sockets are.
    pub fn workers(&self) -> PathBuf {
        self.socket.with_file_name("workers")
    }
}

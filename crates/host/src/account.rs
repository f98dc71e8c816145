//! The Unix account that this process runs as.

use std::{
    env, io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use nix::unistd::{Group, Uid, User, getegid, getgroups};
use tokio::sync::Mutex;

use crate::Environment;

const CAPTURE_ATTEMPTS: usize = 3;
const CAPTURE_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub struct Account {
    pub name: String,
    pub home: PathBuf,
    pub shell: PathBuf,
    /// This process's environment is the one that PAM made for a login.
    pub in_pam_session: bool,
    login: Mutex<Login>,
}

#[derive(Default)]
struct Login {
    captured: Option<Arc<Environment>>,
    failures: Vec<Instant>,
}

impl Account {
    pub fn current() -> io::Result<Self> {
        let uid = Uid::effective();
        let user =
            User::from_uid(uid)?.ok_or_else(|| io::Error::other(format!("user id {uid} has no account here")))?;
        // A site's front has no shell, yet the site's login files may be what puts Slurm on its path.
        let is_usable = user.shell.is_absolute() && !["nologin", "false"].iter().any(|name| user.shell.ends_with(name));
        Ok(Self {
            name: user.name,
            home: absolute_from("HOME").unwrap_or(user.dir),
            shell: if is_usable { user.shell } else { "/bin/sh".into() },
            in_pam_session: false,
            login: Mutex::default(),
        })
    }

    /// Where the worker keeps sessions and notes. Compute nodes must be able to reach it.
    pub fn data_folder(&self) -> PathBuf {
        absolute_from("XDG_DATA_HOME").unwrap_or_else(|| self.home.join(".local/share")).join("portico")
    }

    pub fn config_folder(&self) -> PathBuf {
        absolute_from("XDG_CONFIG_HOME").unwrap_or_else(|| self.home.join(".config")).join("portico")
    }

    /// Where a personal front keeps its database by default.
    pub fn state_folder(&self) -> PathBuf {
        absolute_from("XDG_STATE_HOME").unwrap_or_else(|| self.home.join(".local/state")).join("portico")
    }

    /// The name that tells a shell to act as a login shell, such as `-bash`. Unlike `-l`, every shell knows it.
    pub fn login_shell_name(&self) -> String {
        format!("-{}", self.shell.file_name().unwrap_or_default().to_string_lossy())
    }

    /// What an ssh login would have. It is captured on first use, and again later if the shell did not answer.
    pub async fn login_environment(&self) -> Arc<Environment> {
        let mut login = self.login.lock().await;
        let Login { captured, failures } = &mut *login;
        let is_due =
            failures.len() < CAPTURE_ATTEMPTS && failures.last().is_none_or(|at| at.elapsed() > CAPTURE_AGAIN_AFTER);
        if captured.is_none() && is_due {
            *captured = Environment::of_login_shell(self).await.map(Arc::new);
            failures.extend(captured.is_none().then(Instant::now));
        }
        captured.clone().unwrap_or_else(|| Arc::new(Environment::before_login(self)))
    }

    /// On the login shell's path, or else on the one that Portico was started with, as from an activated environment.
    pub async fn find_program(&self, name: &str) -> Option<PathBuf> {
        match self.login_environment().await.find(name).await {
            None => Environment::inherited().find(name).await,
            found => found,
        }
    }

    /// May ask a directory service, so it blocks.
    pub fn group_names() -> Vec<String> {
        let ids = getgroups().unwrap_or_default().into_iter().chain([getegid()]);
        ids.filter_map(|id| Some(Group::from_gid(id).ok()??.name)).collect()
    }
}

fn absolute_from(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

//! The Unix account that this process runs as.

use std::{env, io, path::PathBuf, sync::Arc};

use nix::unistd::{Group, Uid, User, getegid, getgroups};
use tokio::sync::OnceCell;

use crate::Environment;

pub struct Account {
    pub name: String,
    pub home: PathBuf,
    pub shell: PathBuf,
    login: OnceCell<Arc<Environment>>,
}

impl Account {
    pub fn current() -> io::Result<Self> {
        let uid = Uid::effective();
        let user =
            User::from_uid(uid)?.ok_or_else(|| io::Error::other(format!("user id {uid} has no account here")))?;
        Ok(Self {
            name: user.name,
            home: absolute_from("HOME").unwrap_or(user.dir),
            shell: if user.shell.is_absolute() { user.shell } else { "/bin/sh".into() },
            login: OnceCell::new(),
        })
    }

    /// Where the worker keeps sessions and notes. Compute nodes must be able to reach it.
    pub fn data_folder(&self) -> PathBuf {
        absolute_from("XDG_DATA_HOME").unwrap_or_else(|| self.home.join(".local/share")).join("portico")
    }

    /// Where a personal front keeps its database by default.
    pub fn state_folder(&self) -> PathBuf {
        absolute_from("XDG_STATE_HOME").unwrap_or_else(|| self.home.join(".local/state")).join("portico")
    }

    /// The name that tells a shell to act as a login shell, such as `-bash`. Unlike `-l`, every shell knows it.
    pub fn login_shell_name(&self) -> String {
        format!("-{}", self.shell.file_name().unwrap_or_default().to_string_lossy())
    }

    /// What an ssh login would have. It is captured on first use.
    pub async fn login_environment(&self) -> Arc<Environment> {
        self.login.get_or_init(|| async { Arc::new(Environment::of_login_shell(self).await) }).await.clone()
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

//! Who may have a worker.

use std::{ffi::CString, fs, os::unix::fs::MetadataExt, path::Path};

use anyhow::{Context, Result, ensure};
use nix::unistd::{Gid, Group, User, getgrouplist};
use portico_launcher::protocol::{Admission, Refusal};

use crate::config::Config;

const MAX_NAME_BYTES: usize = 256;
/// `nobody` and its like, which lie above any floor.
const OVERFLOW_UIDS: [u32; 4] = [65534, 65535, u32::MAX - 1, u32::MAX];
/// Some systems list these in /etc/shells.
const NO_SHELLS: [&str; 3] = ["nologin", "false", "true"];

pub struct Account {
    pub user: User,
    groups: Vec<Gid>,
}

/// An error that is no [`Refusal`] means that nothing is known.
pub fn admit(name: &str, config: &Config, front: &User) -> Result<Account> {
    let is_name = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    ensure!(is_name, Refusal::NoAccount);
    let mut user = User::from_name(name).context("the account could not be looked up")?.ok_or(Refusal::NoAccount)?;
    if user.shell.as_os_str().is_empty() {
        user.shell = "/bin/sh".into();
    }
    let mut groups = getgrouplist(&CString::new(user.name.as_str())?, user.gid)?;
    groups.sort_by_key(|group| group.as_raw());
    let allowed = config.allowed_group.as_deref().map(|name| {
        Group::from_name(name)?.map(|group| group.gid).with_context(|| format!("allowed_group {name} does not exist"))
    });
    let shells = fs::read_to_string("/etc/shells").context("/etc/shells cannot be read")?;
    let account = Account { user, groups };
    account.judge(config.min_uid, front, allowed.transpose()?, &shells)?;
    Ok(account)
}

impl Account {
    fn judge(&self, min_uid: u32, front: &User, allowed: Option<Gid>, shells: &str) -> Result<(), Refusal> {
        let User { uid, shell, .. } = &self.user;
        if uid.is_root() || uid.as_raw() < min_uid || OVERFLOW_UIDS.contains(&uid.as_raw()) || *uid == front.uid {
            return Err(Refusal::SystemAccount);
        }
        // A shell that is not listed is there to restrict its user, and a portal would be a way round it.
        if !shells.lines().any(|line| Path::new(line.trim()) == shell) || NO_SHELLS.iter().any(|no| shell.ends_with(no))
        {
            return Err(Refusal::NoLoginShell);
        }
        if allowed.is_some_and(|group| !self.groups.contains(&group)) {
            return Err(Refusal::NotInGroup);
        }
        Ok(())
    }

    /// In the workers' folder.
    pub fn socket_name(&self) -> String {
        format!("{}.sock", self.user.uid)
    }

    pub fn admission(&self, config: &Config) -> Result<Admission> {
        let User { name, uid, gid, dir, shell, .. } = &self.user;
        let groups: Vec<_> = self.groups.iter().map(|group| group.as_raw()).collect();
        let program = config.worker.metadata().with_context(|| format!("worker {}", config.worker.display()))?;
        let is_roots = program.uid() == 0 && program.mode() & 0o022 == 0;
        ensure!(is_roots, "every user runs {}, so it must be root's alone to write", config.worker.display());
        Ok(Admission {
            name_of_uid: User::from_uid(*uid)?.map_or_else(|| name.clone(), |first| first.name),
            has_new_worker: false,
            user: name.clone(),
            uid: uid.as_raw(),
            socket: config.workers().join(self.socket_name()),
            stamp: format!("{name} {gid} {groups:?} {dir:?} {shell:?} {} {}", program.size(), program.mtime()),
            groups,
            recheck_seconds: config.recheck_seconds,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(uid: u32, shell: &str, min_uid: u32, allowed: Option<u32>) -> Result<(), Refusal> {
        let user =
            |uid: u32| User { uid: uid.into(), shell: shell.into(), ..User::from_name("root").unwrap().unwrap() };
        let shells = "# login shells\n/bin/bash \n/sbin/nologin\n";
        Account { user: user(uid), groups: vec![5.into()] }.judge(min_uid, &user(1500), allowed.map(Gid::from), shells)
    }

    #[test]
    fn no_floor_lets_in_root_nobody_or_the_front() {
        for uid in [0, 65534, 1500] {
            assert_eq!(judge(uid, "/bin/bash", 0, None), Err(Refusal::SystemAccount), "{uid}");
        }
        assert_eq!(judge(999, "/bin/bash", 1000, None), Err(Refusal::SystemAccount));
        assert_eq!(judge(1000, "/bin/bash", 1000, None), Ok(()));
    }

    #[test]
    fn a_shell_must_be_listed_and_real() {
        for shell in ["/sbin/nologin", "/usr/bin/git-shell", "/bin/false"] {
            assert_eq!(judge(1000, shell, 1000, None), Err(Refusal::NoLoginShell), "{shell}");
        }
    }

    #[test]
    fn an_allowed_group_shuts_out_the_rest() {
        assert_eq!(judge(1000, "/bin/bash", 1000, Some(5)), Ok(()));
        assert_eq!(judge(1000, "/bin/bash", 1000, Some(6)), Err(Refusal::NotInGroup));
    }
}

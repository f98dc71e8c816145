//! Environments for child processes. Each is built up from empty, so that nothing of the portal's leaks into one.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    time::Duration,
};

use rustix::fs::{Access, access};
use tokio::process::Command;

use crate::{Account, command, random_hex};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// What sshd or PAM would have set, and what locates the cluster.
const INHERITED: [&str; 6] = ["LANG", "TZ", "KRB5CCNAME", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"];
/// These describe the capturing shell, not the user's settings.
const OF_THE_SHELL: [&str; 5] = ["_", "SHLVL", "PWD", "OLDPWD", "TERM"];

#[derive(Clone, Debug, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// That of this process, as it was started.
    pub fn inherited() -> Self {
        Self(env::vars_os().collect())
    }

    /// What a login shell starts with, before it reads any of its files.
    pub fn before_login(account: &Account) -> Self {
        let is_of_pam = |name: &str| account.in_pam_session && !name.starts_with("PORTICO_");
        let mut environment = Self::inherited().only(|name| INHERITED.contains(&name) || is_of_pam(name));
        environment.0.entry("PATH".into()).or_insert(SYSTEM_PATH.into());
        environment.set("HOME", &account.home).set("SHELL", &account.shell);
        environment.set("USER", &account.name).set("LOGNAME", &account.name);
        environment
    }

    /// Interactive first, since many people set things up only there. Some start another shell there, and never return.
    pub(crate) async fn of_login_shell(account: &Account) -> Option<Self> {
        for flags in [&["-i", "-c"][..], &["-c"]] {
            if let Some(environment) = Self::capture(account, flags).await {
                return Some(environment);
            }
            tracing::warn!("the login shell gave no environment with {flags:?}");
        }
        None
    }

    async fn capture(account: &Account, flags: &[&str]) -> Option<Self> {
        // Start-up files print banners, so the part that counts is fenced off.
        let fence = random_hex::<8>();
        let mut shell = Command::new(&account.shell);
        shell.arg0(account.login_shell_name()).args(flags).arg(format!("echo {fence}; /usr/bin/env -0; echo {fence}"));
        shell.env_clear().envs(Self::before_login(account).iter()).env("TERM", "dumb");
        let home = tokio::fs::try_exists(&account.home).await.unwrap_or(false).then_some(account.home.as_os_str());
        shell.current_dir(home.unwrap_or("/".as_ref()));
        let output = command::run(shell, b"", LOGIN_TIMEOUT).await.ok()?;
        let [_, variables, _, ..] = command::split(&output.stdout, format!("{fence}\n").as_bytes())[..] else {
            return None;
        };
        let pairs = variables.split(|byte| *byte == 0).filter_map(|entry| {
            let equals = entry.iter().position(|byte| *byte == b'=')?;
            Some((OsStr::from_bytes(&entry[..equals]).to_owned(), OsStr::from_bytes(&entry[equals + 1..]).to_owned()))
        });
        Some(Self(pairs.collect()).only(|name| !OF_THE_SHELL.contains(&name)))
    }

    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let kept = self.0.iter().filter(|(name, _)| keep(&name.to_string_lossy()));
        Self(kept.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.0.insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    /// A command that has this environment and no other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.iter());
        command
    }

    /// Looks a program up on this environment's `PATH`.
    pub async fn find(&self, program: &str) -> Option<PathBuf> {
        let folders = env::split_paths(self.get("PATH")?).filter(|folder| folder.is_absolute());
        let candidates: Vec<_> = folders.map(|folder| folder.join(program)).collect();
        tokio::task::spawn_blocking(|| candidates.into_iter().find(|path| Self::is_program(path))).await.ok()?
    }

    /// Blocks.
    pub fn is_program(path: &std::path::Path) -> bool {
        access(path, Access::EXEC_OK).is_ok() && path.is_file()
    }
}

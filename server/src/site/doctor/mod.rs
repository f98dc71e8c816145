//! `portico doctor`: it tries each thing that a portal rests on, and says how to mend what fails.

mod cluster;
mod installation;
mod network;

use std::{
    ffi::CString,
    fmt::Display,
    io::Write,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use nix::unistd::{self, User};
use portico_batch::words::count;
use portico_host::Account;

use super::{DEFAULT_CONFIG, config::Config};
use crate::{Scheduler, worker::Worker};

const DEFAULT_FRONT_USER: &str = "portico";

/// The reader may have gone, as `head` does.
fn say(line: impl Display) {
    writeln!(std::io::stdout(), "{line}").ok();
}

/// Each line is printed as it is known, since a check may take a while to fail.
#[derive(Default)]
struct Report {
    failures: u64,
}

impl Report {
    fn fine(&mut self, what: &str, found: impl Display) {
        say(format_args!("ok    {what}: {found}"));
    }

    fn warn(&mut self, what: &str, found: impl Display, mend: impl Display) {
        say(format_args!("note  {what}: {found}\n      {mend}"));
    }

    fn fail(&mut self, what: &str, found: impl Display, mend: impl Display) {
        self.failures += 1;
        say(format_args!("FAIL  {what}: {found:#}\n      {mend}"));
    }

    fn conclude(self) -> Result<()> {
        ensure!(self.failures == 0, "{} failed", count(self.failures, "check"));
        say("\nNothing failed.");
        Ok(())
    }
}

pub fn examine(file: Option<PathBuf>, user: Option<String>) -> Result<()> {
    let is_operator =
        || unistd::geteuid().is_root() || Account::current().is_ok_and(|own| own.name == DEFAULT_FRONT_USER);
    let file = file.or_else(|| Some(PathBuf::from(DEFAULT_CONFIG)).filter(|file| file.exists() && is_operator()));
    let mut report = Report::default();
    let Some(file) = file else {
        ensure!(user.is_none(), "--user is for a site. Name its configuration with --config");
        say("Checking what a personal portal needs. For a site, add --config FILE.\n");
        return crate::on_one_thread(async {
            cluster::check(&mut report, &Worker::personal(Scheduler::Auto).await?, cluster::Whose::Personal).await;
            report.conclude()
        });
    };
    match Config::load(&file) {
        Err(error) => {
            report.fail(
                "Configuration",
                error,
                "Mend that, and run the doctor again. docs/configuration.md lists every key.",
            );
            report.conclude()
        }
        Ok(config) => {
            become_front(&config.state_dir)?;
            crate::on_one_thread(async {
                check_site(&mut report, &config, &file, user.as_deref()).await?;
                report.conclude()
            })
        }
    }
}

/// Root can read and reach what the portal cannot, so its view would prove nothing.
fn become_front(state_dir: &Path) -> Result<()> {
    if !unistd::geteuid().is_root() {
        return Ok(());
    }
    let front = match state_dir.metadata().ok().filter(|folder| folder.uid() != 0) {
        Some(folder) => User::from_uid(folder.uid().into())?,
        None => User::from_name(DEFAULT_FRONT_USER)?,
    };
    let front = front
        .context("there is no account for the portal. Run: useradd --system --home-dir /var/lib/portico portico")?;
    unistd::initgroups(&CString::new(front.name.as_str())?, front.gid)?;

    unistd::setgid(front.gid)?;
    unistd::setuid(front.uid)?;
    // The whole command again, since root's home is not the portal's either.
    let mut again = std::process::Command::new(std::env::current_exe()?);
    again.args(std::env::args_os().skip(1)).env("HOME", &front.dir).env_remove("XDG_DATA_HOME");
    Err(std::os::unix::process::CommandExt::exec(&mut again)).context(format!("{} cannot run this program", front.name))
}

async fn check_site(report: &mut Report, config: &Config, file: &Path, user: Option<&str>) -> Result<()> {
    installation::check_files(report, config, file);
    network::check_provider(report, config).await;
    let own = Worker::personal(config.scheduler).await?;
    let launcher = super::launcher_for(config, own.call(portico_api::account::GetMe {}).await?.scheduler)?;
    let of_user = installation::check_launcher(report, &launcher, user).await;
    if of_user.is_some() {
        cluster::check_scheduler(report, &own, cluster::Whose::Front).await;
    }
    let whose = user.filter(|_| of_user.is_some()).map_or(cluster::Whose::Front, cluster::Whose::User);
    cluster::check(report, &of_user.unwrap_or(own), whose).await;
    network::check_origins(report, config).await;
    Ok(())
}

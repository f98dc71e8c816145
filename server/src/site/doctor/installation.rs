//! The files that the configuration names, and the launcher.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use nix::unistd::Group;
use portico_host::{Account, Environment, private};
use portico_launcher::{config_file, protocol::Refusal};

use super::Report;
use crate::{
    site::{accounts, appearance::Appearance, config::Config, read_scrape_token, tls::Certificates},
    worker::{Launcher, Worker},
};

pub fn check_files(report: &mut Report, config: &Config, file: &Path) {
    let own = Account::current().map(|own| own.name).unwrap_or_default();
    match named_files(config) {
        Ok(()) => report.fine("Configuration", format_args!("{}, as the account {own} reads it", file.display())),
        Err(error) => report.fail("Configuration", error, "Mend that, and run the doctor again."),
    }
    let state = config.state_dir.display();
    match private::folder(&config.state_dir) {
        Ok(()) => report.fine("State", &state),
        Err(error) => report.fail(
            "State",
            format_args!("{state}: {error}"),
            format_args!("Run: install -d -o {own} -m 700 {state}"),
        ),
    }
    match config.admin_group.as_deref().map(|name| (name, Group::from_name(name))) {
        Some((name, Ok(Some(_)))) => report.fine("Administrators", format_args!("the group {name}")),
        Some((name, _)) => {
            report.fail("Administrators", format_args!("there is no group {name}"), "Make it, or change admin_group.")
        }
        None => report.warn(
            "Administrators",
            "there are none",
            "Set admin_group to see who is signed in, and the audit trail.",
        ),
    }
}

fn named_files(config: &Config) -> Result<()> {
    Appearance::of(config)?;
    read_scrape_token(config)?;
    config.tls.clone().map(Certificates::load).transpose()?;
    if let Some(map) = &config.accounts.map_file {
        accounts::look_up(&config_file::read(map)?, "").with_context(|| map.display().to_string())?;
    }
    let map_command = config.accounts.map_command.iter().filter_map(|command| command.first()).map(Path::new);
    for program in map_command.chain(config.node_binary.as_deref()) {
        ensure!(Environment::is_program(program), "{} is not a program that can be run", program.display());
    }
    Ok(())
}

/// Gives the user's worker, if one was named and could be started.
pub async fn check_launcher(report: &mut Report, launcher: &Arc<Launcher>, user: Option<&str>) -> Option<Worker> {
    let reply = match user {
        Some(user) => launcher.start(user).await,
        None => launcher.check("root").await,
    };
    match (reply, user) {
        (Ok(admission), _) => {
            report.fine("Launcher", format_args!("it admits {} (uid {}), and a worker runs", admission.user, admission.uid));
            return Some(launcher.worker(&admission));
        }
        (Err(Refusal::SystemAccount), None) => {
            report.warn("Launcher", "it answers, and refuses root", "Add --user NAME to try a real account's login as well.");
        }
        (Err(refusal @ Refusal::NotTheFront), _) => {
            report.fail("Launcher", refusal, "Run the doctor as root, or set front_user in launcher.toml to the portal's account.");
        }
        (Err(refusal @ Refusal::Closed(_)), _) => report.fail("Launcher", refusal, "Remove /etc/nologin or /run/nologin."),
        (Err(Refusal::Failed(why)), _) => report.fail("Launcher", why, "Mend that. The launcher reads its files again by itself."),
        (Err(Refusal::NoAnswer(why)), _) => report.fail(
            "Launcher",
            why,
            "Start it (systemctl start portico-launcher.socket). Its `socket` must be this file's `launcher`. Its log says more.",
        ),
        (Err(refusal), user) => report.fail(
            "Launcher",
            format_args!("it refuses {}: {refusal}", user.unwrap_or("root")),
            "Mend the account, or min_uid and allowed_group in launcher.toml, /etc/shells, or /etc/pam.d/portico.",
        ),
    }
    None
}

//! `portico-launcher`, the only part of Portico that runs as root.
//!
//! The listener checks who is calling, and runs this program again for each request. That process applies the policy,
//! and if it starts a worker it stays as the holder of the worker's PAM session. So a request always meets today's
//! configuration, and workers outlive the listener.

mod config;
mod listener;
mod pam;
mod policy;
mod session;
mod sys;

use std::{env, path::Path, process::ExitCode};

use anyhow::{Result, ensure};

const DEFAULT_CONFIG: &str = "/etc/portico/launcher.toml";
const USAGE: &str = "Usage: portico-launcher [--config FILE]

Starts each user's worker for a site's portal. It runs as root.
The default FILE is /etc/portico/launcher.toml, and with no such file every setting has its default.";

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--help" | "-h"] => return say(USAGE),
        ["--version" | "-V"] => return say(concat!("portico-launcher ", env!("CARGO_PKG_VERSION"))),
        [] => as_root(DEFAULT_CONFIG, listener::listen),
        ["--config", file] => as_root(file, listener::listen),
        ["--config", file, session::ANSWER] => as_root(file, session::answer),
        _ => Err(anyhow::anyhow!(USAGE)),
    };
    if let Err(error) = &outcome {
        log("ERROR", "", format_args!("{error:#}"));
    }
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn say(text: &str) -> ExitCode {
    println!("{text}");
    ExitCode::SUCCESS
}

fn as_root(file: &str, work: fn(&Path) -> Result<()>) -> Result<()> {
    ensure!(nix::unistd::getuid().is_root(), "portico-launcher must be run by root");
    // Children are started as /proc/self/exe, which `ps` would show as "exe".
    std::fs::write("/proc/self/comm", "portico-launcher").ok();
    // What sshd starts a login with. PAM may change it.
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));
    work(&std::path::absolute(file)?)
}

/// One line of JSON, in the front's form. A log that has gone away is no reason to stop.
fn log(level: &str, user: &str, message: impl std::fmt::Display) {
    use std::io::Write;
    let line = serde_json::json!({"level": level, "user": user, "message": message.to_string()});
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).ok();
}

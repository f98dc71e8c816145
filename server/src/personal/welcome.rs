//! What a personal portal tells its user in the terminal, and how it opens their browser.

use std::{env, path::Path, process::Stdio};

use portico_api::account::Me;
use portico_host::{Account, private};

use super::state::Address;
use crate::auth;

pub fn introduce(me: &Me, taken_port: Option<u16>) {
    println!("Portico is running for {} on {}. {}.", me.user, me.host, me.scheduler.where_jobs_go());
    println!("Ctrl-C stops it. Your jobs, apps and terminals go on.");
    if let Some(port) = taken_port {
        println!("Port {port} is taken, so it uses another.");
    }
}

pub fn link(address: &Address, secret: &str) -> String {
    format!("http://localhost:{}{}", address.port, auth::link::path(secret))
}

fn is_ssh_login() -> bool {
    env::var_os("SSH_CONNECTION").is_some()
}

/// The tunnel ends at the private socket, since another account could take the port while Portico is stopped.
pub fn print_link(Address { host, port, socket }: &Address, link: &str) {
    if is_ssh_login() {
        let user = Account::current().map(|account| format!("{}@", account.name)).unwrap_or_default();
        println!("\nOn your own computer, open a tunnel to this machine, by the name that you know it by:\n");
        println!("    ssh -N -L {port}:{} {user}{host}", socket.display());
    }
    println!("\nOpen this link to sign in. It works once.\n\n    {link}\n");
}

pub fn has_desktop() -> bool {
    !is_ssh_login() && ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var_os(name).is_some())
}

/// The link goes in a private file, since every account can read a command line. The printed link remains if this fails.
pub fn open_browser(folder: &Path, link: &str) {
    let file = folder.join("open.html");
    let page = format!("<!doctype html><title>Portico</title><meta http-equiv=refresh content=\"0;url={link}\">");
    if private::write(&file, page.as_bytes()).is_ok() {
        let mut opener = tokio::process::Command::new("xdg-open");
        opener.arg(file).process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        opener.spawn().ok();
    }
}

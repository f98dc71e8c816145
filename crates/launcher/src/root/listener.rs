//! Accepts the front's connections, on systemd's socket or on its own.

use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::{
        fd::OwnedFd,
        unix::{
            fs::{PermissionsExt, chown},
            net::{UnixListener, UnixStream},
        },
    },
    path::Path,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::{
        socket::{getsockopt, sockopt::PeerCredentials},
        stat::{Mode, umask},
    },
    unistd::User,
};
use portico_launcher::protocol::{Refusal, Reply};

use crate::{config::Config, log, session, sys};

const AFTER_FAILURE: Duration = Duration::from_millis(100);

pub fn listen(file: &Path) -> Result<()> {
    let config = Config::load(file)?;
    let front = config.front()?;
    let listener = match listenfd::ListenFd::from_env().take_unix_listener(0)? {
        Some(of_systemd) => of_systemd,
        None => bind(&config.socket, &front).with_context(|| format!("{} cannot be made", config.socket.display()))?,
    };
    session::enter_folder(&config)?;
    sys::leave_no_zombies()?;
    log("INFO", "", format_args!("listening on {} for {}", config.socket.display(), front.name));
    loop {
        if let Err(error) = listener.accept().and_then(|(stream, _)| hand_over(stream, &front, file)) {
            log("ERROR", "", error);
            thread::sleep(AFTER_FAILURE);
        }
    }
}

fn bind(socket: &Path, front: &User) -> Result<UnixListener> {
    let folder = socket.parent().context("it is in no folder")?;
    if fs::create_dir(folder).is_ok() {
        // The front may add its own socket here, and the sticky bit keeps it from touching ours.
        chown(folder, None, Some(front.gid.as_raw()))?;
        fs::set_permissions(folder, Permissions::from_mode(0o1775))?;
    }
    ensure!(UnixStream::connect(socket).is_err(), "another launcher is listening there");
    fs::remove_file(socket).ok();
    // Open to all, since a chown by name could be led astray in that folder. The check of the caller is what counts.
    let usual = umask(Mode::from_bits_truncate(0o111));
    let listener = UnixListener::bind(socket);
    umask(usual);
    Ok(listener?)
}

/// Nothing that another account sends is ever read.
fn hand_over(mut stream: UnixStream, front: &User, file: &Path) -> io::Result<()> {
    let caller = getsockopt(&stream, PeerCredentials)?.uid();
    if caller != front.uid.as_raw() {
        log("WARN", "", format_args!("refused a caller with uid {caller}"));
        stream.write_all(&serde_json::to_vec(&Reply::Err(Refusal::NotTheFront))?).ok();
        return Ok(());
    }
    session::answerer(file).stdin(OwnedFd::from(stream)).spawn().map(drop)
}

//! The steps that the standard library has no safe form of.
#![allow(unsafe_code)]

use std::{
    io,
    os::{fd::BorrowedFd, unix::process::CommandExt},
    process::Command,
};

use nix::{
    errno::Errno,
    sys::{
        signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction, signal},
        socket::{Backlog, listen},
    },
    unistd::{Gid, Uid, getresgid, getresuid, setresgid, setresuid, setuid},
};

/// Unlike ignoring the signal, this does not pass to the programs that we run.
pub fn leave_no_zombies() -> io::Result<()> {
    let action = SigAction::new(SigHandler::SigDfl, SaFlags::SA_NOCLDWAIT, SigSet::empty());
    // SAFETY: no handler is installed, and the one that is replaced is never called.
    unsafe { sigaction(Signal::SIGCHLD, &action) }?;
    Ok(())
}

/// Whatever root's shell or a PAM module has left open must not reach a user.
pub fn close_all_on_exec() -> io::Result<()> {
    let open = std::fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for descriptor in open.filter(|descriptor| *descriptor > libc::STDERR_FILENO) {
        // SAFETY: it only sets a flag, and on a descriptor that has gone it fails harmlessly.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    Ok(())
}

/// Makes `command` run as this user for good, and listen on the socket that is its standard input.
///
/// `Command::uid` would drop the groups that PAM has set. The kernel tells clients who called `listen`, so the user does.
pub fn run_as(command: &mut Command, uid: Uid, gid: Gid) {
    let become_user = move || {
        setresgid(gid, gid, gid)?;
        setresuid(uid, uid, uid)?;
        let (uids, gids) = (getresuid()?, getresgid()?);
        let is_user = [uids.real, uids.effective, uids.saved] == [uid; 3]
            && [gids.real, gids.effective, gids.saved] == [gid; 3]
            && setuid(Uid::from_raw(0)).is_err();
        if !is_user {
            return Err(Errno::EPERM.into());
        }
        // Under `nohup` or `&` some are ignored, and Ctrl-C would do nothing in any user's terminal.
        for ignored in Signal::iterator().filter(|signal| ![Signal::SIGKILL, Signal::SIGSTOP].contains(signal)) {
            // SAFETY: no handler is installed.
            unsafe { signal(ignored, SigHandler::SigDfl) }?;
        }
        // SAFETY: `Command` has opened the standard input by now, and nothing closes it during the call.
        let socket = unsafe { BorrowedFd::borrow_raw(libc::STDIN_FILENO) };
        Ok(listen(&socket, Backlog::MAXCONN)?)
    };
    // SAFETY: between fork and exec the closure makes only system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(become_user) };
}

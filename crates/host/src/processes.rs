//! Ends all that this process started, daemons included. For the small processes that each look after one job or app.

use std::{
    collections::HashMap,
    fs, io,
    os::unix::process::ExitStatusExt,
    process::{Child, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};

const POLL: Duration = Duration::from_millis(20);
/// A process in a hung system call outlasts even SIGKILL.
const KILL_WAIT: Duration = Duration::from_secs(5);

/// From now on an orphaned descendant becomes our child, and so stays within reach.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Reaps every child that has exited, so that no adopted orphan stays a zombie. Gives `main`'s status if it is one.
pub fn reap(main: &Child) -> Option<ExitStatus> {
    let exited = std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok()?);
    exited
        .filter(|(pid, _)| *pid == Pid::from_child(main))
        .last()
        .map(|(_, status)| ExitStatus::from_raw(status.as_raw()))
}

/// Asks every descendant to end, and after `grace` kills those that are left. Blocks.
pub fn end_descendants(grace: Duration) {
    let start = Instant::now();
    signal_descendants(Signal::TERM);
    while has_children() && start.elapsed() < grace + KILL_WAIT {
        if start.elapsed() >= grace {
            signal_descendants(Signal::KILL);
        }
        thread::sleep(POLL);
    }
}

/// Reaps those that have exited.
fn has_children() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

fn signal_descendants(signal: Signal) {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for (pid, parent) in fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| parentage(&entry)) {
        children.entry(parent).or_default().push(pid);
    }
    let mut pending = children.remove(&getpid().as_raw_nonzero().get()).unwrap_or_default();
    while let Some(pid) = pending.pop() {
        pending.extend(children.remove(&pid).unwrap_or_default());
        Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
    }
}

fn parentage(entry: &fs::DirEntry) -> Option<(i32, i32)> {
    let pid = entry.file_name().to_str()?.parse().ok()?;
    let status = fs::read(entry.path().join("stat")).ok()?;
    // The name, in brackets, may hold anything. The state and the parent follow it.
    let after_name = str::from_utf8(status.rsplit(|byte| *byte == b')').next()?).ok()?;
    Some((pid, after_name.split_whitespace().nth(1)?.parse().ok()?))
}

//! The process that looks after one local job. It outlives the worker, and leaves nothing of the job running.

use std::{
    fs, io,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use portico_api::jobs::{Exit, JobState};
use portico_host::processes;

use super::record::{JobFolder, Record};

const POLL: Duration = Duration::from_millis(100);
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(10);

/// Standard input is the job's lock; standard output and error are the job's.
pub fn supervise(folder: &Path) -> io::Result<()> {
    rustix::process::setsid()?;
    processes::adopt_orphans()?;
    let folder = JobFolder(folder.to_owned());
    let mut record = folder.read()?.ok_or(io::ErrorKind::NotFound)?;
    let (state, status) =
        start(&folder, &record).map(|child| watch(&child, &folder, &record)).unwrap_or_else(|error| {
            eprintln!("portico: the script could not be run: {error}");
            ("failed", Some(ExitStatus::from_raw(127 << 8)))
        });
    processes::end_descendants(GRACE);
    record.job.state = JobState::new(state);
    record.job.ended = Some(Timestamp::now());
    record.job.exit = status.and_then(|status| status.code().map(Exit::Code).or(status.signal().map(Exit::Signal)));
    folder.write(&record)
}

/// The `#!` line is read here as the kernel would read it, so that a home mounted `noexec` is no obstacle.
fn start(folder: &JobFolder, record: &Record) -> io::Result<Child> {
    let script = fs::read_to_string(folder.script())?;
    let first_line = script.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("/bin/sh").trim();
    let (interpreter, argument) =
        first_line.split_once([' ', '\t']).map_or((first_line, None), |(a, b)| (a, Some(b.trim())));
    let workdir = record.job.workdir.resolve(Path::new("/"));
    let mut command = Command::new(interpreter);
    command.args(argument).arg(folder.script()).current_dir(&workdir).env("PWD", &workdir).stdin(Stdio::null());
    command.env("PORTICO_JOB_ID", record.job.id.as_str());
    // A group of its own, so that a script's `kill 0` spares the supervisor.
    command.process_group(0);
    if !record.gpus.is_empty() {
        let indexes: Vec<_> = record.gpus.iter().map(u32::to_string).collect();
        // CUDA otherwise numbers the fastest GPU first, unlike nvidia-smi.
        command.env("CUDA_DEVICE_ORDER", "PCI_BUS_ID").env("CUDA_VISIBLE_DEVICES", indexes.join(","));
    }
    command.spawn().map_err(|error| io::Error::new(error.kind(), format!("{interpreter}: {error}")))
}

fn watch(child: &Child, folder: &JobFolder, record: &Record) -> (&'static str, Option<ExitStatus>) {
    let began = Instant::now();
    loop {
        if let Some(status) = processes::reap(child) {
            return (if status.success() { "completed" } else { "failed" }, Some(status));
        }
        if folder.is_asked_to_stop() {
            return ("cancelled", None);
        }
        if record.job.time_limit.is_some_and(|limit| began.elapsed().as_secs() >= limit) {
            return ("timeout", None);
        }
        thread::sleep(POLL);
    }
}

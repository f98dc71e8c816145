//! Why a job failed, from its state, its steps and the end of its log.

use portico_api::jobs::{Exit, Job, Step};
use portico_batch::{
    duration::{Minutes, brief},
    size::Mebibytes,
};

const OUT_OF_MEMORY: [&str; 5] =
    ["oom-kill", "oom_kill", "Exceeded job memory limit", "exceeded memory limit", "Out Of Memory"];

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Memory,
    GpuMemory,
    Time,
    Budget,
    Preempted,
    NodeFailed,
    NotLaunched,
    Module(String),
    Command(String),
    PythonPackage(String),
    DiskFull { is_quota: bool },
}

pub fn cause(job: &Job, steps: &[Step], log: &str) -> Option<Cause> {
    // A job may survive a step that ran out of memory, so only its last words and its last step count.
    let says = |last| {
        log.lines()
            .rev()
            .take(last)
            .any(|line| line.contains("error") && OUT_OF_MEMORY.iter().any(|sign| line.contains(sign)))
    };
    let last_steps = [steps.iter().find(|step| step.id == "batch"), steps.last()];
    let step_ran_out = last_steps.into_iter().flatten().any(|step| step.state.as_str() == "out_of_memory");
    match job.state.as_str() {
        "out_of_memory" => Some(Cause::Memory),
        "timeout" if job.was_stopped_early() => Some(Cause::Budget),
        "timeout" => Some(Cause::Time),
        "preempted" => Some(Cause::Preempted),
        "node_fail" | "boot_fail" => Some(Cause::NodeFailed),
        "failed" if step_ran_out || says(30) => Some(Cause::Memory),
        // Older releases cancel a job that they find over its limit.
        "cancelled" if log.contains("Exceeded job memory limit") && says(8) => Some(Cause::Memory),
        "failed" if job.exit == Some(Exit::NOT_LAUNCHED) => Some(Cause::NotLaunched),
        "failed" => in_log(log, job.exit),
        _ => None,
    }
}

/// What stopped the job comes first, since a missing module is followed by missing commands but a job may survive one.
fn in_log(log: &str, exit: Option<Exit>) -> Option<Cause> {
    let last_words: Vec<_> = log.lines().rev().filter(|line| !line.trim().is_empty()).take(30).collect();
    let lately = |sign: &str| last_words.iter().any(|line| line.contains(sign));
    if lately("Disk quota exceeded") || lately("No space left on device") {
        return Some(Cause::DiskFull { is_quota: lately("Disk quota exceeded") });
    }
    if lately("CUDA out of memory") || lately("CUDA_ERROR_OUT_OF_MEMORY") {
        return Some(Cause::GpuMemory);
    }
    let package = last_words.iter().find_map(|line| quoted(line.split_once("No module named")?.1));
    let last_command =
        last_words.iter().find_map(|line| command_in(line)).filter(|_| matches!(exit, Some(Exit::Code(127 | 2))));
    let module =
        ["following module(s) are unknown:", "cannot be loaded as requested:", "Unable to locate a modulefile for"]
            .into_iter()
            .find_map(|sign| quoted(log.split_once(sign)?.1));
    if log.lines().any(|line| command_in(line).is_some_and(|name| name == "module")) {
        return Some(Cause::Command("module".to_owned()));
    }
    module.map(Cause::Module).or(last_command.map(Cause::Command)).or(package.map(Cause::PythonPackage))
}

/// A script goes on after a command that is not found, and may end as if all were well.
pub fn skipped_command(log: &str) -> Option<String> {
    log.lines().filter(|line| line.contains("/slurm_script:")).find_map(command_in)
}

fn quoted(text: &str) -> Option<String> {
    let (name, _) = text.trim_start().strip_prefix(['"', '\''])?.split_once(['"', '\''])?;
    Some(name.to_owned()).filter(|name| name.len() < 200)
}

/// As bash, dash, zsh, tcsh and srun say it.
fn command_in(line: &str) -> Option<String> {
    let line = line.trim_end();
    let before = |end| line.strip_suffix(end).and_then(|start: &str| start.rsplit(": ").next());
    let of_srun = || line.split_once("execve(): ")?.1.strip_suffix(": No such file or directory");
    let of_zsh = || Some(line.split_once("command not found: ")?.1);
    let name = [": command not found", ": not found", ": Command not found."].into_iter().find_map(before);
    name.or_else(of_srun).or_else(of_zsh).filter(|name| name.len() < 200).map(str::to_owned)
}

impl Cause {
    pub fn describe(&self, job: &Job) -> String {
        let after = job.run_time(None).map(|seconds| format!(" after {}", brief(seconds))).unwrap_or_default();
        let limit = |amount: Option<String>| amount.map(|amount| format!(" of {amount}")).unwrap_or_default();
        match self {
            Self::Memory => {
                let size = limit(job.memory.map(|bytes| Mebibytes(bytes >> 20).to_string()));
                format!("The job was stopped{after} because it reached its memory limit{size}.")
            }
            Self::Time => {
                let length = limit(job.time_limit.map(|seconds| Minutes::of_seconds(seconds).to_string()));
                format!("The job was stopped because it reached its time limit{length}.")
            }
            Self::Budget => {
                let account =
                    job.account.as_ref().map_or("its account".to_owned(), |account| format!("account {account}"));
                format!(
                    "The job was stopped{after}, before its time limit. Slurm does that when the budget of {account} is spent, or a reservation ends."
                )
            }
            Self::GpuMemory => {
                "The job ran out of the GPU's own memory. It needs smaller batches, or a GPU with more.".to_owned()
            }
            Self::Preempted => format!("The job was preempted{after}: it had to give way to one with higher priority."),
            Self::NodeFailed => {
                let nodes = job.nodes.as_ref().map(|nodes| format!(" ({nodes})")).unwrap_or_default();
                format!("The job was lost{after} because a machine that it ran on{nodes} failed or was restarted.")
            }
            Self::NotLaunched => job.explanation().unwrap_or_default(),
            Self::Module(name) => {
                format!("The job failed, and its log says that the module {name} could not be loaded.")
            }
            Self::Command(name) => format!("The job failed because the command {name} was not found."),
            Self::PythonPackage(name) => {
                format!("The job failed because Python has no package {name}. Activate the environment that has it.")
            }
            Self::DiskFull { is_quota } => {
                format!(
                    "The job failed because {}. Free some space, or write elsewhere.",
                    if *is_quota { "your disk quota is used up" } else { "a disk was full" }
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use portico_api::jobs::JobState;

    use super::*;

    fn of_log(code: i32, log: &str) -> Option<Cause> {
        cause(&Job { state: JobState::new("failed"), exit: Some(Exit::Code(code)), ..Job::default() }, &[], log)
    }

    #[test]
    fn each_shell_and_module_system_is_understood() {
        let lines = [
            "/x/slurm_script: line 4: nvcc: command not found",
            "s: 4: nvcc: not found",
            "s:4: command not found: nvcc",
            "nvcc: Command not found.",
            "slurmstepd: error: execve(): nvcc: No such file or directory",
        ];
        assert_eq!(lines.map(|line| of_log(127, line)), [(); 5].map(|()| Some(Cause::Command("nvcc".into()))));
        let logs = [
            "Lmod has detected the following error: The following module(s) are unknown:\n\"cuda/9\"\n",
            "ERROR: Unable to locate a modulefile for 'cuda/9'\n",
        ];
        assert_eq!(
            logs.map(|log| of_log(127, &format!("{log}{}", lines[0]))),
            [(); 2].map(|()| Some(Cause::Module("cuda/9".into())))
        );
    }

    #[test]
    fn a_complaint_that_the_job_survived_is_not_its_cause() {
        assert_eq!(of_log(3, "~/.bashrc: line 9: fortune: command not found\nwrong input\n"), None);
        assert_eq!(skipped_command("~/.bashrc: line 9: fortune: command not found\n"), None);
        assert_eq!(of_log(1, "OSError: [Errno 122] Disk quota exceeded\n"), Some(Cause::DiskFull { is_quota: true }));
        assert_eq!(of_log(1, "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.\n"), Some(Cause::Memory));
    }

    #[test]
    fn a_time_out_before_the_limit_is_a_spent_budget() {
        let at = |second| jiff::Timestamp::from_second(second).ok();
        let job = |ended| Job {
            state: JobState::new("timeout"),
            started: at(0),
            ended: at(ended),
            time_limit: Some(3600),
            ..Job::default()
        };
        assert_eq!([31, 3620].map(|ended| cause(&job(ended), &[], "")), [Some(Cause::Budget), Some(Cause::Time)]);
    }
}

//! Finds and runs Slurm's commands. Every call has a deadline: a throttled or lost client retries for minutes.

use std::{
    io,
    path::{Path, PathBuf},
    process::Output,
    time::Duration,
};

use portico_api::{Code, Problem};
use portico_host::{Account, Environment, command};

const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
const PROBE_TIMEOUT: Duration = Duration::from_secs(15);
/// Any other variable, such as `SQUEUE_STATES`, could filter or reshape what a query prints.
const ALLOWED: [&str; 9] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "KRB5CCNAME",
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_JWT",
];
/// Some commands print these and still exit with 0.
const OUT_OF_REACH: [&str; 5] = ["timed out", "Unable to contact", "slurm_load_", "Connection refused", "Zero Bytes"];
/// A configuration that is on a controller which is down, or that has a part missing, fails in other words.
const UNCONFIGURED: &str = r"DNS SRV lookup failed|(cannot stat|unable to status) file .*/slurm\.conf";
const CONFIGURATION: [&str; 2] = ["SLURM_CONF", "SLURM_CONF_SERVER"];

pub(crate) struct Commands {
    /// `None` if Slurm is not installed.
    folder: Option<PathBuf>,
    environment: Environment,
    release: tokio::sync::OnceCell<Option<u32>>,
}

impl Commands {
    /// Also says whether they find a configuration. Some sites set either up only in a login shell.
    pub async fn locate(account: &Account) -> (Self, bool) {
        let inherited = Self::within(&Environment::inherited()).await;
        if inherited.find_a_configuration().await {
            return (inherited, true);
        }
        let mut of_login = Self::within(&*account.login_environment().await).await;
        of_login.folder = of_login.folder.or(inherited.folder);
        let is_configured = of_login.find_a_configuration().await;
        (of_login, is_configured)
    }

    /// Where the commands are told to look for it. It is empty where they look in the usual place.
    pub fn configuration(&self) -> String {
        CONFIGURATION
            .iter()
            .filter_map(|name| self.environment.get(name))
            .map(|value| value.to_string_lossy())
            .collect()
    }

    async fn within(source: &Environment) -> Self {
        let mut environment = source.only(|name| ALLOWED.contains(&name));
        environment.set("LC_ALL", "C").set("TZ", "UTC").set("SLURM_TIME_FORMAT", "%s").set("SLURM_BITSTR_LEN", "0");
        let folder = source.find("sbatch").await.and_then(|path| path.parent().map(Path::to_owned));
        Self { folder, environment, release: Default::default() }
    }

    /// Of the commands themselves, as in 2205. It needs no controller.
    pub async fn release(&self) -> Option<u32> {
        let ask =
            async || self.text("squeue", &["-V"]).await.map(|said| said.lines().rev().find_map(super::text::release));
        *self.release.get_or_try_init(ask).await.ok()?
    }

    /// Only Slurm's own word that it has no configuration counts as "no". The probe needs no controller.
    async fn find_a_configuration(&self) -> bool {
        if self.folder.is_none() {
            return false;
        }
        if !self.configuration().is_empty() {
            return true;
        }
        // Without its file, a client retries for a minute and only then gives up. The first complaint is enough.
        let mut probe = self.environment.command("/bin/sh");
        probe.args(["-c", r#""$0" show hostnames probe 2>&1 | { grep -E -m 1 "$1"; kill 0; }"#]);
        probe.arg(self.path("scontrol")).arg(UNCONFIGURED);
        !command::run(probe, b"", PROBE_TIMEOUT).await.is_ok_and(|output| !output.stdout.is_empty())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.as_ref().map_or_else(|| name.into(), |folder| folder.join(name))
    }

    /// A command that has the user's own environment, and whatever of ours it needs to find the cluster.
    pub fn as_user(&self, name: &str, user: &Environment) -> tokio::process::Command {
        let mut command = user.command(self.path(name));
        let needed = self.environment.only(|name| ALLOWED.contains(&name) && user.get(name).is_none());
        command.envs(needed.iter());
        if let (Some(folder), Some(path)) = (&self.folder, user.get("PATH"))
            && !std::env::split_paths(path).any(|entry| entry == *folder)
            && let Ok(path) = std::env::join_paths(std::env::split_paths(path).chain([folder.clone()]))
        {
            command.env("PATH", path);
        }
        command
    }

    pub async fn output(&self, name: &str, arguments: &[&str]) -> Result<Output, Problem> {
        let mut query = self.environment.command(self.path(name));
        query.args(arguments);
        command::run(query, b"", QUERY_TIMEOUT).await.map_err(|error| not_run(name, &error))
    }

    pub async fn bytes(&self, name: &str, arguments: &[&str]) -> Result<Vec<u8>, Problem> {
        let output = self.output(name, arguments).await?;
        match failure(name, &output) {
            Some(problem) => Err(problem),
            None => Ok(output.stdout),
        }
    }

    pub async fn text(&self, name: &str, arguments: &[&str]) -> Result<String, Problem> {
        Ok(String::from_utf8_lossy(&self.bytes(name, arguments).await?).into_owned())
    }
}

pub(super) fn not_run(name: &str, error: &io::Error) -> Problem {
    let detail = match error.kind() {
        io::ErrorKind::NotFound => format!("Slurm's {name} command is not on your PATH."),
        _ => format!("Slurm is not answering ({name}: {error})."),
    };
    Problem::new(Code::SchedulerUnavailable, detail)
}

/// What a command wrote to stderr, without its own name before each line.
pub(super) fn complaints(name: &str, output: &Output) -> Vec<String> {
    let text = String::from_utf8_lossy(&output.stderr);
    let lines = text
        .lines()
        .map(|line| line.trim_start_matches(name).trim_start_matches(": ").trim_start_matches("error: ").trim());
    lines.filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

/// An error if the command did not reach Slurm, whatever else it says.
pub(super) fn require_answer(name: &str, output: &Output) -> Result<(), Problem> {
    let line = complaints(name, output).into_iter().find(|line| OUT_OF_REACH.iter().any(|sign| line.contains(sign)));
    line.map_or(Ok(()), |line| {
        Err(Problem::new(Code::SchedulerUnavailable, format!("Slurm is not answering ({name}: {line}).")))
    })
}

fn failure(name: &str, output: &Output) -> Option<Problem> {
    let complaints = complaints(name, output);
    let saying = |signs: &[&str]| complaints.iter().find(|line| signs.iter().any(|sign| line.contains(sign)));
    let (code, detail) = if saying(&["Invalid job id"]).is_some() {
        (Code::NotFound, "Slurm knows no such job.".to_owned())
    } else if saying(&["permission denied"]).is_some() && name == "scancel" {
        (Code::Forbidden, "Slurm lets only its owner cancel that job.".to_owned())
    } else if let Err(problem) = require_answer(name, output) {
        return Some(problem);
    } else if !output.status.success() {
        let why = complaints.last().cloned().unwrap_or_else(|| output.status.to_string());
        (Code::SchedulerUnavailable, format!("Slurm's {name} failed: {}.", why.trim_end_matches('.')))
    } else {
        return None;
    };
    Some(Problem::new(code, detail))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exited_well(stderr: &str) -> Output {
        Output { status: Default::default(), stdout: Vec::new(), stderr: stderr.into() }
    }

    #[test]
    fn a_time_out_is_a_failure_even_with_exit_code_zero() {
        let output = exited_well("squeue: error: slurm_receive_msg: Socket timed out on send/recv operation\n");
        assert_eq!(failure("squeue", &output).unwrap().code, Code::SchedulerUnavailable);
    }

    #[test]
    fn a_standing_complaint_about_the_configuration_is_not() {
        assert_eq!(failure("squeue", &exited_well("squeue: error: Ignoring obsolete FastSchedule=1 option.\n")), None);
    }
}

//! Cancels, holds, releases, requeues and changes jobs.

use portico_api::{
    Code, Problem,
    jobs::{Action, JobId},
};
use portico_batch::Options;

use super::commands::{Commands, complaints, require_answer};

/// So that one call stays within its deadline.
const AT_ONCE: usize = 500;
const MOST_COMPLAINTS: usize = 3;
const SETTINGS: [(&str, &str); 4] =
    [("account", "Account"), ("partition", "Partition"), ("qos", "QOS"), ("time", "TimeLimit")];

/// Slurm's commands do not take the throttle of a range.
fn target(id: &JobId) -> String {
    id.as_str().split_once('%').map_or(id.to_string(), |(range, _)| format!("{range}]"))
}

pub async fn act(commands: &Commands, action: Action, ids: &[JobId]) -> Result<(), Problem> {
    for ids in ids.chunks(AT_ONCE) {
        let targets: Vec<_> = ids.iter().map(target).collect();
        match action {
            Action::Cancel => {
                match commands.text("scancel", &targets.iter().map(String::as_str).collect::<Vec<_>>()).await {
                    Err(problem) if problem.code != Code::NotFound => return Err(problem),
                    _ => {}
                }
            }
            // An operator's plain hold could be released only by an operator.
            Action::Hold => scontrol(commands, "hold", &["uhold", &targets.join(",")]).await?,
            other => scontrol(commands, other.verb(), &[other.verb(), &targets.join(",")]).await?,
        }
    }
    Ok(())
}

pub async fn change(commands: &Commands, ids: &[JobId], options: &Options) -> Result<(), Problem> {
    let settings = SETTINGS.iter().filter_map(|(option, key)| Some(format!("{key}={}", options.get(option)?)));
    let settings: Vec<_> = settings.collect();
    for ids in ids.chunks(AT_ONCE) {
        let jobs = format!("JobId={}", ids.iter().map(target).collect::<Vec<_>>().join(","));
        let arguments: Vec<_> = ["update", &jobs].into_iter().chain(settings.iter().map(String::as_str)).collect();
        scontrol(commands, "change", &arguments).await?;
    }
    Ok(())
}

/// scontrol can complain about one job of several, and still exit with 0.
async fn scontrol(commands: &Commands, verb: &str, arguments: &[&str]) -> Result<(), Problem> {
    let output = commands.output("scontrol", arguments).await?;
    let mut said = complaints("scontrol", &output);
    require_answer("scontrol", &output)?;
    let is_about_a_job = |line: &String| line.contains(" for job ") || line.starts_with(|c: char| c.is_ascii_digit());
    if said.iter().any(is_about_a_job) {
        said.retain(is_about_a_job);
    } else if output.status.success() {
        return Ok(());
    }
    said.truncate(MOST_COMPLAINTS);
    let is_denied = said.iter().any(|line| line.contains("denied"));
    let hint =
        if is_denied && verb == "change" { " Some releases of Slurm let you only shorten a job's time." } else { "" };
    let detail = format!("Slurm would not {verb} it: {}.{hint}", said.join(". "));
    Err(Problem::new(if is_denied { Code::Forbidden } else { Code::Conflict }, detail))
}

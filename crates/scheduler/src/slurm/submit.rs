//! Submission with sbatch.

use std::{io, path::Path, process::Output, time::Duration};

use portico_api::{
    Code, Problem,
    jobs::{Job, Submitted},
};
use portico_batch::{Field, Finding, Options, script};
use portico_host::{Environment, blocking, command};

use super::{
    commands::{self, Commands},
    notes::{self, Note},
};
use crate::{Submission, TAG};

const SUBMIT_TIMEOUT: Duration = Duration::from_secs(45);

const ANSWER_LOST: [&str; 6] =
    ["timed out", "Zero Bytes", "Unable to contact", "receive failure", "shutdown failure", "Connection reset"];

/// Variables that sbatch lets override a script. Here the script wins, since it is what the user sees and was checked.
const VARIABLES: [(&str, &str); 13] = [
    ("SBATCH_ACCOUNT", "account"),
    ("SBATCH_ARRAY_INX", "array"),
    ("SBATCH_CONSTRAINT", "constraint"),
    ("SBATCH_ERROR", "error"),
    ("SBATCH_GPUS", "gpus"),
    ("SBATCH_GRES", "gres"),
    ("SBATCH_JOB_NAME", "job-name"),
    ("SBATCH_MEM_PER_NODE", "mem"),
    ("SBATCH_OUTPUT", "output"),
    ("SBATCH_PARTITION", "partition"),
    ("SBATCH_QOS", "qos"),
    ("SBATCH_RESERVATION", "reservation"),
    ("SBATCH_TIMELIMIT", "time"),
];

pub fn defaults(login: &Environment) -> Options {
    let set = VARIABLES.iter().filter_map(|(variable, option)| Some((option, login.get(variable)?.to_str()?)));
    Options::default().with(set)
}

pub async fn submit(
    commands: &Commands,
    login: &Environment,
    folder: &Path,
    job: Submission,
    options: Options,
) -> Result<Submitted, Problem> {
    let is_set =
        |name: &str| VARIABLES.iter().any(|(variable, option)| *variable == name && options.get(option).is_some());
    // The job must go to the cluster that it was checked against.
    let environment = login
        .only(|name| !["SLURM_CLUSTERS", "SBATCH_CLUSTERS"].contains(&name))
        .only(|name| !name.starts_with("SBATCH_") || job.takes_user_defaults && name != "SBATCH_WAIT" && !is_set(name));
    // These two only change how sbatch itself behaves: it would block, or print no id.
    let mut text = ["wait", "quiet"].iter().fold(job.script.clone(), |text, option| script::set(&text, option, None));

    let mut sbatch = commands.as_user("sbatch", &environment);
    // Some sites read instructions in a comment, so the user's own is left exactly as it is.
    match options.get("comment") {
        None => drop(sbatch.arg(format!("--comment={}", job.tag))),
        Some(comment) if comment == job.tag => {}
        Some(_) => text = script::remark(&text, "comment", &job.tag),
    }
    sbatch.arg("--parsable").current_dir(&job.workdir).env("PWD", &job.workdir);
    let submitted = outcome(command::run(sbatch, text.as_bytes(), SUBMIT_TIMEOUT).await)?;

    let in_effect = defaults(&environment).with(options.iter());
    let [output, error] = ["output", "error"].map(|name| in_effect.get(name).map(str::to_owned));
    let (folder, id) = (folder.to_owned(), submitted.id.clone());
    let note = move || {
        // Slurm records the folder with its links resolved.
        let workdir = job.workdir.join(options.get("chdir").unwrap_or_default());
        let workdir = workdir.canonicalize().unwrap_or(workdir).as_path().into();
        notes::write(&folder, &id, &Note { version: 1, workdir, output, error, script: Some(job.script) });
        Ok(())
    };
    blocking(note).await.ok();
    Ok(submitted)
}

fn outcome(result: io::Result<Output>) -> Result<Submitted, Problem> {
    let unknown =
        || Problem::new(Code::OutcomeUnknown, "Slurm did not answer in time, so the job may or may not be queued.");
    let output = result.map_err(|error| {
        if error.kind() == io::ErrorKind::TimedOut { unknown() } else { commands::not_run("sbatch", &error) }
    })?;
    let mut notes = commands::complaints("sbatch", &output);
    if output.status.success() {
        // A site's wrapper may print around the id, which is `ID` or `ID;CLUSTER` on a line of its own.
        let stdout = String::from_utf8_lossy(&output.stdout);
        let id_in =
            |line: &str| line.trim().trim_start_matches("Submitted batch job ").split(';').next()?.parse::<u32>().ok();
        notes.extend(stdout.lines().filter(|line| !line.trim().is_empty() && id_in(line).is_none()).map(str::to_owned));
        return Ok(Submitted { id: stdout.lines().rev().find_map(id_in).ok_or_else(unknown)?.into(), notes });
    }
    let said = notes.join(". ").replace("Batch job submission failed: ", "");
    // Only a failure to connect shows that nothing was sent. A wrapper that was killed says nothing.
    if said.contains("connect failure") || said.contains("Connection refused") {
        return Err(Problem::new(Code::SchedulerUnavailable, format!("Slurm is not answering (sbatch: {said}).")));
    }
    if ANSWER_LOST.iter().any(|sign| said.contains(sign)) || output.status.code().is_none() {
        return Err(unknown());
    }
    Err(Problem::refused(vec![Finding::new(
        Field::Script,
        format!("Slurm refused the job: {}.", said.trim_end_matches('.')),
    )]))
}

pub enum Search<'a> {
    Found(&'a Job),
    /// With the jobs of the same name whose tag cannot be seen.
    Missing(Vec<&'a Job>),
}

pub async fn find<'a>(commands: &Commands, submission: &Submission, jobs: &'a [Job]) -> Result<Search<'a>, Problem> {
    let (tag, options) = (submission.tag.as_str(), script::options(&submission.script).unwrap_or_default());
    if let Some(job) = jobs.iter().find(|job| job.comment.as_deref() == Some(tag)) {
        return Ok(Search::Found(job));
    }
    let mut alike: Vec<_> =
        jobs.iter().filter(|job| job.comment.is_none() || job.comment.as_deref() == options.get("comment")).collect();
    alike.retain(|job| job.name == options.get("job-name").unwrap_or("sbatch"));
    alike.sort_by_key(|job| job.id.base());
    alike.dedup_by_key(|job| job.id.base());
    let mut doubtful = Vec::new();
    for job in alike {
        match if job.comment.is_some() { notes::stored_script(commands, job).await? } else { None } {
            Some(script) if script.contains(tag) => return Ok(Search::Found(job)),
            Some(_) => {}
            None => doubtful.push(job),
        }
    }
    Ok(Search::Missing(doubtful))
}

pub fn without_tag(script: &str) -> String {
    match script.split_once(&format!(" # {TAG}")) {
        Some((before, after)) => before.to_owned() + after.trim_start_matches(|c: char| c.is_ascii_hexdigit()),
        None => script.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

    use super::*;

    fn sbatch(code: i32, stdout: &str, stderr: &str) -> Result<Submitted, Problem> {
        outcome(Ok(Output { status: ExitStatus::from_raw(code << 8), stdout: stdout.into(), stderr: stderr.into() }))
    }

    #[test]
    fn the_id_is_found_among_a_sites_messages() {
        let submitted = sbatch(0, "Welcome\n42;lab\n", "sbatch: Your budget is low\n").unwrap();
        assert_eq!(
            (submitted.id.as_str(), submitted.notes),
            ("42", vec!["Your budget is low".into(), "Welcome".into()])
        );
    }

    #[test]
    fn only_a_failure_to_connect_is_certain_to_have_queued_nothing() {
        let code =
            |why| sbatch(1, "", &format!("sbatch: error: Batch job submission failed: {why}\n")).unwrap_err().code;
        let lost = ["Socket timed out on send/recv operation", "Unable to contact slurm controller (receive failure)"];
        assert_eq!(lost.map(code), [Code::OutcomeUnknown; 2]);
        assert_eq!(code("Unable to contact slurm controller (connect failure)"), Code::SchedulerUnavailable);
    }

    #[test]
    fn a_refusal_keeps_slurms_words() {
        let stderr =
            "sbatch: error: QOSMaxCpuPerJobLimit\nsbatch: error: Batch job submission failed: Job violates policy\n";
        assert_eq!(
            sbatch(1, "", stderr).unwrap_err().detail,
            "Slurm refused the job: QOSMaxCpuPerJobLimit. Job violates policy."
        );
    }
}

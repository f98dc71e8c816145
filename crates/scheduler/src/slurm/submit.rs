//! Submission with sbatch, and a note of where each job's output goes, which accounting keeps only from 24.05.

use std::{
    io,
    path::{Path, PathBuf},
    process::Output,
    time::Duration,
};

use portico_api::{
    Code, Problem, UserPath,
    jobs::{Job, JobId, Submitted},
};
use portico_batch::{Field, Finding, Options, script};
use portico_host::{Environment, blocking, command, private};
use serde::{Deserialize, Serialize};

use super::commands::{self, Commands};
use crate::{Outputs, Submission};

const SUBMIT_TIMEOUT: Duration = Duration::from_secs(45);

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

#[derive(Serialize, Deserialize)]
struct Note {
    version: u32,
    /// Job ids are reused in time, so a note counts only for a job in the same folder.
    workdir: UserPath,
    /// The `--output` and `--error` patterns, if the job has them.
    output: Option<String>,
    error: Option<String>,
}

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
    if options.get("test-only").is_some() {
        return Err(Problem::refused(vec![Finding::new(
            Field::Script,
            "With --test-only no job is queued. Remove it.",
        )]));
    }
    let is_set =
        |name: &str| VARIABLES.iter().any(|(variable, option)| *variable == name && options.get(option).is_some());
    // The job must go to the cluster that it was checked against.
    let environment = login
        .only(|name| !["SLURM_CLUSTERS", "SBATCH_CLUSTERS"].contains(&name))
        .only(|name| !name.starts_with("SBATCH_") || job.takes_user_defaults && name != "SBATCH_WAIT" && !is_set(name));
    // These two only change how sbatch itself behaves: it would block, or print no id.
    let text = ["wait", "quiet"].iter().fold(job.script, |text, option| script::set(&text, option, None));

    let mut sbatch = commands.as_user("sbatch", &environment);
    sbatch.arg("--parsable").current_dir(&job.workdir).env("PWD", &job.workdir);
    let submitted = outcome(command::run(sbatch, text.as_bytes(), SUBMIT_TIMEOUT).await)?;

    let in_effect = defaults(&environment).with(options.iter());
    let [output, error] = ["output", "error"].map(|name| in_effect.get(name).map(str::to_owned));
    let (folder, id) = (folder.to_owned(), submitted.id.clone());
    let note = move || {
        // Slurm records the folder with its links resolved.
        let workdir = job.workdir.join(options.get("chdir").unwrap_or_default());
        let workdir = workdir.canonicalize().unwrap_or(workdir).as_path().into();
        write_note(&folder, &id, &Note { version: 1, workdir, output, error });
        Ok(())
    };
    blocking(note).await.ok();
    Ok(submitted)
}

fn outcome(result: io::Result<Output>) -> Result<Submitted, Problem> {
    let unknown = || {
        let detail = "Slurm did not answer in time, so the job may or may not be queued. Look at your jobs before you try again.";
        Problem::new(Code::OutcomeUnknown, detail)
    };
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
    if said.contains("timed out") || said.contains("Zero Bytes") {
        return Err(unknown());
    }
    if said.contains("Unable to contact") {
        return Err(Problem::new(Code::SchedulerUnavailable, format!("Slurm is not answering (sbatch: {said}).")));
    }
    Err(Problem::refused(vec![Finding::new(
        Field::Script,
        format!("Slurm refused the job: {}.", said.trim_end_matches('.')),
    )]))
}

fn note_path(folder: &Path, id: &JobId) -> PathBuf {
    folder.join(format!("jobs/{}.json", id.base()))
}

/// A full home must not fail a submission that went through.
fn write_note(folder: &Path, id: &JobId, note: &Note) {
    let written =
        private::folder(&folder.join("jobs")).and_then(|()| private::write_json(&note_path(folder, id), note));
    written.unwrap_or_else(|error| tracing::warn!("no note was kept of job {id}: {error}"));
}

pub async fn outputs(commands: &Commands, folder: &Path, job: &Job) -> Result<Outputs, Problem> {
    let path = note_path(folder, &job.id);
    let note = blocking(move || Ok(private::read_json::<Note>(&path).ok().flatten())).await?;
    let note = match note.filter(|note| note.workdir == job.workdir) {
        Some(note) => note,
        None => ask_queue(commands, folder, job).await?,
    };
    let default = if job.id.task().is_some() { "slurm-%A_%a.out" } else { "slurm-%j.out" };
    Ok(Outputs::named(note.output.as_deref().unwrap_or(default), note.error.as_deref(), job))
}

/// For a job that was submitted some other way. Once it has left the queue, the default name is all there is to go on.
async fn ask_queue(commands: &Commands, folder: &Path, job: &Job) -> Result<Note, Problem> {
    let pattern = async |field| {
        let answer =
            match commands.text("squeue", &["-h", "-t", "all", "-j", &job.raw_id.to_string(), "-O", field]).await {
                Err(problem) if problem.code == Code::NotFound => String::new(),
                answer => answer?,
            };
        // squeue makes up a default that is wrong for arrays.
        let default = format!("/slurm-{}.out", job.raw_id);
        let pattern = answer.lines().next().and_then(super::text::present);
        Ok::<_, Problem>(pattern.filter(|path| !path.ends_with(&default)).map(str::to_owned))
    };
    let (output, error) = tokio::try_join!(pattern("StdOut:0"), pattern("StdErr:0"))?;
    let (folder, id) = (folder.to_owned(), job.id.clone());
    let note = Note { version: 1, workdir: job.workdir.clone(), output, error };
    blocking(move || {
        write_note(&folder, &id, &note);
        Ok(note)
    })
    .await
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
    fn a_time_out_is_not_a_refusal() {
        let stderr = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation\n";
        assert_eq!(sbatch(1, "", stderr).unwrap_err().code, Code::OutcomeUnknown);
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

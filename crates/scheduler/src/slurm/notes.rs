//! A note of each job's script and of where its output goes, which accounting keeps only at some sites.

use std::{
    path::{Path, PathBuf},
    sync::Once,
    time::Duration,
};

use portico_api::{
    Code, Problem, UserPath,
    jobs::{Job, JobId},
};
use portico_batch::script;
use portico_host::{blocking, private};
use serde::{Deserialize, Serialize};

use super::{Commands, commands, history, submit::without_tag};
use crate::{Origin, Outputs};

/// The release from which accounting has each job's output files.
const RECORDS_OUTPUTS: u32 = 2405;
const KEPT_FOR: Duration = Duration::from_secs(400 * 86_400);

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub version: u32,
    /// Job ids are reused in time, so a note counts only for a job in the same folder.
    pub workdir: UserPath,
    /// The `--output` and `--error` patterns, if the job has them.
    pub output: Option<String>,
    pub error: Option<String>,
    /// Only of a job that came through Portico.
    #[serde(default)]
    pub script: Option<String>,
}

fn path(folder: &Path, id: &JobId) -> PathBuf {
    folder.join(format!("jobs/{}.json", id.base()))
}

/// A full home must not fail a submission that went through. Blocks.
pub fn write(folder: &Path, id: &JobId, note: &Note) {
    static TIDIED: Once = Once::new();
    TIDIED.call_once(|| private::remove_older(&folder.join("jobs"), KEPT_FOR));
    let written = private::folder(&folder.join("jobs")).and_then(|()| private::write_json(&path(folder, id), note));
    written.unwrap_or_else(|error| tracing::warn!("no note was kept of job {id}: {error}"));
}

async fn read(folder: &Path, job: &Job) -> Result<Option<Note>, Problem> {
    let path = path(folder, &job.id);
    let note = blocking(move || Ok(private::read_json::<Note>(&path).ok().flatten())).await?;
    Ok(note.filter(|note| note.workdir == job.workdir))
}

pub async fn has_script(folder: &Path, job: &Job) -> Result<bool, Problem> {
    Ok(read(folder, job).await?.is_some_and(|note| note.script.is_some()))
}

pub async fn origin(commands: &Commands, folder: &Path, job: &Job) -> Result<Origin, Problem> {
    if let Some(script) = read(folder, job).await?.and_then(|note| note.script) {
        return Ok(Origin { script: Some(script), ..Origin::default() });
    }
    let (script, command_line) =
        tokio::join!(stored_script(commands, job), history::field(commands, "SubmitLine", job));
    Ok(Origin { script: script?.map(|script| without_tag(&script)), is_foreign: true, command_line })
}

/// From the controller while it has the job, and then from accounting, if the site keeps scripts there.
pub async fn stored_script(commands: &Commands, job: &Job) -> Result<Option<String>, Problem> {
    let id = job.raw_id.to_string();
    let from = |text: String| text.find("#!").map(|start| text[start..].to_owned());
    let output = commands.output("scontrol", &["write", "batch_script", &id, "-"]).await?;
    if output.stdout.starts_with(b"#!") {
        return Ok(Some(String::from_utf8_lossy(&output.stdout).into_owned()));
    }
    commands::require_answer("scontrol", &output)?;
    let printed = commands.text("sacct", &["-B", "-j", &job.id.base().to_string()]).await.ok().and_then(from);
    // sacct adds a blank line, and for an array prints the script again under a heading for each task.
    Ok(printed.map(|text| text.split("\nBatch Script for ").next().unwrap_or_default().trim_end().to_owned() + "\n"))
}

pub async fn outputs(commands: &Commands, folder: &Path, job: &Job) -> Result<Outputs, Problem> {
    let note = match read(folder, job).await? {
        Some(note) => note,
        None => ask(commands, folder, job).await?,
    };
    let default = if job.id.task().is_some() { "slurm-%A_%a.out" } else { "slurm-%j.out" };
    Ok(Outputs::named(note.output.as_deref().unwrap_or(default), note.error.as_deref(), job))
}

/// For a job that was submitted some other way.
async fn ask(commands: &Commands, folder: &Path, job: &Job) -> Result<Note, Problem> {
    let in_queue = async |field| match commands
        .text("squeue", &["-h", "-t", "all", "-j", &job.raw_id.to_string(), "-O", field])
        .await
    {
        Err(problem) if problem.code == Code::NotFound => Ok(None),
        answer => Ok(answer?.lines().next().map(str::to_owned)),
    };
    let of_queue = tokio::try_join!(in_queue("StdOut:0"), in_queue("StdErr:0"))?;
    let is_certain = of_queue.0.is_some();
    let (output, error) = match of_queue {
        (None, _) if commands.release().await >= Some(RECORDS_OUTPUTS) => {
            tokio::join!(history::field(commands, "StdOut", job), history::field(commands, "StdErr", job))
        }
        (None, _) => {
            let origin = origin(commands, folder, job).await?;
            let options = script::options(&origin.whole_script(job).unwrap_or_default()).unwrap_or_default();
            (options.get("output").map(str::to_owned), options.get("error").map(str::to_owned))
        }
        found => found,
    };
    // squeue makes up a default that is wrong for arrays.
    let default = format!("/slurm-{}.out", job.raw_id);
    let [output, error] = [output, error]
        .map(|path| path.filter(|path| super::text::present(path).is_some() && !path.ends_with(&default)));
    let (folder, id) = (folder.to_owned(), job.id.clone());
    let note = Note { version: 1, workdir: job.workdir.clone(), output, error, script: None };
    blocking(move || {
        is_certain.then(|| write(&folder, &id, &note));
        Ok(note)
    })
    .await
}

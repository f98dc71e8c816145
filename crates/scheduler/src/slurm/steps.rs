//! What a job's steps have used: from sacct once they are over, and from sstat while they run.

use portico_api::{
    Problem,
    jobs::{Exit, Job, JobState, Step, Steps},
};

use super::{
    Commands, history,
    text::{self, Cell},
};

const FIELDS: &str = "JobIDRaw,JobName,State,NodeList,NTasks,ElapsedRaw,TotalCPU,MaxRSS,TRESUsageInTot,ExitCode";
/// A job can run a million steps.
const MOST_STEPS: usize = 2000;

pub async fn recorded(commands: &Commands, job: &Job) -> Result<Steps, Problem> {
    let (output, separator) = history::sacct(commands, FIELDS, &["-D", "-j", &job.raw_id.to_string()]).await?;
    Ok(parse_recorded(&output, &separator, job))
}

/// Each run has a row of its own, and then its steps. The id may also be that of a whole array, or of an older job.
pub(super) fn parse_recorded(output: &[u8], separator: &str, job: &Job) -> Steps {
    let (mut steps, mut runs) = (Vec::new(), Vec::new());
    for row @ [id, name, state, ..] in text::rows::<10>(output, separator) {
        let (owner, step) = id.last_line().split_once('.').unwrap_or((id.last_line(), ""));
        match step {
            _ if owner.parse() != Ok(job.raw_id) => {}
            "" => {
                runs.extend((name.free_text() == job.name).then(|| JobState::new(state.word())));
                steps.clear();
            }
            _ => steps.push(parse_step(step, row)),
        }
    }
    // The last is the job as it stands, unless accounting has yet to hear that it waits again.
    runs.pop_if(|last| !(job.state.is_waiting() && ["preempted", "requeued", "node_fail"].contains(&last.as_str())));
    Steps { steps: if job.started.is_some() { folded(steps) } else { Vec::new() }, earlier_runs: runs }
}

fn parse_step(id: &str, [_, name, state, nodes, tasks, elapsed, cpu, largest, totals, exit]: [Cell; 10]) -> Step {
    let state = JobState::new(state.word());
    let exit = exit.word().split_once(':').filter(|_| state.is_final());
    // TotalCPU lacks the processes that were killed, which the samples have seen.
    let sampled = measured(totals.word(), "cpu").and_then(text::seconds).filter(|_| id != "extern");
    Step {
        id: id.to_owned(),
        name: name.free_text(),
        nodes: nodes.optional(),
        tasks: tasks.word().parse().ok(),
        run_time: elapsed.word().parse().ok(),
        cpu_time: cpu.clock().into_iter().chain(sampled).reduce(f64::max).filter(|_| state.is_final()),
        memory: memory(totals.word(), largest.word()),
        exit: exit.and_then(|(code, signal)| Some(Exit::of(code.parse().ok()?, signal.parse().ok()?))),
        state,
    }
}

/// Those beyond the limit become one, so that the job's totals stay right.
fn folded(mut steps: Vec<Step>) -> Vec<Step> {
    let rest = steps.split_off(steps.len().min(MOST_STEPS));
    let sum = rest.last().map(|last| Step {
        id: "…".to_owned(),
        name: format!("{} more", rest.len()),
        state: last.state.clone(),
        cpu_time: Some(rest.iter().filter_map(|step| step.cpu_time).sum()),
        memory: rest.iter().filter_map(|step| step.memory).max(),
        ..Step::default()
    });
    steps.into_iter().chain(sum).collect()
}

fn measured<'a>(totals: &'a str, name: &str) -> Option<&'a str> {
    totals.split(',').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
}

/// A step that ended before its first sample has none, which Slurm shows as zero.
fn memory(totals: &str, of_largest_task: &str) -> Option<u64> {
    measured(totals, "mem").and_then(text::bytes).or_else(|| text::bytes(of_largest_task)).filter(|bytes| *bytes > 0)
}

pub async fn live(commands: &Commands, job: &Job) -> Result<Vec<Step>, Problem> {
    let arguments = ["-a", "-nP", "--noconvert", "-j", &job.raw_id.to_string(), "-o", "JobID,MaxRSS,TRESUsageInTot"];
    Ok(parse_live(&commands.text("sstat", &arguments).await?))
}

pub(super) fn parse_live(output: &str) -> Vec<Step> {
    let step = |[id, largest, totals]: [&str; 3]| {
        Some(Step {
            id: id.split_once('.')?.1.to_owned(),
            state: JobState::new("running"),
            cpu_time: measured(totals, "cpu").and_then(text::seconds),
            memory: memory(totals, largest),
            ..Step::default()
        })
    };
    // The extern step often reports a CPU time of centuries.
    text::table(output).filter_map(step).filter(|step| step.id != "extern").collect()
}

//! Jobs that have left the queue, from sacct.

use jiff::Timestamp;
use portico_api::{
    Problem,
    jobs::{Job, JobState},
};
use portico_batch::Tres;

use super::{
    Commands, queue,
    text::{self, Cell},
};

/// One unknown field fails the whole call, so these are only those that every release has.
const FIELDS: &str = "JobID,JobIDRaw,JobName,User,State,Account,Partition,QOS,NodeList,\
    Submit,Start,End,TimelimitRaw,ExitCode,AllocTRES,ReqTRES,WorkDir,Comment";

pub async fn between(commands: &Commands, user: &str, from: Timestamp, to: Timestamp) -> Result<Vec<Job>, Problem> {
    let [from, to] = [from, to].map(|at| at.max(Timestamp::UNIX_EPOCH).strftime("%Y-%m-%dT%H:%M:%S").to_string());
    query(commands, &["-u", user, "-S", &from, "-E", &to]).await
}

pub async fn job(commands: &Commands, id: &str) -> Result<Vec<Job>, Problem> {
    query(commands, &["-j", id]).await
}

/// The output, and what ends each of its fields.
pub async fn sacct(commands: &Commands, fields: &str, filter: &[&str]) -> Result<(Vec<u8>, String), Problem> {
    let separator = text::fresh_separator();
    let delimiter = format!("--delimiter={separator}");
    let arguments = [&["-n", "-p", "--noconvert", &delimiter, "-o", fields], filter].concat();
    Ok((commands.bytes("sacct", &arguments).await?, separator))
}

/// For a field that only some releases have.
pub async fn field(commands: &Commands, name: &str, job: &Job) -> Option<String> {
    let (output, separator) =
        sacct(commands, &format!("JobIDRaw,{name}"), &["-X", "-j", &job.raw_id.to_string()]).await.ok()?;
    let own = text::rows(&output, &separator).into_iter().find(|[id, _]| id.last_line().parse() == Ok(job.raw_id));
    own?[1].optional()
}

async fn query(commands: &Commands, filter: &[&str]) -> Result<Vec<Job>, Problem> {
    let (output, separator) = sacct(commands, FIELDS, &[&["-X"], filter].concat()).await?;
    Ok(parse(&output, &separator))
}

pub(super) fn parse(output: &[u8], separator: &str) -> Vec<Job> {
    text::rows(output, separator).into_iter().filter_map(parse_job).collect()
}

fn parse_job(row: [Cell; 18]) -> Option<Job> {
    let [id, raw_id, name, user, state, account, partition, qos, nodes, submitted, started, ended, rest @ ..] = row;
    let [limit, exit, allocated, requested, workdir, comment] = rest;
    let raw_id: u32 = raw_id.word().parse().ok()?;
    let mut job = Job {
        // Up to 20.11 a long range of tasks is cut short.
        id: id.last_line().parse().unwrap_or_else(|_| raw_id.into()),
        raw_id,
        name: name.free_text(),
        user: user.free_text(),
        state: JobState::new(state.word()),
        account: account.optional(),
        partition: partition.optional(),
        qos: qos.optional(),
        nodes: nodes.optional(),
        submitted: submitted.time(),
        started: started.time(),
        ended: ended.time(),
        time_limit: limit.word().parse::<u32>().ok().map(|minutes| u64::from(minutes) * 60),
        workdir: workdir.path(),
        comment: comment.optional(),
        ..Job::default()
    };
    queue::drop_forecasts(&mut job);
    job.expected_start = None;
    queue::set_resources(&mut job, &Tres::parse(text::present(allocated.word()).unwrap_or(requested.word())));
    if let Some((code, signal)) = exit.word().split_once(':') {
        job.exit = queue::exit(&job, code.parse().unwrap_or(0), signal.parse().unwrap_or(0));
    }
    Some(job)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_cancelled_while_waiting_never_ran() {
        let row = b"7_[1-3|7|x|ada|CANCELLED by 1000|base|gpu|high|None assigned|10|20|20|Partition_Limit|0:0||cpu=2,gres/gpu=1|/w||\n";
        let job = parse_job(text::rows(row, "|")[0]).unwrap();
        assert_eq!((job.id.as_str(), job.state.as_str(), job.gpus), ("7", "cancelled", 1));
        assert_eq!((job.started, job.exit, job.time_limit), (None, None, None));
    }
}

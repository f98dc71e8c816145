//! The live queue, from squeue.
//!
//! Only `-O` has totals and exit codes, and before 20.02 only `-o` can delimit free text. There, two queries are joined.

use std::collections::HashMap;

use jiff::Timestamp;
use portico_api::{
    Problem,
    jobs::{Exit, Job, JobState},
};
use portico_batch::{GpuRequest, Tres, duration::Minutes};

use super::{
    Commands,
    text::{self, Cell},
};

const DELIMITS_ANY_FIELD: u32 = 2002;
/// Each as `-o` and as `-O` names it.
const COLUMNS: [(char, &str); 19] = [
    ('i', "JobArrayID"),
    ('A', "JobID"),
    ('j', "Name"),
    ('u', "UserName"),
    ('T', "State"),
    ('r', "Reason"),
    ('a', "Account"),
    ('P', "Partition"),
    ('q', "QOS"),
    ('N', "NodeList"),
    ('D', "NumNodes"),
    ('b', "tres-per-node"),
    ('V', "SubmitTime"),
    ('S', "StartTime"),
    ('e', "EndTime"),
    ('l', "TimeLimit"),
    ('Z', "WorkDir"),
    ('k', "Comment"),
    ('E', "Dependency"),
];
/// Without a width, `-O` cuts at 20 characters; a width of 0 is unlimited but adds no space.
const TOTALS: &str = "JobID:24,exit_code:16,tres-alloc:0";

pub async fn read(commands: &Commands, filter: &[&str]) -> Result<Vec<Job>, Problem> {
    let query = async |flag, format: &str| {
        commands.bytes("squeue", &[&["-h", "-a", "-t", "all", flag, format], filter].concat()).await
    };
    let separator = text::fresh_separator();
    if commands.release().await >= Some(DELIMITS_ANY_FIELD) {
        let names = COLUMNS.iter().map(|(_, name)| *name).chain(["exit_code", "tres-alloc"]);
        let format = names.map(|name| format!("{name}:0{separator}")).collect::<Vec<_>>().join(",");
        return Ok(parse_whole(&query("-O", &format).await?, &separator));
    }
    let format: String = COLUMNS.iter().map(|(letter, _)| format!("%{letter}{separator}")).collect();
    let (rows, totals) = tokio::try_join!(query("-o", &format), query("-O", TOTALS))?;
    Ok(parse_joined(&rows, &separator, &String::from_utf8_lossy(&totals)))
}

pub(super) fn parse_whole(output: &[u8], separator: &str) -> Vec<Job> {
    let job = |[row @ .., status, tres]: [Cell; COLUMNS.len() + 2]| {
        Some(with_totals(parse_job(row)?, status.word(), tres.word()))
    };
    text::rows(output, separator).into_iter().filter_map(job).collect()
}

pub(super) fn parse_joined(output: &[u8], separator: &str, totals: &str) -> Vec<Job> {
    fn row(line: &str) -> Option<(u32, (&str, &str))> {
        let mut words = line.split_whitespace().peekable();
        let id = words.next()?.parse().ok()?;
        Some((id, (words.next_if(|word| !word.contains('=')).unwrap_or_default(), words.next().unwrap_or_default())))
    }
    let totals: HashMap<_, _> = totals.lines().filter_map(row).collect();
    let join = |job: Job| match totals.get(&job.raw_id) {
        Some((status, tres)) => with_totals(job, status, tres),
        None => job,
    };
    text::rows(output, separator).into_iter().filter_map(parse_job).map(join).collect()
}

/// The exit code is a raw wait status up to 22.05. From 23.02 it is `code:signal`, or blank while there is none.
fn with_totals(mut job: Job, status: &str, tres: &str) -> Job {
    let number = |text: &str| text.parse::<i32>().unwrap_or(0);
    let (code, signal) = match status.split_once(':') {
        Some((code, signal)) => (number(code), number(signal)),
        None => (number(status) >> 8 & 0xff, number(status) & 0x7f),
    };
    set_resources(&mut job, &Tres::parse(tres));
    job.exit = exit(&job, code, signal);
    job
}

fn parse_job(row: [Cell; COLUMNS.len()]) -> Option<Job> {
    let [id, raw_id, name, user, state, reason, account, partition, qos, nodes, node_count, gres, rest @ ..] = row;
    let [submitted, started, ended, limit, workdir, comment, dependency] = rest;
    let (gpus, node_count) = (requested_gpus(gres.word()).unwrap_or_default(), node_count.word().parse().ok());
    let mut job = Job {
        id: id.last_line().parse().ok()?,
        raw_id: raw_id.word().parse().ok()?,
        name: name.free_text(),
        user: user.free_text(),
        state: JobState::new(state.word()),
        reason: reason.optional(),
        account: account.optional(),
        partition: partition.optional(),
        qos: qos.optional(),
        nodes: nodes.optional(),
        node_count,
        gpus: gpus.count.saturating_mul(node_count.unwrap_or(1)),
        gpu_model: gpus.model,
        submitted: submitted.time(),
        started: started.time(),
        ended: ended.time(),
        time_limit: Minutes::from_slurm(limit.word()).and_then(Minutes::seconds),
        workdir: workdir.path(),
        comment: comment.optional(),
        dependency: dependency.optional(),
        ..Job::default()
    };
    drop_forecasts(&mut job);
    Some(job)
}

/// Those that only wait their turn, and whose priority is higher.
pub async fn ahead_of(commands: &Commands, job: &Job) -> Option<u64> {
    let arguments = ["-h", "-a", "-t", "pending", "-p", job.partition.as_ref()?, "-o", "%A|%Q|%r"];
    let listing = commands.text("squeue", &arguments).await.ok()?;
    let place = |[id, priority, _]: &[&str; 3]| {
        Some((std::cmp::Reverse(priority.parse::<u64>().ok()?), id.parse::<u32>().ok()?))
    };
    let rows: Vec<_> = text::table(&listing).collect();
    let own = rows.iter().filter_map(place).find(|(_, id)| *id == job.raw_id)?;
    let rivals = rows.iter().filter(|[.., reason]| ["Priority", "Resources", "None"].contains(reason));
    Some(rivals.filter_map(place).filter(|other| *other < own).count() as u64)
}

/// Slurm fills in expected times, and gives a job that was cancelled while waiting a start.
pub(super) fn drop_forecasts(job: &mut Job) {
    // To the minute, or every pass of the scheduler would count as news.
    let estimate = job.started.filter(|_| job.state.is_waiting() && !job.is_stuck());
    job.expected_start = estimate.and_then(|at| Timestamp::from_second((at.as_second() + 59) / 60 * 60).ok());
    if job.state.is_waiting() || job.nodes.is_none() {
        job.started = None;
    }
    if !job.state.is_final() {
        job.ended = None;
    } else if !job.state.is_failure() {
        // Why it once waited.
        job.reason = None;
    }
}

/// `gpu:a100:2` up to 20.11, then `gres:gpu:a100:2`, and from 23.11 `gres/gpu:a100:2`.
fn requested_gpus(gres: &str) -> Option<GpuRequest> {
    GpuRequest::from_gres(&gres.replace("gres:", "").replace("gres/", "").replace('=', ":"))
}

/// GPUs are in the totals only where the site accounts for them.
pub(super) fn set_resources(job: &mut Job, tres: &Tres) {
    (job.cpus, job.billing) = (tres.get(Tres::CPU), tres.get(Tres::BILLING));
    job.node_count = tres.get(Tres::NODE).or(job.node_count);
    job.memory = tres.get(Tres::MEMORY).map(|mebibytes| mebibytes << 20);
    if let (count @ 1.., model) = tres.gpus() {
        job.gpus = count;
        if !model.is_empty() {
            model.clone_into(&mut job.gpu_model);
        }
    }
}

pub(super) fn exit(job: &Job, code: i32, signal: i32) -> Option<Exit> {
    (job.state.is_final() && job.started.is_some()).then_some(Exit::of(code, signal))
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn row(name: &[u8], gres: &str) -> Vec<u8> {
        let after =
            format!("|ada|RUNNING|None|base|gpu|default|g[1-2]|2|{gres}|1000|1010|4610|1:00:00|/work|(null)|(null)|\n");
        [b"100SEP100SEP", name, after.replace('|', "SEP").as_bytes()].concat()
    }

    fn parse(output: &[u8], separator: &str) -> Vec<Job> {
        parse_joined(output, separator, "")
    }

    pub fn sample_job() -> Job {
        parse(&row(b"train", "N/A"), "SEP").remove(0)
    }

    #[test]
    fn a_running_job_has_a_start_but_no_end() {
        let job = sample_job();
        assert_eq!(
            (job.started.unwrap().as_second(), job.ended, job.time_limit, job.reason),
            (1010, None, Some(3600), None)
        );
    }

    #[test]
    fn gpus_are_read_in_each_releases_spelling() {
        for gres in ["gpu:a100:2", "gres:gpu:a100:2", "gres/gpu:a100:2", "gres/tmp:5,gres/gpu:a100=2"] {
            let job = parse(&row(b"x", gres), "SEP").remove(0);
            assert_eq!((job.gpus, job.gpu_model.as_str()), (4, "a100"), "{gres}");
        }
    }

    #[test]
    fn exit_codes_are_read_in_each_releases_spelling() {
        let failed = || Job { state: JobState::new("failed"), ..sample_job() };
        let read = ["768", "3:0", "9", "0:9", ""].map(|status| with_totals(failed(), status, "cpu=2").exit.unwrap());
        assert_eq!(read, [Exit::Code(3), Exit::Code(3), Exit::Signal(9), Exit::Signal(9), Exit::Code(0)]);
    }

    #[test]
    fn a_cluster_heading_before_the_rows_is_skipped() {
        assert_eq!(parse(&[b"CLUSTER: lab\n", &row(b"train", "N/A")[..]].concat(), "SEP"), [sample_job()]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_name_can_forge_a_row(name in prop::collection::vec(prop::sample::select(&b"|\n\xff\x1f 1_a"[..]), 0..60)) {
            let jobs = parse(&[row(&name, "N/A"), row(b"train", "N/A")].concat(), "SEP");
            prop_assert_eq!(jobs, [Job { name: String::from_utf8_lossy(&name).into_owned(), ..sample_job() }, sample_job()]);
        }
    }
}

//! The live queue, from squeue.
//!
//! Two queries are joined. Only `-o` can delimit free text in every release, and only `-O` has totals and exit codes.

use std::{collections::HashMap, sync::Mutex};

use portico_api::{
    Problem,
    jobs::{Exit, Job, JobState},
};
use portico_batch::{GpuRequest, Tres, duration::Minutes};
use portico_host::lock;

use super::{
    Commands,
    text::{self, Cell},
};

const LETTERS: [char; 18] = ['i', 'A', 'j', 'u', 'T', 'r', 'a', 'P', 'q', 'N', 'D', 'b', 'V', 'S', 'e', 'l', 'Z', 'k'];
/// Without a width, `-O` cuts at 20 characters; a width of 0 is unlimited but adds no space.
const TOTALS: &str = "JobID:24,exit_code:16,tres-alloc:0";

#[derive(Clone)]
struct Totals {
    tres: Tres,
    /// The code and the signal.
    exit: (i32, i32),
}

pub struct Queue {
    filter: Vec<String>,
    /// Totals change only when a job's state does, so a quiet queue costs one query and not two.
    totals: Mutex<HashMap<u32, (JobState, Totals)>>,
}

impl Queue {
    pub fn new(filter: &[&str]) -> Self {
        Self { filter: filter.iter().map(|word| word.to_string()).collect(), totals: Mutex::default() }
    }

    async fn query(&self, commands: &Commands, format: [&str; 2]) -> Result<Vec<u8>, Problem> {
        let arguments = ["-h", "-a"].into_iter().chain(self.filter.iter().map(String::as_str)).chain(format);
        commands.bytes("squeue", &arguments.collect::<Vec<_>>()).await
    }

    pub async fn read(&self, commands: &Commands) -> Result<Vec<Job>, Problem> {
        let separator = text::fresh_separator();
        let format: String = LETTERS.iter().map(|letter| format!("%{letter}{separator}")).collect();
        let mut jobs = parse(&self.query(commands, ["-o", &format]).await?, &separator);

        let is_known = |job: &Job| lock(&self.totals).get(&job.raw_id).is_some_and(|(state, _)| *state == job.state);
        if !jobs.iter().all(is_known) {
            let mut totals = parse_totals(&String::from_utf8_lossy(&self.query(commands, ["-O", TOTALS]).await?));
            let of_job = |job: &Job| Some((job.raw_id, (job.state.clone(), totals.remove(&job.raw_id)?)));
            *lock(&self.totals) = jobs.iter().filter_map(of_job).collect();
        }
        let known = lock(&self.totals);
        for job in &mut jobs {
            if let Some((_, totals)) = known.get(&job.raw_id) {
                set_resources(job, &totals.tres);
                job.exit = exit(job, totals.exit.0, totals.exit.1);
            }
        }
        Ok(jobs)
    }
}

fn parse(output: &[u8], separator: &str) -> Vec<Job> {
    text::rows(output, separator).into_iter().filter_map(parse_job).collect()
}

fn parse_job(row: [Cell; LETTERS.len()]) -> Option<Job> {
    let [id, raw_id, name, user, state, reason, account, partition, qos, nodes, node_count, gres, rest @ ..] = row;
    let [submitted, started, ended, limit, workdir, comment] = rest;
    let gpus = requested_gpus(gres.word()).unwrap_or_default();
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
        cpus: None,
        memory: None,
        gpus: gpus.count.saturating_mul(node_count.word().parse().unwrap_or(1)),
        gpu_model: gpus.model,
        submitted: submitted.time(),
        started: started.time(),
        ended: ended.time(),
        time_limit: Minutes::from_slurm(limit.word()).and_then(Minutes::seconds),
        exit: None,
        workdir: workdir.path(),
        comment: comment.optional(),
        array: None,
    };
    drop_forecasts(&mut job);
    Some(job)
}

/// Slurm fills in expected times, and gives a job that was cancelled while waiting a start.
pub(super) fn drop_forecasts(job: &mut Job) {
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
    job.cpus = tres.get(Tres::CPU);
    job.memory = tres.get(Tres::MEMORY).map(|mebibytes| mebibytes << 20);
    if let (count @ 1.., model) = tres.gpus() {
        job.gpus = count;
        if !model.is_empty() {
            model.clone_into(&mut job.gpu_model);
        }
    }
}

pub(super) fn exit(job: &Job, code: i32, signal: i32) -> Option<Exit> {
    (job.state.is_final() && job.started.is_some()).then_some(if signal == 0 {
        Exit::Code(code)
    } else {
        Exit::Signal(signal)
    })
}

/// The exit code is a raw wait status up to 22.05. From 23.02 it is `code:signal`, or blank while there is none.
fn parse_totals(output: &str) -> HashMap<u32, Totals> {
    let row = |line: &str| {
        let mut words = line.split_whitespace().peekable();
        let id = words.next()?.parse().ok()?;
        let number = |text: &str| text.parse::<i32>().unwrap_or(0);
        let status = words.next_if(|word| !word.contains('=')).unwrap_or_default();
        let exit = match status.split_once(':') {
            Some((code, signal)) => (number(code), number(signal)),
            None => (number(status) >> 8 & 0xff, number(status) & 0x7f),
        };
        Some((id, Totals { exit, tres: Tres::parse(words.next().unwrap_or_default()) }))
    };
    output.lines().filter_map(row).collect()
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn row(name: &[u8], gres: &str) -> Vec<u8> {
        let after =
            format!("|ada|RUNNING|None|base|gpu|default|g[1-2]|2|{gres}|1000|1010|4610|1:00:00|/work|(null)|\n");
        [b"100SEP100SEP", name, after.replace('|', "SEP").as_bytes()].concat()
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
        let totals = parse_totals("1  768  cpu=2\n2  3:0  cpu=2\n3  9  cpu=2\n4  0:9  cpu=2\n5     cpu=2\n");
        let read = [1, 2, 3, 4, 5].map(|id| (totals[&id].exit, totals[&id].tres.get(Tres::CPU).unwrap()));
        assert_eq!(read, [((3, 0), 2), ((3, 0), 2), ((0, 9), 2), ((0, 9), 2), ((0, 0), 2)]);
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

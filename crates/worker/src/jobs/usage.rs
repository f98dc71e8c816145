//! How much CPU and memory a job uses, or used.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::Timestamp;
use portico_api::{
    Problem,
    jobs::{Job, JobState, Step, Steps},
};
use portico_host::{Freshness, Shelf, lock};

use crate::Worker;

/// CPU time comes in whole seconds, so a rate over a shorter span would jump about.
const SHORTEST_SPAN_SECONDS: f64 = 10.0;
const MOST_SAMPLES: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub busy_cpus: Option<f64>,
    pub memory: Option<u64>,
}

/// By the job's number and what tells one of its runs from another.
#[derive(Default)]
pub struct Known {
    steps: Shelf<(u32, JobState), Steps, 8>,
    live: Shelf<(u32, Option<Timestamp>), Usage, 8>,
}

/// Accounting hears of a job's end a little after the controller does.
pub fn is_settled(job: &Job, steps: &Steps) -> bool {
    let is_whole = !steps.steps.is_empty() && steps.steps.iter().all(|step| step.state.is_final());
    job.state.is_final()
        && (is_whole
            || job.started.is_none()
            || job.ended.is_none_or(|at| Timestamp::now().duration_since(at).as_secs() > 60))
}

pub async fn steps(worker: &Worker, job: &Job) -> Result<Arc<Steps>, Problem> {
    let (scheduler, own) = (worker.scheduler.clone(), job.clone());
    let cached = worker.jobs.usage.steps.entry((job.raw_id, job.state.clone()), move || {
        let (scheduler, job) = (scheduler.clone(), own.clone());
        async move { scheduler.steps(&job).await }
    });
    let is_lasting = job.state.is_waiting() || cached.latest().is_some_and(|steps| is_settled(job, &steps));
    let seconds = if is_lasting {
        600
    } else if job.state.is_final() {
        1
    } else {
        30
    };
    cached.get(Freshness::seconds(seconds, seconds)).await
}

/// Steps usually run one after another, so the peak is that of the largest.
pub fn of_finished(job: &Job, steps: &[Step]) -> Usage {
    let cpu_time = steps.iter().filter_map(|step| step.cpu_time).reduce(|sum, time| sum + time);
    Usage {
        busy_cpus: cpu_time
            .zip(job.run_time(None).filter(|seconds| *seconds > 0))
            .map(|(cpu, seconds)| cpu / seconds as f64),
        memory: steps.iter().filter_map(|step| step.memory).max(),
    }
}

pub async fn of_running(worker: &Worker, job: &Job, age: Duration) -> Result<Usage, Problem> {
    let (scheduler, own) = (worker.scheduler.clone(), job.clone());
    let samples = Arc::new(Mutex::new(Samples(job.started.map(|start| (start, Vec::new())).into_iter().collect())));
    let cached = worker.jobs.usage.live.entry((job.raw_id, job.started), move || {
        let (scheduler, job, samples) = (scheduler.clone(), own.clone(), samples.clone());
        async move {
            let steps = scheduler.live_steps(&job).await?;
            Ok(lock(&samples).add(Timestamp::now(), steps))
        }
    });
    Ok(*cached.get(Freshness::within(age)).await?)
}

/// The newest first.
struct Samples(VecDeque<(Timestamp, Vec<Step>)>);

impl Samples {
    fn add(&mut self, now: Timestamp, steps: Vec<Step>) -> Usage {
        let age = |at: &Timestamp| now.duration_since(*at).as_secs_f64();
        let base = self.0.iter().find(|(at, _)| age(at) >= SHORTEST_SPAN_SECONDS).or(self.0.back());
        let busy_cpus = base.filter(|(at, _)| age(at) >= 1.0).and_then(|(at, earlier)| {
            let before =
                |step: &Step| earlier.iter().find(|old| old.id == step.id).and_then(|old| old.cpu_time).unwrap_or(0.0);
            let gains = steps.iter().filter_map(|step| Some((step.cpu_time? - before(step)).max(0.0)));
            Some(gains.reduce(|sum, gain| sum + gain)? / age(at))
        });
        let memory = steps.iter().filter_map(|step| step.memory).reduce(u64::saturating_add);
        self.0.push_front((now, steps));
        self.0.truncate(MOST_SAMPLES);
        Usage { busy_cpus, memory }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_is_that_of_late_and_survives_the_end_of_a_step() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let step = |id: &str, cpu| Step { id: id.into(), cpu_time: Some(cpu), memory: Some(5), ..Step::default() };
        let mut samples = Samples([(at(0), Vec::new())].into());
        assert_eq!(
            samples.add(at(100), vec![step("batch", 0.0), step("0", 400.0)]),
            Usage { busy_cpus: Some(4.0), memory: Some(10) }
        );
        assert_eq!(samples.add(at(120), vec![step("batch", 0.0), step("1", 10.0)]).busy_cpus, Some(0.5));
        assert_eq!(samples.add(at(140), Vec::new()), Usage::default());
    }
}

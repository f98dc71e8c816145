//! Lists of jobs, which a worker or the front puts together.

use std::{cmp::Reverse, collections::HashSet};

use super::Job;

/// Where both know a job, the queue is the more recent.
pub fn add_ended(jobs: &mut Vec<Job>, history: &[Job]) {
    let queued: HashSet<_> = jobs.iter().map(|job| job.raw_id).collect();
    jobs.extend(history.iter().filter(|job| job.state.is_final() && !queued.contains(&job.raw_id)).cloned());
}

pub fn in_display_order(mut jobs: Vec<Job>) -> Vec<Job> {
    jobs.sort_by_cached_key(|job| {
        let task = job.id.task().and_then(|task| task.parse::<u32>().ok());
        (job.state.is_final(), Reverse(job.id.base()), task, job.raw_id)
    });
    jobs
}

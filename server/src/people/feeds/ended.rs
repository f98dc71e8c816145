//! Someone's jobs of the last day. Accounting is asked once; from then on the queue shows each job end.

use std::{cmp::Reverse, collections::HashSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use portico_api::jobs::{RECENT, add_ended, in_display_order};
use tokio::time::Instant;

use super::source::Jobs;

/// Less than the five minutes for which Slurm's queue keeps a job that has ended.
const LONGEST_GAP: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Ended {
    queued: Jobs,
    history: Jobs,
    all: Jobs,
    seen: Option<Instant>,
}

impl Ended {
    /// Says whether a job may have ended unseen, so that accounting must be asked again.
    pub fn take_queue(&mut self, queued: &Jobs) -> bool {
        let had_gap = self.seen.replace(Instant::now()).is_some_and(|seen| seen.elapsed() > LONGEST_GAP);
        if Arc::ptr_eq(&self.queued, queued) || self.queued == *queued {
            self.queued = queued.clone();
            return had_gap;
        }
        let present: HashSet<_> = queued.iter().map(|job| job.raw_id).collect();
        let has_vanished = self.queued.iter().any(|job| !job.state.is_final() && !present.contains(&job.raw_id));
        self.queued = queued.clone();
        self.rebuild();
        had_gap || has_vanished
    }

    pub fn with_history(&mut self, history: Option<Jobs>) -> Jobs {
        if let Some(history) = history.filter(|history| !Arc::ptr_eq(&self.history, history)) {
            self.history = history;
            self.rebuild();
        }
        self.all.clone()
    }

    fn rebuild(&mut self) {
        let (mut jobs, since) = (self.queued.to_vec(), Timestamp::now() - RECENT);
        // A job that was requeued has ended more than once.
        let mut ended: Vec<_> =
            self.all.iter().chain(&*self.history).filter(|job| job.state.is_final()).cloned().collect();
        ended.sort_by_key(|job| (job.raw_id, Reverse(job.ended)));
        ended.dedup_by_key(|job| job.raw_id);
        add_ended(&mut jobs, &ended);
        jobs.retain(|job| job.was_queued_between(since, Timestamp::MAX));
        self.all = in_display_order(jobs).into();
    }
}

#[cfg(test)]
mod tests {
    use portico_api::jobs::{Job, JobState};

    use super::*;

    fn queue(jobs: &[(u32, &str)]) -> Jobs {
        let job = |(id, state): &(u32, &str)| Job {
            id: (*id).into(),
            raw_id: *id,
            state: JobState::new(state),
            ..Job::default()
        };
        Arc::new(jobs.iter().map(job).collect())
    }

    #[test]
    fn accounting_is_asked_only_for_a_job_that_was_not_seen_to_end() {
        let mut ended = Ended::default();
        let queues = [
            queue(&[(1, "running"), (2, "running")]),
            queue(&[(1, "failed"), (2, "running")]),
            queue(&[(2, "running")]),
            queue(&[]),
        ];
        assert_eq!(queues.map(|queue| ended.take_queue(&queue)), [false, false, false, true]);
        assert_eq!(ended.with_history(None), queue(&[(1, "failed")]));
    }
}

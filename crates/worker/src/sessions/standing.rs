//! A session's state is never stored. It is worked out from its folder and from what the scheduler says of its job.

use portico_api::{jobs::Job, sessions::SessionState};

use super::folder::{End, Progress, Record};

#[derive(Clone, Default, PartialEq)]
pub struct Standing {
    pub progress: Progress,
    pub job: Sighting,
    pub launching: Option<Launching>,
    /// What is in the way for now, such as a scheduler or a node that does not answer.
    pub trouble: Option<String>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Sighting {
    #[default]
    NotYet,
    Seen(Box<Job>),
    /// The scheduler answered, and knows no such job.
    Gone,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Launching {
    Installing,
    Submitting,
}

impl Standing {
    pub fn job(&self) -> Option<&Job> {
        if let Sighting::Seen(job) = &self.job { Some(job) } else { None }
    }

    pub fn state(&self, record: &Record) -> (SessionState, Option<String>) {
        let over = |failed| if failed { SessionState::Failed } else { SessionState::Ended };
        let Progress { end, exit, reached, started, .. } = &self.progress;
        if let Some(end) = end {
            return (over(end.failed), Some(end.reason.clone()));
        }
        if let Some(exit) = exit {
            return (over(exit.failure.is_some()), exit.failure.clone());
        }
        if reached.is_some() {
            return (SessionState::Ready, None);
        }
        if started.is_some() || self.job().is_some_and(|job| !job.state.is_waiting()) {
            return (SessionState::Starting, self.trouble.clone());
        }
        let installing = || format!("Installing {} in a private environment. This happens only once.", record.name);
        let reason = (self.launching == Some(Launching::Installing)).then(installing);
        (SessionState::Queued, reason.or_else(|| self.trouble.clone()).or_else(|| self.job()?.explanation()))
    }

    /// The last word, once the job is over.
    pub fn conclusion(&self, record: &Record) -> Option<End> {
        let job = match &self.job {
            Sighting::Seen(job) if job.state.is_final() => Some(job),
            Sighting::Gone => None,
            _ => return None,
        };
        let Progress { exit, reached, started, .. } = &self.progress;
        let explanation = job.and_then(|job| job.explanation());
        let ended = |reason| Some(End { failed: false, reason });
        // When the scheduler ends a job it signals the app too, so its word comes before the relay's.
        match (job.map(|job| job.state.as_str()), exit) {
            (Some("cancelled"), _) => ended("Its job was cancelled.".to_owned()),
            (Some("timeout" | "preempted"), _) if reached.is_some() => ended(explanation?),
            (Some("completed" | "failed") | None, Some(exit)) => match &exit.failure {
                Some(failure) => Some(End::failure(failure)),
                None => ended(format!("{} was shut down.", record.name)),
            },
            (Some("completed" | "failed"), None) if started.is_none() => Some(End::failure(format!(
                "The job could not run Portico's relay. The node must be able to read and run {}.",
                record.relay.display()
            ))),
            (None, None) if reached.is_some() => {
                ended("Its job is over, and the scheduler no longer knows why.".to_owned())
            }
            _ => Some(End::failure(explanation.unwrap_or_else(|| "Its job ended without a word.".to_owned()))),
        }
    }
}

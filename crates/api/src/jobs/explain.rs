//! A job's state and reason in plain words.

use portico_batch::{dependency, duration::Minutes};

use super::{Exit, Job, JobState};

impl JobState {
    /// For a badge: `Waiting`, `Running`, `Out of memory`.
    pub fn label(&self) -> String {
        let mut words = match self.as_str() {
            _ if self.is_waiting() => "waiting".to_owned(),
            "timeout" => "timed out".to_owned(),
            "configuring" => "starting".to_owned(),
            "completing" => "ending".to_owned(),
            "node_fail" | "boot_fail" => "node failed".to_owned(),
            other => other.replace('_', " "),
        };
        words.get_mut(..1).map(str::make_ascii_uppercase);
        words
    }

    pub fn is_failure(&self) -> bool {
        self.is_final() && !["completed", "cancelled"].contains(&self.as_str())
    }
}

impl Job {
    /// That of its state, unless it is held.
    pub fn label(&self) -> String {
        if self.is_held() { "Held".to_owned() } else { self.state.label() }
    }

    /// One sentence on why the job waits or how it ended. A job that is running or went well needs none.
    pub fn explanation(&self) -> Option<String> {
        if self.state.is_waiting() {
            return Some(
                self.unmet_dependency().unwrap_or_else(|| why_waiting(self.reason.as_deref().unwrap_or_default())),
            );
        }
        let sentence = match (self.state.as_str(), self.exit) {
            ("failed", Some(Exit::Code(code @ 1..))) => {
                return Some(format!("Its script ended with exit code {code}."));
            }
            ("failed", Some(Exit::NOT_LAUNCHED)) => {
                "Slurm could not start it. Most often the folder for its output is missing or cannot be written."
            }
            ("failed", Some(Exit::Signal(signal))) => return Some(format!("It was killed by signal {signal}.")),
            ("failed", _) => {
                return Some(self.reason.as_ref().map_or("It failed.".into(), |why| format!("It failed: {why}.")));
            }
            ("timeout", _) => match self.time_limit.filter(|_| !self.was_stopped_early()) {
                Some(limit) => return Some(format!("It reached its time limit of {}.", Minutes((limit / 60) as u32))),
                None => "It was stopped before its time limit, as when a budget is spent or a reservation ends.",
            },
            ("out_of_memory", _) => "It needed more memory than it asked for.",
            ("cancelled", _) => "It was cancelled.",
            ("preempted", _) => "It had to give way to a job with higher priority.",
            ("node_fail" | "boot_fail", _) => "The machine that it ran on failed or was restarted.",
            ("deadline", _) => "It could not finish before its deadline.",
            ("suspended", _) => "It is paused for now.",
            _ => return None,
        };
        Some(sentence.to_owned())
    }

    fn unmet_dependency(&self) -> Option<String> {
        let text = self.dependency.as_deref()?;
        match self.reason.as_deref()? {
            "Dependency" => Some(format!("It starts when {}.", dependency::in_words(text)?)),
            "DependencyNeverSatisfied" => {
                let conditions = dependency::parse(text)?;
                let lost = conditions.iter().find(|condition| condition.has_failed).or(conditions.first())?;
                Some(format!(
                    "It will never start: it waits until job {} {}, and that job ended otherwise.",
                    lost.job, lost.words
                ))
            }
            _ => None,
        }
    }

    pub fn was_queued_between(&self, from: jiff::Timestamp, to: jiff::Timestamp) -> bool {
        let last_seen = self.ended.or(self.started.filter(|_| self.state.is_final()));
        self.submitted.is_none_or(|at| at <= to) && last_seen.is_none_or(|at| at >= from)
    }

    /// For a job that timed out. Slurm's clocks for a job's start and its limit differ by a moment.
    pub fn was_stopped_early(&self) -> bool {
        self.time_limit.zip(self.run_time(None)).is_some_and(|(limit, ran)| ran + 5 < limit)
    }

    pub fn is_session(&self) -> bool {
        self.comment.as_ref().is_some_and(|comment| comment.starts_with(crate::sessions::JOB_TAG))
    }

    pub fn is_held(&self) -> bool {
        let says_so = |reason: &str| ["Held", "held", "Hold"].iter().any(|word| reason.contains(word));
        self.state.is_waiting()
            && (self.reason.as_deref().is_some_and(says_so) || self.state.as_str().ends_with("hold"))
    }

    /// In seconds, until it ended or else until `now`.
    pub fn run_time(&self, now: Option<jiff::Timestamp>) -> Option<u64> {
        Some(u64::try_from(self.ended.or(now)?.as_second() - self.started?.as_second()).unwrap_or(0))
    }

    /// Whether it will wait until someone changes or cancels it.
    pub fn is_stuck(&self) -> bool {
        self.state.is_waiting() && self.reason.as_deref().is_some_and(never_starts)
    }
}

fn never_starts(reason: &str) -> bool {
    let exact = ["DependencyNeverSatisfied", "BadConstraints", "InvalidAccount", "InvalidQOS", "MaxMemPerLimit"];
    let parts =
        ["PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "NotAllowed", "PerJob", "PerNode", "QOSMin"];
    exact.contains(&reason) || parts.iter().any(|part| reason.contains(part)) || reason.contains("not permitted")
}

/// Reasons can be whole sentences, and each release adds more, so the unknown ones are shown as they are.
fn why_waiting(reason: &str) -> String {
    let has = |part| reason.contains(part);
    let sentence = match reason {
        "" | "None" | "SchedDefer" => "Waiting for the scheduler to look at it.",
        "Priority" => "Waiting its turn: other jobs are ahead of it.",
        "Resources" => "Next in line, and waiting for resources to come free.",
        "Licenses" => "Waiting for a software licence.",
        "Prolog" | "Cleaning" => "Waiting for its node to be made ready.",
        "Dependency" => "Waiting for the jobs that it depends on.",
        "DependencyNeverSatisfied" => "It will never start: a job that it depends on did not end as required.",
        "BeginTime" => "Waiting for its start time.",
        "JobArrayTaskLimit" => "Waiting for other tasks of its array to end.",
        "Reservation" => "Waiting for its reservation to begin.",
        "JobHeldUser" => "Held. It starts once it is released.",
        "JobHeldAdmin" => "Held by an administrator.",
        "PartitionDown" | "PartitionInactive" => "Its partition is not starting jobs at present.",
        _ if has("held") || has("Hold") => return format!("Held by Slurm ({reason}). It starts once it is released."),
        _ if never_starts(reason) => return format!("It will not start unless it is changed ({reason})."),
        _ if has("maintenance") => "It would run into a maintenance window, so it waits until that is over.",
        _ if has("NodeNotAvail") || has("NodeDown") || has("Nodes required") => {
            "Waiting for nodes that are busy, reserved or down."
        }
        _ if has("MaxJobs") => "Its owner is running as many jobs as are allowed. It starts when one ends.",
        _ if has("Grp") && (has("Minutes") || has("Wall")) && !has("RunMinutes") => {
            "The budget that pays for it is spent."
        }
        _ if has("PerUser") => "Waiting under a limit on what its owner's jobs may have at once.",
        _ if has("Grp") || has("PerAccount") => {
            "Waiting under a limit on what the jobs of its account or QoS may have at once."
        }
        _ => return format!("Waiting: {reason}."),
    };
    sentence.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_per_job_is_told_from_a_limit_on_jobs() {
        assert!(why_waiting("QOSMaxCpuPerJobLimit").starts_with("It will not start"));
        assert!(why_waiting("QOSMaxJobsPerUserLimit").contains("is running as many"));
        assert!(why_waiting("AssocGrpBillingMinutes").starts_with("The budget"));
        assert!(why_waiting("AssocGrpCPURunMinutesLimit").ends_with("may have at once."));
        assert_eq!(why_waiting("NewInSlurm99"), "Waiting: NewInSlurm99.");
    }
}

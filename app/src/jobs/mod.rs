//! Batch jobs: the lists, one job, and the form for a new one.

mod actions;
mod list;
mod new;
mod notify;
mod page;

use leptos::prelude::*;
use portico_api::jobs::Job;
use portico_batch::{duration::brief, words};

pub use self::{
    list::{JobsPage, table},
    new::NewJobPage,
    notify::Notifier,
    page::JobPage,
};
use crate::ui::{self, Clock, Tone};

fn tone(job: &Job) -> Tone {
    match job.state.as_str() {
        _ if job.state.is_failure() || job.is_stuck() => Tone::Bad,
        _ if job.state.is_final() => Tone::Plain,
        "running" => Tone::Good,
        _ => Tone::Wait,
    }
}

fn badge(job: &Job) -> AnyView {
    ui::badge(tone(job), job.label())
}

fn gpus(job: &Job) -> Option<String> {
    (job.gpus > 0).then(|| words::gpus(job.gpus, &job.gpu_model))
}

/// Only a job that is not over follows the clock.
fn run_time(job: &Job, clock: Clock) -> Option<String> {
    job.run_time((!job.state.is_final()).then(|| clock.now())).map(brief)
}

/// Slurm's estimate, as the end of an explanation.
fn estimate(job: &Job) -> Option<AnyView> {
    let (clock, lead) = (
        Clock::get(),
        if job.reason.as_deref() == Some("BeginTime") { " At the earliest: " } else { " Slurm's estimate: " },
    );
    Some((lead, clock.moment(job.expected_start.filter(|_| !job.is_held())?), ".").into_any())
}

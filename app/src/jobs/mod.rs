//! Batch jobs: the list, one job, and the form for a new one.

mod detail;
mod draft;
mod fields;
mod list;
mod new;

use leptos::prelude::*;
use portico_api::jobs::{CancelJob, Job};
use portico_batch::{duration::brief, words};

pub use self::{
    detail::JobPage,
    list::{JobsPage, table},
    new::NewJobPage,
};
use crate::{
    frame::{Dialog, Question},
    ui::{self, Clock, Tone},
};

fn tone(job: &Job) -> Tone {
    match job.state.as_str() {
        _ if job.state.is_failure() || job.is_stuck() => Tone::Bad,
        _ if job.state.is_final() => Tone::Plain,
        "running" => Tone::Good,
        _ => Tone::Wait,
    }
}

fn badge(job: &Job) -> AnyView {
    ui::badge(tone(job), job.state.label())
}

fn gpus(job: &Job) -> Option<String> {
    (job.gpus > 0).then(|| words::gpus(job.gpus, &job.gpu_model))
}

/// Only a job that is not over follows the clock.
fn run_time(job: &Job, clock: Clock) -> Option<String> {
    job.run_time((!job.state.is_final()).then(|| clock.now())).map(brief)
}

fn cancel_button(job: &Job, class: &'static str) -> Option<AnyView> {
    if job.state.is_final() {
        return None;
    }
    let target = format!("{} ({})", job.name, job.id);
    let consequence = match job.array {
        Some(_) => "Every task of the array stops.",
        None if job.state.is_waiting() => "It loses its place in the queue.",
        None => "It stops where it is.",
    };
    let question = Question {
        title: format!("Cancel {target}?"),
        consequence: consequence.to_owned(),
        yes: "Cancel the job",
        no: "Keep it",
    };
    Some(ui::button(class, "Cancel", &target, Dialog::before(question, CancelJob { id: job.id.clone() })))
}

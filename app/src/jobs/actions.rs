//! Buttons that cancel, hold, release and requeue. Those that lose work ask first.

use leptos::{prelude::*, task::spawn_local};
use portico_api::jobs::{ActOnJobs, Action, Job};
use portico_batch::words::{count, list};

use crate::{
    data::call,
    frame::{Dialog, Question, Toasts},
    ui,
};

const MOST_NAMED: usize = 5;

/// One for each of `actions` that suits any of the jobs. `afterwards` runs once the scheduler has taken it.
pub fn buttons(
    jobs: &[&Job],
    actions: &[Action],
    class: &'static str,
    afterwards: impl Fn() + Copy + Send + 'static,
) -> AnyView {
    let button = |action: &Action| {
        let suited: Vec<_> = jobs.iter().copied().filter(|job| action.suits(job)).collect();
        (!suited.is_empty()).then(|| button(*action, &suited, class, afterwards))
    };
    actions.iter().filter_map(button).collect_view().into_any()
}

fn button(
    action: Action,
    jobs: &[&Job],
    class: &'static str,
    afterwards: impl Fn() + Copy + Send + 'static,
) -> AnyView {
    let name = |job: &&Job| format!("{} ({})", job.name, job.id);
    let (target, which) = match jobs {
        [job] => (name(job), String::new()),
        _ => {
            let more = (jobs.len() > MOST_NAMED).then(|| format!("{} more", jobs.len() - MOST_NAMED));
            (
                count(jobs.len() as u64, "job"),
                format!("They are {}. ", list(jobs.iter().take(MOST_NAMED).map(name).chain(more))),
            )
        }
    };
    // A filter shows an array for any one of its tasks, and the action is on all of them.
    let arrays = jobs.iter().filter_map(|job| Some(format!(" Array {} has {}.", job.id, job.array.as_ref()?.counts())));
    let arrays: String = arrays.take(MOST_NAMED).collect();
    let (label, question) = match (action, jobs) {
        (Action::Hold, _) => ("Hold", None),
        (Action::Release, _) => ("Release", None),
        (Action::Requeue, [_]) => {
            ("Requeue", Some(("Requeue", "What is running stops, and starts again from the top.", "Keep it running")))
        }
        (Action::Requeue, _) => {
            ("Requeue", Some(("Requeue", "Each stops, and starts again from the top.", "Keep them running")))
        }
        (Action::Cancel, [job]) if job.array.is_some() => {
            ("Cancel", Some(("Cancel the job", "Every task of the array stops.", "Keep it")))
        }
        (Action::Cancel, [job]) if job.state.is_waiting() => {
            ("Cancel", Some(("Cancel the job", "It loses its place in the queue.", "Keep it")))
        }
        (Action::Cancel, [_]) => ("Cancel", Some(("Cancel the job", "It stops where it is.", "Keep it"))),
        (Action::Cancel, _) => (
            "Cancel",
            Some(("Cancel the jobs", "Each stops where it is, and an array with all its tasks.", "Keep them")),
        ),
    };
    let question = question.map(|(yes, consequence, no)| Question {
        title: format!("{label} {target}?"),
        consequence: which + consequence + &arrays,
        yes,
        no,
    });
    let request = ActOnJobs { action, ids: jobs.iter().map(|job| job.id.clone()).collect() };
    let (dialog, toasts) = (expect_context::<Dialog>(), expect_context::<Toasts>());
    ui::button(class, label, &target, move || {
        let (question, request) = (question.clone(), request.clone());
        spawn_local(async move {
            if let Some(question) = question
                && !dialog.ask(question).await
            {
                return;
            }
            match call(request).await {
                Ok(acted) if acted.skipped.is_empty() => afterwards(),
                Ok(acted) => toasts.warn(format!(
                    "It was too late to {} {}.",
                    action.verb(),
                    list(acted.skipped.iter().map(|id| id.as_str()))
                )),
                Err(problem) => toasts.fail(problem.detail),
            }
        });
    })
}

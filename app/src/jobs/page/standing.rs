//! Why a job waits or failed, and the one click that mends it.

use icondata_lu::{LuRotateCw, LuWrench};
use leptos::{prelude::*, task::spawn_local};
use leptos_router::hooks::use_navigate;
use portico_api::{
    encode,
    jobs::{ChangeJob, IDEMPOTENCY_HEADER, Job, ListJobs, Report, RetryJob, Scope},
};

use crate::{
    data::{call, call_with_header},
    frame::Toasts,
    jobs::{estimate, tone},
    links,
    ui::{self, Tone},
};

pub fn notices(job: Memo<Job>, report: Option<Memo<Report>>) -> AnyView {
    // Without its figures, which change all the time.
    let said = Memo::new(move |_| Report {
        busy_cpus: None,
        memory: None,
        cost: None,
        ..report.map(|report| report.get()).unwrap_or_default()
    });
    let main = move || {
        let (job, Report { diagnosis, retry, change, .. }) = (job.get(), said.get());
        let sentence = diagnosis.or_else(|| job.explanation())?;
        let action = retry.map(|offer| retry_button(&job, offer)).or(change.map(change_button));
        let of_task =
            job.array.as_ref().filter(|_| !job.state.is_waiting()).map(|array| format!("Task {}: ", array.leading));
        let is_bad = tone(&job) == Tone::Bad || action.is_some() && job.state.is_final();
        let tone = if is_bad { Tone::Bad } else { Tone::Plain };
        Some(ui::notice(tone, (of_task, sentence, estimate(&job)), action))
    };
    let notes = move || said.get().notes.into_iter().map(|note| ui::notice(Tone::Plain, note, None)).collect_view();
    (move || tasks(&job.read()), main, notes).into_any()
}

fn tasks(job: &Job) -> Option<AnyView> {
    let (from, scope) = if job.state.is_final() { (job.submitted, Scope::History) } else { (None, Scope::Mine) };
    let list = links::jobs(&ListJobs { scope, from, array: Some(job.id.base().into()), ..ListJobs::default() });
    let link = |label, href: String| Some(view! { <a class="link" href=href>{label}</a> }.into_any());
    Some(match &job.array {
        Some(array) => ui::notice(
            Tone::Plain,
            format!("An array of {}. Shown here is {}.", array.counts(), array.leading),
            link("All tasks", list),
        ),
        None => ui::notice(
            Tone::Plain,
            format!("This is part of array {}.", job.id.task().map(|_| job.id.base())?),
            link("The whole array", links::job(&job.id.base().into())),
        ),
    })
}

/// The same offer for the same run has the same key, so it is taken once, whatever happens to the page.
fn retry_button(job: &Job, offer: String) -> AnyView {
    let (toasts, navigate) = (expect_context::<Toasts>(), StoredValue::new(use_navigate()));
    let key = encode(&format!("{} {} {offer}", job.id, job.ended.map_or(0, |at| at.as_second())));
    let request = RetryJob { id: job.id.clone(), offer };
    ui::icon_button("button", LuRotateCw, request.offer.clone(), move || {
        let (request, key) = (request.clone(), key.clone());
        spawn_local(async move {
            match call_with_header(request, Some((IDEMPOTENCY_HEADER, &key))).await {
                Ok(job) => {
                    job.notes.into_iter().for_each(|note| toasts.warn(note));
                    navigate.try_get_value().inspect(|navigate| navigate(&links::job(&job.id), Default::default()));
                }
                Err(problem) => toasts.fail(problem.detail),
            }
        });
    })
}

fn change_button((label, request): (String, ChangeJob)) -> AnyView {
    let toasts = expect_context::<Toasts>();
    ui::icon_button("button", LuWrench, label, move || {
        let request = request.clone();
        spawn_local(
            async move { call(request).await.err().into_iter().for_each(|problem| toasts.fail(problem.detail)) },
        );
    })
}

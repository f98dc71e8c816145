//! What the job can cost, and submitting it.

use icondata_lu::LuSend;
use leptos::{prelude::*, task::spawn_local};
use leptos_router::hooks::use_navigate;
use portico_api::{
    Problem, UserPath,
    jobs::{IDEMPOTENCY_HEADER, SubmitJob},
};
use portico_batch::words::{amount, count, list};

use super::draft::{Draft, storage_key};
use crate::{
    data::call_with_header,
    frame::Toasts,
    links,
    ui::{self, icon},
};

pub fn card(draft: Draft, folder: Memo<Result<UserPath, Problem>>) -> AnyView {
    let (failure, is_sending, kept_as) =
        (RwSignal::new(None::<Problem>), RwSignal::new(false), StoredValue::new(storage_key()));
    let (toasts, navigate) = (expect_context::<Toasts>(), StoredValue::new(use_navigate()));
    Effect::new(move || {
        draft.script.track();
        draft.folder.track();
        failure.set(None);
    });
    let submit = move |force| {
        let Ok(workdir) = folder.get_untracked() else { return };
        let (request, key, kept_as) = (
            SubmitJob { script: draft.script.get_untracked(), workdir, force },
            draft.key.get_value(),
            kept_as.get_value(),
        );
        let seen = draft.verdict.get_untracked().warnings;
        is_sending.set(true);
        failure.set(None);
        spawn_local(async move {
            match call_with_header(request, Some((IDEMPOTENCY_HEADER, &key))).await {
                Ok(job) => {
                    Draft::discard(&kept_as);
                    job.notes
                        .into_iter()
                        .filter(|note| !seen.iter().any(|warning| warning.message == *note))
                        .for_each(|note| toasts.warn(note));
                    navigate.try_with_value(|navigate| navigate(&links::job(&job.id), Default::default()));
                }
                Err(problem) => drop(failure.try_set(Some(problem))),
            }
            is_sending.try_set(false);
        });
    };
    let unreadable = move || {
        draft.unreadable.get().into_iter().chain(folder.read().is_err().then_some("Folder")).collect::<Vec<_>>()
    };
    let to_fix = Memo::new(move |_| unreadable().len() + draft.verdict.read().problems.len());
    let standing = move || {
        let anyway = || ui::button("link", "Submit anyway", "", move || submit(true));
        match to_fix.get() {
            _ if is_sending.get() => "Submitting…".into_any(),
            _ if !unreadable().is_empty() => {
                format!("What is typed under {} cannot be read.", list(unreadable())).into_any()
            }
            0 => "Ready to submit.".into_any(),
            1 => ("One thing to fix first. ", anyway()).into_any(),
            things => (format!("{} to fix first. ", count(things as u64, "thing")), anyway()).into_any(),
        }
    };
    let cost = move || {
        let cost = draft.verdict.read().cost.clone()?;
        let sum = |label, value: String| view! { <p class="sum"><span class="detail">{label}</span> " " <strong>{value}</strong> " " <span class="detail">{cost.unit.clone()}</span></p> };
        let most = match cost.most {
            Some(most) => sum("Costs at most", amount(most, f64::ceil)),
            None => sum("Costs each hour", amount(cost.most_billing as f64, f64::ceil)),
        };
        Some((most, cost.budget_left.map(|left| sum("Budget left", amount(left, f64::floor)))))
    };
    view! {
        <section class="card" aria-label="Cost and submission">
            <header class="sums">
                {cost}
                <button class="button primary actions" aria-describedby="standing" disabled=move || { to_fix.get() > 0 || is_sending.get() } on:click=move |_| submit(false)>
                    {icon(LuSend)} "Submit"
                </button>
            </header>
            <p id="standing" class="detail">{standing}</p>
            {move || failure.read().as_ref().map(ui::failure)}
        </section>
    }
    .into_any()
}

//! New limits for a waiting job, with the job form's own fields and checks.

use std::sync::Arc;

use leptos::{prelude::*, task::spawn_local};
use portico_api::{
    Problem,
    jobs::{ChangeJob, GetJobScript, GetLimits, Job},
};
use portico_batch::{
    Field, Fix,
    duration::Minutes,
    form::{Picked, Typed},
    policy::Policy,
};

use crate::{
    data::{Fetched, call},
    jobs::new::{Draft, Form},
    ui,
};

pub fn form(job: Job, is_open: RwSignal<bool>) -> AnyView {
    let (script, limits, job) =
        (Fetched::once(GetJobScript { id: job.id.clone() }), Fetched::once(GetLimits {}), StoredValue::new(job));
    script.show(move |script| limits.show(move |policy| fields(job, script.script.clone(), policy, is_open)))
}

fn fields(job: StoredValue<Job>, script: String, policy: Arc<Policy>, is_open: RwSignal<bool>) -> AnyView {
    let (draft, failure) = (Draft::of(script), RwSignal::new(None::<Problem>));
    let form = Form::new(draft, Memo::new(move |_| policy.clone()), Signal::default());
    let save = move |force| {
        let (job, options) = (job.get_value(), draft.options.get_untracked());
        let changed = |kind: Picked, old: &Option<String>| {
            Some(kind.value(&options, &form.policy.read_untracked()))
                .filter(|new| !new.is_empty() && Some(new) != old.as_ref())
        };
        let time_limit = options
            .get("time")
            .and_then(Minutes::from_slurm)
            .and_then(Minutes::seconds)
            .filter(|new| Some(*new) != job.time_limit);
        let (account, partition, qos) = (
            changed(Picked::Account, &job.account),
            changed(Picked::Partition, &job.partition),
            changed(Picked::Qos, &job.qos),
        );
        let request = ChangeJob { id: job.id, time_limit, account, partition, qos, force };
        spawn_local(async move {
            let outcome =
                if request.options().iter().next().is_some() { call(request).await.map(drop) } else { Ok(()) };
            is_open.try_set(outcome.is_err());
            failure.try_set(outcome.err());
        });
    };
    let is_a_change = |fix: &Fix| {
        fix.edit.is_none()
            && fix.remove.is_empty()
            && ChangeJob::of_options(Default::default(), fix.options.iter().map(|(name, value)| (&**name, &**value)))
                .is_some()
    };
    let is_unreadable = move || !draft.unreadable.read().is_empty();
    let is_refused = move || !draft.verdict.read().is_legal();
    view! {
        <form class="form" on:submit=move |event| { event.prevent_default(); save(false) }>
            <div class="fields">{form.picked("Account", Picked::Account)} {form.picked("Partition", Picked::Partition)} {form.picked("QoS", Picked::Qos)}</div>
            <div class="fields">{form.typed("Time limit", Typed::Time)}</div>
            {draft.findings_with(|field| ![Field::Script, Field::Modules].contains(&field), is_a_change)}
            {move || failure.read().as_ref().map(ui::failure)}
            <div class="actions">
                <button type="button" class="link" hidden=move || !is_refused() || is_unreadable() on:click=move |_| save(true)>"Change anyway"</button>
                <button class="button primary" disabled=move || is_refused() || is_unreadable()>"Change the job"</button>
            </div>
        </form>
    }
    .into_any()
}

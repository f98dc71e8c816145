//! The job form's fields. Each is a view of the script, with its limit beside it.

use std::sync::Arc;

use leptos::prelude::*;
use portico_batch::{
    Field, Finding,
    check::check_script,
    form::{self, Picked, Typed},
    policy::Policy,
    script, words,
};

use super::draft::Draft;
use crate::ui::{self, Tone};

type Limits = Memo<Arc<Policy>>;

/// The fields that depend on what this user may ask for. A single machine hands out only GPUs and time.
pub fn resources(draft: Draft, policy: Limits) -> AnyView {
    Effect::new(move || draft.verdict.set(check_script(&script::clean(&draft.script.read()), &policy.read())));
    let is_cluster = !policy.read_untracked().partitions.is_empty();
    let has_gpus = policy.read_untracked().shapes.iter().any(|shape| !shape.gpus.is_empty());
    let typed = move |label, kind| typed(draft, label, kind, Some(policy));
    let picked = move |label, kind| picked(draft, label, kind, policy);
    view! {
        <div class="fields">
            {picked("Account", Picked::Account)} {picked("Partition", Picked::Partition)} {picked("QoS", Picked::Qos)}
        </div>
        {has_gpus.then(|| view! { <div class="fields">{picked("GPU model", Picked::GpuModel)} {typed("GPUs", Typed::Gpus)}</div> })}
        <div class="fields">
            {is_cluster.then(|| (typed("CPUs", Typed::Cpus), typed("Memory", Typed::Memory)))}
            {typed("Time limit", Typed::Time)}
        </div>
    }
    .into_any()
}

fn is_refused(draft: Draft, field: Option<Field>) -> bool {
    draft.verdict.read().problems.iter().any(|problem| Some(problem.field) == field)
}

pub fn typed(draft: Draft, label: &'static str, kind: Typed, policy: Option<Limits>) -> AnyView {
    let in_script = Memo::new(move |_| kind.show(&draft.options.read()));
    let (text, slip) = (RwSignal::new(in_script.get_untracked()), RwSignal::new(None::<String>));
    let set_slip = move |why: Option<String>| {
        draft.unreadable.update(|fields| {
            fields.retain(|field| *field != kind);
            fields.extend(why.is_some().then_some(kind));
        });
        slip.set(why);
    };
    // Each keystroke edits the script as it was before the first, so a half-typed value leaves nothing behind.
    let (before_typing, own_work) = (StoredValue::new(String::new()), StoredValue::new(None));
    let is_own_work = move || own_work.read_value().as_ref() == Some(&*draft.script.read_untracked());
    Effect::new(move || {
        if kind.reading(&text.read_untracked()) != Some(in_script.get()) && !is_own_work() {
            own_work.set_value(None);
            text.set(in_script.get());
            set_slip(None);
        }
    });
    let on_input = move |typed: String| {
        if !is_own_work() {
            before_typing.set_value(draft.script.get_untracked());
        }
        let written = kind.write(&before_typing.read_value(), &typed);
        text.set(typed);
        set_slip(written.clone().err());
        draft.script.set(written.unwrap_or_else(|_| before_typing.get_value()));
        own_work.set_value(Some(draft.script.get_untracked()));
    };
    let hint = move || {
        // The options come first: Leptos misses a memo's change if it is read after an unchanged one that depends on it.
        let limit = policy.and_then(|policy| kind.limit(&draft.options.read(), &policy.read()));
        let reading = Some(in_script.get()).filter(|reading| !reading.is_empty() && reading != text.read().trim());
        slip.get().unwrap_or_else(|| reading.into_iter().chain(limit).collect::<Vec<_>>().join("\n"))
    };
    ui::text_field(label, text, hint, move || slip.read().is_some() || is_refused(draft, kind.field()), on_input)
}

/// It is left out where the site has nothing to choose from.
fn picked(draft: Draft, label: &'static str, kind: Picked, policy: Limits) -> AnyView {
    let value = Memo::new(move |_| kind.value(&draft.options.read(), &policy.read()));
    let choices = Memo::new(move |_| {
        let mut choices = kind.choices(&draft.options.read(), &policy.read());
        if kind == Picked::GpuModel {
            choices.insert(0, String::new());
        }
        // The script may name something that is not on offer.
        choices.extend(Some(value.get()).filter(|value| !choices.contains(value)));
        choices
    });
    let option = move |choice: String| {
        let text = match (kind, choice.as_str()) {
            (Picked::GpuModel, "") => "Any".to_owned(),
            (Picked::GpuModel, model) => words::gpu_model(model),
            (_, "") => "Default".to_owned(),
            (_, name) => name.to_owned(),
        };
        let chosen = choice.clone();
        let is_chosen = Signal::derive(move || value.get() == chosen);
        view! { <option value=choice selected=is_chosen.get_untracked() prop:selected=is_chosen>{text}</option> }
    };
    let id = label.to_lowercase().replace(' ', "-");
    let choose =
        move |event| draft.edit(|script| kind.write(script, &event_target_value(&event), &policy.read_untracked()));
    view! {
        <div class="field" hidden=move || kind != Picked::GpuModel && choices.get() == [""]>
            <label for=id.clone()>{label}</label>
            <select id=id aria-invalid=move || (kind != Picked::GpuModel && is_refused(draft, Some(kind.field()))).then_some("true") on:change=choose>
                <For each=move || choices.get() key=String::clone children=option />
            </select>
        </div>
    }
    .into_any()
}

/// What is wrong or doubtful, each with its fix.
pub fn findings(draft: Draft) -> AnyView {
    let finding = move |tone, Finding { message, fix, .. }: Finding| {
        let fix = fix.map(|fix| {
            let apply = move |_| {
                draft.edit(|script| form::set_all(script, fix.options.iter().map(|(name, value)| (&**name, &**value))))
            };
            view! { <button type="button" class="button" on:click=apply>{fix.label}</button> }.into_any()
        });
        ui::notice(tone, message, fix)
    };
    let all = move || {
        let verdict = draft.verdict.get();
        let problems = verdict.problems.into_iter().map(|problem| finding(Tone::Bad, problem));
        problems.chain(verdict.warnings.into_iter().map(|warning| finding(Tone::Wait, warning))).collect_view()
    };
    all.into_any()
}

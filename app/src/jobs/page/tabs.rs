//! A job's output, script and steps.

use std::time::Duration;

use icondata_lu::LuListOrdered;
use leptos::prelude::*;
use portico_api::{
    events::Topic,
    jobs::{GetJobScript, GetJobSteps, Job, JobLog, Script, Step, Steps},
};
use portico_batch::duration::brief;
use serde::Deserialize;

use super::facts::{exit, memory};
use crate::{
    data::{self, Fetched, Live},
    jobs::new::painted,
    links, logs,
    ui::{self, Card, Tone},
};

const TABS: [(&str, &str); 3] = [("Output", ""), ("Script", "script"), ("Steps", "steps")];

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Address {
    tab: String,
}

pub fn panes(job: Memo<Job>, log: Live<JobLog>) -> AnyView {
    let (query, id) = (data::query::<Address>(), StoredValue::new(job.read_untracked().id.clone()));
    let offered = &TABS[..if job.read_untracked().partition.is_some() { 3 } else { 2 }];
    let shown = Memo::new(move |_| {
        let wanted = query.get().unwrap_or_default().tab;
        offered.iter().find(|(_, tab)| *tab == wanted).unwrap_or(&TABS[0]).0
    });
    let tabs = move || {
        let address = |tab: &str| links::job(&id.get_value()) + if tab.is_empty() { "" } else { "?tab=" } + tab;
        ui::tabs("Views of this job", offered.iter().map(|(label, tab)| (*label, address(tab), shown.get() == *label)))
    };
    let content = move || match shown.get() {
        "Script" => Fetched::once(GetJobScript { id: id.get_value() }).show(script),
        "Steps" => {
            Fetched::new(move || Some(GetJobSteps { id: id.get_value() }), &[Topic::Jobs, Topic::Usage], Duration::ZERO)
                .show(steps)
        }
        _ => log.show(|log| logs::viewer(Memo::new(move |_| log.read().output.clone()))),
    };
    let errors = log.show_if_known(move |log| {
        let card = |first: portico_api::files::Log| {
            let errors = Memo::new(move |_| log.read().errors.clone().unwrap_or_else(|| first.clone()));
            view! { <div hidden=move || shown.get() != TABS[0].0><Card title="Errors">{logs::viewer(errors)}</Card></div> }
        };
        log.read_untracked().errors.clone().map(card).into_any()
    });
    view! { <section class="card" aria-label=shown><header>{tabs}</header> {content}</section> {errors} }.into_any()
}

fn script(Script { script, notes, .. }: Script) -> AnyView {
    let notes = notes.into_iter().map(|note| ui::notice(Tone::Plain, note, None)).collect_view();
    view! { {notes} <pre class="text script" tabindex="0">{painted(&script, &[], &[])}</pre> }.into_any()
}

fn steps(Steps { steps, .. }: Steps) -> AnyView {
    if steps.is_empty() {
        return ui::empty(LuListOrdered, "Accounting has no steps of this job.", None);
    }
    let row = |step: Step| {
        let cell = |text: Option<String>| view! { <td class="number detail">{text}</td> };
        view! {
            <tr>
                <th scope="row">{step.id.clone()} " " <span class="detail">{(step.name != step.id).then_some(step.name)}</span></th>
                <td>{ui::badge(if step.state.is_failure() { Tone::Bad } else { Tone::Plain }, step.state.label())}</td>
                <td class="detail">{step.nodes}</td>
                {cell(step.tasks.map(|tasks| tasks.to_string()))}
                {cell(step.run_time.map(brief))}
                {cell(step.cpu_time.map(|seconds| brief(seconds.round() as u64)))}
                {cell(step.memory.map(memory))}
                {cell(step.exit.map(exit))}
            </tr>
        }
    };
    let numbers =
        ["Tasks", "Time", "CPU time", "Memory", "Exit"].map(|label| view! { <th class="number">{label}</th> });
    view! {
        <div class="scrolls" tabindex="0" role="group" aria-label="Table of steps">
            <table class="steps">
                <thead><tr><th>"Step"</th><th>"State"</th><th>"Nodes"</th>{numbers}</tr></thead>
                <tbody>{steps.into_iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}

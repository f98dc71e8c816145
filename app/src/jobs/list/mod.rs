//! The user's jobs, everyone's, and history. All that is shown is in the address.

mod filters;
mod table;

use std::collections::BTreeSet;

use icondata_lu::{LuDownload, LuPlus};
use leptos::prelude::*;
use portico_api::{
    Endpoint,
    events::Topic,
    jobs::{Action, ExportJobs, JobId, JobList, ListJobs, Scope},
};
pub use table::table;

use super::{Notifier, actions};
use crate::{
    data::{self, Live},
    links,
    ui::{self, Heading, Tone, icon},
};

/// What a full table has beyond Home's.
#[derive(Clone, Copy)]
pub struct Controls {
    view: Memo<ListJobs>,
    selected: RwSignal<BTreeSet<JobId>>,
}

#[component]
pub fn JobsPage() -> impl IntoView {
    let query = data::query::<ListJobs>();
    let view =
        Memo::new(move |_| ListJobs { limit: None, group: false, quick: false, ..query.get().unwrap_or_default() });
    let controls = Controls { view, selected: RwSignal::default() };
    let list = Live::new(move || ListJobs { group: true, ..view.get() }, &[Topic::Jobs, Topic::Queue]);
    let jobs = list.show(move |list| {
        let link = move |offset| links::jobs(&ListJobs { offset, ..view.get() });
        let pager = move || ui::pager(view.read().offset, list.read().total, link);
        let lacks_accounting = move || view.read().scope == Scope::History && list.read().is_partial;
        let gap = move || lacks_accounting().then(|| ui::notice(Tone::Plain, "This cluster keeps no accounting, so these are only the jobs that Portico has seen in the last day.", None));
        (gap, table(list, Some(controls)), selection(list, controls), pager).into_any()
    });
    let tabs = move |shows_everyone: bool| {
        let all = [("My jobs", Scope::Mine), ("Everyone's", Scope::All), ("History", Scope::History)].into_iter();
        let offered = all.filter(|(_, scope)| *scope != Scope::All || shows_everyone);
        ui::tabs(
            "Lists",
            offered.map(|(label, scope)| {
                (label, links::jobs(&ListJobs { scope, ..ListJobs::default() }), view.read().scope == scope)
            }),
        )
    };
    let tabs = list.show_or(
        move |list| {
            let shows_everyone = Memo::new(move |_| list.read().shows_everyone);
            (move || tabs(shows_everyone.get())).into_any()
        },
        move || (move || tabs(false)).into_any(),
    );
    let export = move || ExportJobs { list: ListJobs { offset: 0, ..view.get() } }.url();
    view! {
        <Heading title="Jobs">
            {expect_context::<Notifier>().button()} {ui::link_button("button primary", LuPlus, "New job", links::NEW_JOB)}
        </Heading>
        {move || query.get().err().map(|problem| ui::failure(&problem))}
        <section class="card" aria-label="Jobs">
            <header>{tabs} <a class="more with-icon" href=export download>{icon(LuDownload)} "Export as CSV"</a></header>
            {filters::filters(view)}
            {jobs}
        </section>
    }
    .into_any()
}

/// Only what is on the page counts as selected, so a filter never hides a target.
fn selection(list: Memo<JobList>, Controls { selected, .. }: Controls) -> AnyView {
    let chosen = Memo::new(move |_| {
        let selected = selected.read();
        list.read()
            .jobs
            .iter()
            .filter(|job| selected.contains(&job.id) && !job.state.is_final())
            .cloned()
            .collect::<Vec<_>>()
    });
    let clear = move || drop(selected.try_set(BTreeSet::new()));
    let bar = move || {
        let jobs = Some(chosen.get()).filter(|jobs| !jobs.is_empty())?;
        Some(view! {
            <div class="selection" role="toolbar" aria-label="Selected jobs">
                <span>{format!("{} selected", jobs.len())}</span>
                {actions::buttons(&jobs.iter().collect::<Vec<_>>(), &Action::ALL, "button", clear)}
                {ui::button("link", "Select none", "", clear)}
            </div>
        })
    };
    bar.into_any()
}

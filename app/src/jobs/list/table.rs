//! A table of jobs. An array is one row, whose counts lead to its tasks.

use icondata_lu::{LuArrowDown, LuArrowUp, LuListChecks, LuPlus};
use leptos::prelude::*;
use portico_api::jobs::{Action, Job, JobList, JobSort, ListJobs, Scope};
use portico_batch::duration::brief;

use super::Controls;
use crate::{
    data::rows,
    jobs::{actions, badge, estimate, gpus, run_time},
    links,
    ui::{self, Clock, icon},
};

/// Home's has no controls.
pub fn table(list: Memo<JobList>, controls: Option<Controls>) -> AnyView {
    let scope = Memo::new(move |_| controls.map(|controls| controls.view.read().scope));
    let head = move || {
        let column = |class, label, sort| heading(class, label, controls.map(|controls| (controls.view, sort)));
        let scope = scope.get();
        view! {
            {controls.filter(|_| scope == Some(Scope::Mine)).map(|controls| select_all(list, controls))}
            {column("", "Job", JobSort::Name)}
            {(scope == Some(Scope::All)).then(|| column("", "User", JobSort::User))}
            {column("", "State", JobSort::State)}
            <th class="grow"><span class="unseen">"Details"</span></th>
            {scope.map(|_| (column("roomy-only", "Partition", JobSort::Partition), column("roomy-only", "Submitted", JobSort::Submitted)))}
            {column("number", "Time", JobSort::Time)}
            {(scope == Some(Scope::Mine)).then(|| view! { <th><span class="unseen">"Actions"</span></th> })}
        }
    };
    let row = move |job| row(job, scope, controls);
    view! {
        {move || ui::stale(list.read().stale.clone())}
        <table class="jobs" hidden=move || list.read().total == 0>
            <thead><tr>{head}</tr></thead>
            <tbody>{rows(move || list.read().jobs.clone(), |job| &job.id, row)}</tbody>
        </table>
        {move || (list.read().total == 0).then(|| none(list.read().is_partial, controls.map(|controls| controls.view.get()).unwrap_or_default()))}
    }
    .into_any()
}

fn none(is_partial: bool, view: ListJobs) -> AnyView {
    let sentence = match view.scope {
        _ if !view.search.is_empty() || !view.state.is_empty() || view.array.is_some() => "No job matches.",
        Scope::All => "The queue is empty.",
        Scope::History => "You had no jobs between these dates.",
        Scope::Mine => {
            let sentence = if is_partial {
                "You have no jobs in the queue."
            } else {
                "You have no jobs, and none has ended in the last day."
            };
            return ui::empty(
                LuListChecks,
                sentence,
                Some(ui::link_button("button", LuPlus, "Submit a job", links::NEW_JOB)),
            );
        }
    };
    ui::empty(LuListChecks, sentence, None)
}

fn heading(class: &'static str, label: &'static str, sorts: Option<(Memo<ListJobs>, JobSort)>) -> AnyView {
    let Some((view, sort)) = sorts else { return view! { <th class=class>{label}</th> }.into_any() };
    // Times start with the greatest.
    let is_descending = move || {
        (view.read().sort == sort).then(|| view.read().reverse != matches!(sort, JobSort::Submitted | JobSort::Time))
    };
    let link = move || {
        view.with(|view| {
            links::jobs(&ListJobs { sort, reverse: view.sort == sort && !view.reverse, offset: 0, ..view.clone() })
        })
    };
    view! {
        <th class=class aria-sort=move || is_descending().map(|down| if down { "descending" } else { "ascending" })>
            <a href=link>{label} {move || is_descending().map(|down| icon(if down { LuArrowDown } else { LuArrowUp }))}</a>
        </th>
    }
    .into_any()
}

fn select_all(list: Memo<JobList>, Controls { selected, .. }: Controls) -> AnyView {
    let active = move || {
        list.read().jobs.iter().filter(|job| !job.state.is_final()).map(|job| job.id.clone()).collect::<Vec<_>>()
    };
    let has_all = move || {
        Some(active())
            .filter(|ids| !ids.is_empty())
            .is_some_and(|ids| ids.iter().all(|id| selected.read().contains(id)))
    };
    let toggle = move |event| selected.set(active().into_iter().filter(|_| event_target_checked(&event)).collect());
    view! { <th class="pick"><input type="checkbox" aria-label="Select all on this page" prop:checked=has_all on:change=toggle /></th> }.into_any()
}

/// The box is drawn apart from the rest, so that it keeps the focus when the job changes.
fn row(job: Memo<Job>, scope: Memo<Option<Scope>>, controls: Option<Controls>) -> AnyView {
    let id = StoredValue::new(job.read_untracked().id.clone());
    let pick = move |Controls { selected, .. }| {
        let toggle = move |event| match event_target_checked(&event) {
            true => drop(selected.write().insert(id.get_value())),
            false => drop(selected.write().remove(&id.get_value())),
        };
        view! {
            <td class="pick">
                <input
                    type="checkbox"
                    aria-label=format!("Select {}", id.get_value())
                    hidden=move || job.read().state.is_final()
                    prop:checked=move || selected.read().contains(&*id.read_value())
                    on:change=toggle
                />
            </td>
        }
    };
    view! {
        <tr>
            {move || controls.filter(|_| scope.get() == Some(Scope::Mine)).map(pick)}
            {move || cells(&job.read(), scope.get(), controls.map(|controls| controls.view))}
        </tr>
    }
    .into_any()
}

fn cells(job: &Job, scope: Option<Scope>, view: Option<Memo<ListJobs>>) -> AnyView {
    let whereabouts =
        || job.nodes.iter().map(|nodes| format!("on {nodes}")).chain(gpus(job)).collect::<Vec<_>>().join(", ");
    let details = match &job.array {
        Some(array) => {
            let id = Some(job.id.clone());
            let tasks = move || {
                let ListJobs { scope, from, to, .. } = view.map(|view| view.get()).unwrap_or_default();
                links::jobs(&ListJobs { scope, from, to, array: id.clone(), ..ListJobs::default() })
            };
            let why = job.explanation().filter(|_| job.state.is_waiting()).map(|why| format!(". {why}"));
            view! { <a class="tasks" href=tasks>{array.counts()}</a> {why} }.into_any()
        }
        None => (job.explanation().unwrap_or_else(whereabouts), estimate(job)).into_any(),
    };
    let wider = scope.map(|_| {
        view! {
            <td class="detail roomy-only">{job.partition.clone()}</td>
            <td class="detail roomy-only moment">{job.submitted.map(|at| Clock::get().moment(at))}</td>
        }
    });
    let buttons = || actions::buttons(&[job], &[Action::Hold, Action::Release, Action::Cancel], "link", || ());
    view! {
        <th scope="row">
            <a href=links::job(&job.id)>{job.name.clone()} " " <span class="detail">{job.id.to_string()}</span></a>
        </th>
        {(scope == Some(Scope::All)).then(|| view! { <td class="user">{job.user.clone()}</td> })}
        <td class="state">{badge(job)}</td>
        <td class="detail why">{details}</td>
        {wider}
        <td class="number detail">{job.array.is_none().then(|| time_used(job.clone()))}</td>
        {(scope == Some(Scope::Mine)).then(|| view! { <td class="number buttons">{buttons()}</td> })}
    }
    .into_any()
}

fn time_used(job: Job) -> impl IntoView {
    let clock = Clock::get();
    move || {
        let is_running = !job.state.is_final();
        let used = run_time(&job, clock)?;
        Some(job.time_limit.filter(|_| is_running).map_or(used.clone(), |limit| format!("{used} of {}", brief(limit))))
    }
}

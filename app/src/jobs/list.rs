//! The user's jobs, live.

use icondata_lu::{LuListChecks, LuPlus};
use leptos::prelude::*;
use portico_api::{
    events::Topic,
    jobs::{Job, JobList, ListJobs},
};
use portico_batch::duration::brief;

use super::{badge, cancel_button, gpus, run_time};
use crate::{
    data::{self, Live, rows},
    links,
    ui::{self, Clock, Heading},
};

#[component]
pub fn JobsPage() -> impl IntoView {
    let offset = data::offset();
    let jobs =
        Live::new(move || ListJobs { offset: offset.get(), ..ListJobs::default() }, &[Topic::Jobs]).show(move |list| {
            let pager =
                move || ui::pager(offset.get(), list.read().total, |offset| links::from_offset(links::JOBS, offset));
            (table(list, true), pager).into_any()
        });
    view! {
        <Heading title="Jobs">{ui::link_button("button primary", LuPlus, "New job", links::NEW_JOB)}</Heading>
        <ui::Card title="In the queue, or ended in the last day">{jobs}</ui::Card>
    }
    .into_any()
}

pub fn table(list: Memo<JobList>, offers_cancel: bool) -> AnyView {
    let none = move || {
        let first = ui::link_button("button", LuPlus, "Submit a job", links::NEW_JOB);
        let sentence = if list.read().is_partial {
            "You have no jobs in the queue."
        } else {
            "You have no jobs, and none has ended in the last day."
        };
        ui::empty(LuListChecks, sentence, Some(first))
    };
    let row = move |job: Memo<Job>| (move || row(&job.read(), offers_cancel)).into_any();
    view! {
        {move || ui::stale(list.read().stale.clone())}
        <table class="jobs" hidden=move || list.read().total == 0>
            <thead>
                <tr>
                    <th>"Job"</th>
                    <th>"State"</th>
                    <th class="grow"><span class="unseen">"Details"</span></th>
                    <th class="number">"Time"</th>
                    {offers_cancel.then(|| view! { <th><span class="unseen">"Actions"</span></th> })}
                </tr>
            </thead>
            <tbody>{rows(move || list.read().jobs.clone(), |job| &job.id, row)}</tbody>
        </table>
        {move || (list.read().total == 0).then(none)}
    }
    .into_any()
}

fn row(job: &Job, offers_cancel: bool) -> AnyView {
    let whereabouts =
        || job.nodes.iter().map(|nodes| format!("on {nodes}")).chain(gpus(job)).collect::<Vec<_>>().join(", ");
    view! {
        <tr>
            <th scope="row">
                <a href=links::job(&job.id)>{job.name.clone()} " " <span class="detail">{job.id.to_string()}</span></a>
            </th>
            <td>{badge(job)}</td>
            <td class="detail">{job.explanation().unwrap_or_else(whereabouts)}</td>
            <td class="number detail">{time_used(job.clone())}</td>
            {offers_cancel.then(|| view! { <td class="number">{cancel_button(job, "link")}</td> })}
        </tr>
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

//! One job: how it stands and why, what it uses, its output, and what it was given.

mod change;
mod facts;
mod standing;
mod tabs;

use std::time::Duration;

use icondata_lu::{LuFolder, LuPencil, LuSlidersHorizontal};
use leptos::prelude::*;
use portico_api::{
    account::Me,
    events::Topic,
    jobs::{Action, GetJob, GetJobLog, GetJobReport, Job, JobId, ListJobs, Scope},
};

use super::{actions, badge};
use crate::{
    data::{Fetched, Live, for_id},
    frame::Overview,
    links,
    ui::{self, Card, Heading},
};

#[component]
pub fn JobPage() -> impl IntoView {
    for_id(|id: JobId| {
        let (own_id, overview, is_changing) = (StoredValue::new(id.clone()), Overview::get(), RwSignal::new(false));
        let job = Live::new(move || GetJob { id: own_id.get_value() }, &[Topic::Jobs, Topic::Queue]);
        let log = Live::new(move || GetJobLog { id: own_id.get_value() }, &[Topic::Jobs, Topic::Logs]);
        let report = Live::new(move || GetJobReport { id: own_id.get_value() }, &[Topic::Jobs, Topic::Usage]);
        let with_me = move |view: fn(&Job, &Me, RwSignal<bool>) -> AnyView, job: Memo<Job>| {
            overview.me.show_if_known(move |me| (move || view(&job.read(), &me.read(), is_changing)).into_any())
        };
        let name = job.show_if_known(|job| (move || (job.read().name.clone(), " ")).into_any());
        let actions = job.show_if_known(move |job| {
            view! { <span class="leading" role="status">{move || badge(&job.read())}</span> {with_me(buttons, job)} }.into_any()
        });
        let body = job.show(move |job| {
            let told =
                move |report: Option<Memo<_>>| (standing::notices(job, report), facts::figures(job, report)).into_any();
            let panes =
                overview.me.show_if_known(move |me| match job.read_untracked().user == me.read_untracked().user {
                    true => tabs::panes(job, log),
                    false => of_someone_else(),
                });
            view! {
                {report.show_or(move |report| told(Some(report)), move || told(None))}
                <div class="columns">
                    <div class="stack">{panes}</div>
                    <Card title="Details"><dl>{move || facts::details(&job.read())}</dl></Card>
                </div>
                {ui::modal("Change this job", is_changing, move || change::form(job.get_untracked(), is_changing))}
            }
            .into_any()
        });
        view! {
            <Heading title=id.to_string() under=("Jobs", links::JOBS) name=name>{actions}</Heading>
            {overview.jobs.show_if_known(|list| (move || ui::stale(list.read().stale.clone())).into_any())}
            {body}
        }
        .into_any()
    })
}

fn of_someone_else() -> AnyView {
    // News of the queue goes only to those who look at it.
    Fetched::new(
        || Some(ListJobs { scope: Scope::All, limit: Some(0), ..ListJobs::default() }),
        &[Topic::Queue],
        Duration::ZERO,
    );
    view! { <p class="card detail">"Only its owner sees a job's output and script here."</p> }.into_any()
}

fn buttons(job: &Job, me: &Me, is_changing: RwSignal<bool>) -> AnyView {
    if job.user != me.user {
        return ().into_any();
    }
    let has_waiting = Action::Hold.suits(job) || Action::Release.suits(job);
    view! {
        {ui::link_button("button", LuFolder, "Open folder", links::folder_at(job.workdir.clone()))}
        {(!job.is_session()).then(|| ui::link_button("button", LuPencil, "Edit and resubmit", links::job_again(&job.id)))}
        {has_waiting.then(|| ui::icon_button("button", LuSlidersHorizontal, "Change", move || is_changing.set(true)))}
        {actions::buttons(&[job], &Action::ALL, "button", || ())}
    }
    .into_any()
}

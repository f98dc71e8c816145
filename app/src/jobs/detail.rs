//! One job: how it stands and why, its output, and what it was given.

use icondata_lu::LuFolder;
use leptos::prelude::*;
use portico_api::{
    events::Topic,
    files::Log,
    jobs::{Exit, GetJob, GetJobLog, Job, JobId, JobLog},
};
use portico_batch::{duration::brief, size::Mebibytes, words};

use super::{badge, cancel_button, gpus, run_time, tone};
use crate::{
    data::{Live, for_id},
    frame::Overview,
    links,
    ui::{self, Card, Clock, Heading},
};

#[component]
pub fn JobPage() -> impl IntoView {
    for_id(|id: JobId| {
        let (of_job, of_log) = (id.clone(), id.clone());
        let job = Live::new(move || GetJob { id: of_job.clone() }, &[Topic::Jobs]);
        let log = Live::new(move || GetJobLog { id: of_log.clone() }, &[Topic::Jobs, Topic::Logs]);
        let name = job.show_if_known(|job| (move || (job.read().name.clone(), " ")).into_any());
        let actions = job.show_if_known(|job| (move || actions(&job.read())).into_any());
        let body = job.show(move |job| {
            view! {
                {move || explanation(&job.read())}
                <div class="columns">
                    <div class="stack">{log.show(logs)}</div>
                    <Card title="Details"><dl>{move || details(&job.read())}</dl></Card>
                </div>
            }
            .into_any()
        });
        view! {
            <Heading title=id.to_string() under=("Jobs", links::JOBS) name=name>{actions}</Heading>
            {Overview::get().jobs.show_if_known(|list| (move || ui::stale(list.read().stale.clone())).into_any())}
            {body}
        }
        .into_any()
    })
}

fn logs(logs: Memo<JobLog>) -> AnyView {
    let card = |title, log: Memo<Log>| view! { <Card title=title>{ui::log(log)}</Card> };
    let output = Memo::new(move |_| logs.read().output.clone());
    let errors = logs.read_untracked().errors.clone();
    let errors = errors.map(|first| Memo::new(move |_| logs.read().errors.clone().unwrap_or_else(|| first.clone())));
    (card("Output", output), errors.map(|errors| card("Errors", errors))).into_any()
}

fn actions(job: &Job) -> AnyView {
    let folder = ui::link_button("button", LuFolder, "Open folder", links::folder_at(job.workdir.clone()));
    view! { <span class="leading" role="status">{badge(job)}</span> {folder} {cancel_button(job, "button")} }.into_any()
}

fn explanation(job: &Job) -> Option<AnyView> {
    Some(ui::notice(tone(job), job.explanation()?, None))
}

fn details(job: &Job) -> AnyView {
    let clock = Clock::get();
    let moment = |time: Option<_>| time.map(|time| clock.moment(time).into_any());
    let text = |text: Option<String>| text.map(IntoAny::into_any);
    let running = job.clone();
    let run_time = move || run_time(&running, clock);
    let exit = job.exit.map(|exit| match exit {
        Exit::Code(code) => format!("Code {code}"),
        Exit::Signal(signal) => format!("Signal {signal}"),
    });
    let facts = [
        ("Submitted", moment(job.submitted)),
        ("Started", moment(job.started)),
        ("Ended", moment(job.ended)),
        ("Run time", job.started.map(|_| run_time.into_any())),
        ("Time limit", text(job.time_limit.map(brief))),
        ("Node", text(job.nodes.clone())),
        ("GPUs", text(gpus(job))),
        ("CPUs", text(job.cpus.map(words::number))),
        ("Memory", text(job.memory.map(|bytes| Mebibytes(bytes >> 20).to_string()))),
        ("Partition", text(job.partition.clone())),
        ("Account", text(job.account.clone())),
        ("QoS", text(job.qos.clone())),
        ("Reason", text(job.reason.clone())),
        ("Exit", text(exit)),
    ];
    let fact = |(name, value): (&'static str, Option<AnyView>)| {
        value.map(|value| view! { <div><dt>{name}</dt> <dd>{value}</dd></div> })
    };
    facts.into_iter().map(fact).collect_view().into_any()
}

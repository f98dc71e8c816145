//! A job in figures: how well it uses what it was given, and its record.

use leptos::prelude::*;
use portico_api::jobs::{Exit, Job, Report};
use portico_batch::{
    duration::brief,
    size::Mebibytes,
    words::{self, amount, count},
};

use crate::{
    jobs::gpus,
    links,
    ui::{self, Clock, Tone},
};

pub fn memory(bytes: u64) -> String {
    Mebibytes(bytes.div_ceil(1 << 20)).to_string()
}

pub fn exit(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("Code {code}"),
        Exit::Signal(signal) => format!("Signal {signal}"),
    }
}

/// Red near a limit that ends the job.
fn toward_limit(part: u64, whole: Option<u64>) -> AnyView {
    let bar = |whole: u64| ui::bar_in(if part >= whole - whole / 20 { Tone::Bad } else { Tone::Plain }, part, whole);
    whole.map(bar).into_any()
}

pub fn figures(job: Memo<Job>, report: Option<Memo<Report>>) -> AnyView {
    let clock = Clock::get();
    let of = |whole: Option<String>| whole.map(|whole| format!("of {whole}")).unwrap_or_default();
    let used = move || {
        let (job, report) = (job.read(), report?.get());
        let memory = report
            .memory
            .map(|used| ui::figure("Memory", memory(used), of(job.memory.map(memory)), toward_limit(used, job.memory)));
        let cpu = report.busy_cpus.zip(job.cpus.filter(|cpus| *cpus > 0)).map(|(busy, cpus)| {
            let percent = ((busy / cpus as f64 * 100.0).round() as u64).min(100);
            let bar = ui::bar_in(if percent < 50 { Tone::Wait } else { Tone::Plain }, percent, 100);
            ui::figure("CPU", format!("{percent}%"), of(Some(count(cpus, "CPU"))), bar)
        });
        Some((memory, cpu))
    };
    let time = move || {
        let job = job.read();
        let seconds = job.run_time((!job.state.is_final()).then(|| clock.now()))?;
        Some(ui::figure("Time", brief(seconds), of(job.time_limit.map(brief)), toward_limit(seconds, job.time_limit)))
    };
    let cost = move || {
        let cost = report?.get().cost?;
        // Slurm lets a job run a little past its limit.
        let most = cost
            .most
            .filter(|most| *most >= cost.so_far)
            .map(|most| format!(" of at most {}", amount(most, f64::ceil)))
            .unwrap_or_default();
        let bar = cost.most.map(|most| ui::bar((cost.so_far * 1e3) as u64, (most * 1e3) as u64));
        Some(ui::figure("Cost", amount(cost.so_far, f64::ceil), format!("{}{most}", cost.unit), bar.into_any()))
    };
    view! { <div class="figures">{used} {time} {cost}</div> }.into_any()
}

pub fn details(job: &Job) -> AnyView {
    let clock = Clock::get();
    let moment = |time: Option<_>| time.map(|time| clock.moment(time).into_any());
    let text = |text: Option<String>| text.map(IntoAny::into_any);
    let waited = job
        .started
        .zip(job.submitted)
        .and_then(|(start, submit)| u64::try_from(start.as_second() - submit.as_second()).ok());
    let nodes = job.nodes.clone().map(|nodes| view! { <a class="node" href=links::CLUSTER>{nodes}</a> }.into_any());
    let facts = [
        ("Owner", text(Some(job.user.clone()))),
        ("Submitted", moment(job.submitted)),
        ("Waited", text(waited.map(brief))),
        ("Ended", moment(job.ended)),
        ("Time limit", text(job.time_limit.map(brief))),
        (if job.node_count > Some(1) { "Nodes" } else { "Node" }, nodes),
        ("GPUs", text(gpus(job))),
        ("CPUs", text(job.cpus.map(words::number))),
        ("Memory", text(job.memory.map(memory))),
        ("Partition", text(job.partition.clone())),
        ("Account", text(job.account.clone())),
        ("QoS", text(job.qos.clone())),
        ("Reason", text(job.reason.clone().filter(|_| !job.state.is_final()))),
        ("Exit", text(job.exit.map(exit))),
    ];
    let fact = |(name, value): (&'static str, Option<AnyView>)| {
        value.map(|value| view! { <div><dt>{name}</dt> <dd>{value}</dd></div> })
    };
    facts.into_iter().map(fact).collect_view().into_any()
}

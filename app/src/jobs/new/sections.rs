//! The parts of the form that depend on what this user may ask for. A single machine hands out only GPUs and time.

use std::time::Duration;

use leptos::{html, prelude::*};
use portico_api::{events::Topic, jobs::ListJobs};
use portico_batch::{
    Field, dependency,
    form::{Picked, Ticked, Typed},
    script::{self, software::Environment},
};

use super::{fields::Form, modules};
use crate::{data::Fetched, ui};

pub fn all(form: Form) -> AnyView {
    let (draft, policy) = (form.draft, form.policy.get_untracked());
    let is_cluster = !policy.partitions.is_empty();
    let has_gpus = policy.shapes.iter().any(|shape| !shape.gpus.is_empty());
    let gpus = || view! { <div class="fields two-to-one">{form.picked("GPU model", Picked::GpuModel)} {form.typed("GPUs", Typed::Gpus)}</div> };
    let sizes = || (form.typed("CPUs", Typed::Cpus), form.typed("Memory", Typed::Memory));
    view! {
        <div class="fields">
            {form.picked("Account", Picked::Account)} {form.picked("Partition", Picked::Partition)} {form.picked("QoS", Picked::Qos)}
            {form.picked("Reservation", Picked::Reservation)}
        </div>
        {has_gpus.then(gpus)}
        {draft.findings(&[Field::Account, Field::Partition, Field::Qos, Field::Reservation, Field::Gpus])}
        <div class="fields">{is_cluster.then(sizes)} {form.typed("Time limit", Typed::Time)}</div>
        {draft.findings(&[Field::Cpus, Field::Memory, Field::Time])}
        {modules::field(draft)}
        {draft.findings(&[Field::Modules])}
        {environment(form)}
        {is_cluster.then(|| several(form))}
        {draft.findings(&[Field::Nodes])}
        {is_cluster.then(|| timing(form))}
        {draft.findings(&[Field::Array, Field::Dependency, Field::Begin])}
        {the_rest(form, is_cluster)}
        {draft.findings(&[Field::Mail, Field::Output, Field::Features, Field::NodeNames])}
    }
    .into_any()
}

/// It opens by itself when it comes to hold something.
fn section(title: &'static str, is_used: impl Fn() -> bool + Send + Sync + 'static, content: AnyView) -> AnyView {
    let (element, is_used) = (NodeRef::<html::Details>::new(), Memo::new(move |_| is_used()));
    Effect::new(move || element.get().iter().filter(|_| is_used.get()).for_each(|details| details.set_open(true)));
    view! { <details node_ref=element><summary>{title}</summary> <div class="form">{content}</div></details> }
        .into_any()
}

fn has_any(form: Form, names: &'static [&'static str]) -> impl Fn() -> bool + Send + Sync + 'static {
    move || names.iter().any(|name| form.draft.options.read().get(name).is_some())
}

fn environment(form: Form) -> AnyView {
    let is_used = move || {
        [Environment::Conda, Environment::Virtual].iter().any(|kind| kind.name(&form.draft.script.read()).is_some())
    };
    let content = view! {
        <div class="fields">
            {form.advised("Conda environment", Typed::Environment(Environment::Conda), "Its name or its folder")}
            {form.advised("Virtual environment", Typed::Environment(Environment::Virtual), "Its folder, such as ~/venv")}
        </div>
    };
    section("Conda or virtual environment", is_used, content.into_any())
}

fn several(form: Form) -> AnyView {
    let content = view! {
        <div class="fields">
            {form.typed("Nodes", Typed::Nodes)} {form.typed("Tasks", Typed::Tasks)} {form.typed("Tasks per node", Typed::TasksPerNode)}
        </div>
        <div class="fields">{form.picked("Count memory per", Picked::MemoryPer)} <div class="ticks">{form.ticked("Take whole nodes", Ticked::WholeNodes)}</div></div>
    };
    let options = &["nodes", "ntasks", "ntasks-per-node", "mem-per-cpu", "mem-per-gpu", "exclusive"];
    section("Several nodes or tasks", has_any(form, options), content.into_any())
}

fn timing(form: Form) -> AnyView {
    let content = view! {
        <div class="fields">
            {form.advised("Array", Typed::Array, "Task numbers, such as 1-100")} {form.advised("At once", Typed::Throttle, "The most tasks to run together")}
        </div>
        <div class="fields">{form.advised("Dependencies", Typed::Dependency, "Pick a job below")} {form.start_time()}</div>
        <div class="fields">{dependency_picker(form)}</div>
    };
    section("Array, dependencies and start time", has_any(form, &["array", "dependency", "begin"]), content.into_any())
}

fn dependency_picker(form: Form) -> AnyView {
    let jobs = Fetched::new(
        || Some(ListJobs { group: true, quick: true, ..ListJobs::default() }),
        &[Topic::Jobs],
        Duration::ZERO,
    );
    let (kind, chosen) = (RwSignal::new(dependency::KINDS[0].0.to_owned()), RwSignal::new(String::new()));
    let kinds = dependency::KINDS.iter().take(5).map(|(kind, words)| (kind.to_string(), words.to_string())).collect();
    let choices = Signal::derive(move || {
        let active: Vec<_> =
            jobs.value().into_iter().flat_map(|list| list.jobs).filter(|job| !job.state.is_final()).collect();
        let first =
            (String::new(), if active.is_empty() { "You have none in the queue" } else { "Choose…" }.to_owned());
        // A plus sign would mean a delay here, so a heterogeneous job goes by its parts' own numbers.
        let id = |job: &portico_api::jobs::Job| if job.array.is_some() { job.id.base() } else { job.raw_id };
        [first]
            .into_iter()
            .chain(active.iter().map(|job| (id(job).to_string(), format!("{} ({})", job.name, job.id))))
            .collect()
    });
    let add = move |id: String| {
        let written = form.draft.options.read_untracked().get("dependency").unwrap_or_default().to_owned();
        let join = if written.is_empty() {
            ""
        } else if written.contains('?') {
            "?"
        } else {
            ","
        };
        if !id.is_empty() {
            form.draft.edit(|script| {
                script::set(script, "dependency", Some(&format!("{written}{join}{}:{id}", kind.get_untracked())))
            });
        }
        chosen.set(id);
        request_animation_frame(move || drop(chosen.try_set(String::new())));
    };
    (
        ui::select("Wait until a job", Signal::stored(kinds), kind.into(), Default::default(), move |new| {
            kind.set(new)
        }),
        ui::select("Add one of my jobs", choices, chosen.into(), Default::default(), add),
    )
        .into_any()
}

fn the_rest(form: Form, is_cluster: bool) -> AnyView {
    let mail = || {
        view! {
            <div class="fields">
                {form.advised("E-mail address", Typed::MailUser, "Otherwise that of your account")}
                <fieldset class="ticks">
                    <legend>"Send mail when it"</legend>
                    {form.ticked("Begins", Ticked::Mail("BEGIN"))} {form.ticked("Ends", Ticked::Mail("END"))} {form.ticked("Fails", Ticked::Mail("FAIL"))}
                </fieldset>
            </div>
        }
    };
    let nodes = || {
        view! {
            <div class="fields">
                {form.typed("Node features", Typed::Features)}
                {form.advised("Nodes to use", Typed::WantedNodes, "Such as n[01-04]")} {form.typed("Nodes to avoid", Typed::ExcludedNodes)}
            </div>
        }
    };
    let content = view! {
        {is_cluster.then(mail)}
        <div class="fields">
            {form.advised("Output file", Typed::Output, "%j is the job's id, and %a the task's")}
            {form.advised("Error file", Typed::Errors, "Otherwise errors go with the output")}
        </div>
        {is_cluster.then(nodes)}
    };
    let options = &["mail-user", "mail-type", "output", "error", "constraint", "nodelist", "exclude"];
    section(
        if is_cluster { "E-mail, output and node features" } else { "Output" },
        has_any(form, options),
        content.into_any(),
    )
}

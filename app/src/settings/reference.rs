//! The API's reference, as the portal itself describes it.

use std::sync::Arc;

use icondata_lu::LuDownload;
use leptos::prelude::*;
use portico_api::{
    BASE,
    reference::{GetReference, Member, NamedType, OPENAPI_PATH, Operation, Reference, Shape},
};

use crate::{
    data::Live,
    links,
    ui::{Card, Heading, icon},
};

const CONVENTIONS: &str = "Send a token as `Authorization: Bearer TOKEN`. A POST takes its fields as JSON, and any other \
    request in its URL. Times are RFC 3339 and sizes are bytes. Lists take `offset` and `limit`, which is 200 unless you \
    say otherwise. Replies may gain fields. An error is a `Problem`, in the form of RFC 9457.";

#[component]
pub fn ReferencePage() -> impl IntoView {
    let origin = RwSignal::new(String::new());
    Effect::new(move || origin.set(location().origin().unwrap_or_default()));
    let example = move || {
        format!(
            "# ~/.portico-header, mode 600, holds: Authorization: Bearer TOKEN\ncurl -H @$HOME/.portico-header {}{BASE}/jobs",
            origin.read()
        )
    };
    view! {
        <Heading title="API reference" under=("Settings", links::SETTINGS)>
            <a class="button" href=OPENAPI_PATH download>{icon(LuDownload)} "OpenAPI document"</a>
        </Heading>
        <Card title="Calling it">
            <p class="prose">{prose(CONVENTIONS)}</p>
            <pre class="text" tabindex="0"><code>{example}</code></pre>
        </Card>
        {Live::new(|| GetReference {}, &[]).show(|reference| everything(reference.get_untracked()))}
    }
    .into_any()
}

fn everything(reference: Arc<Reference>) -> AnyView {
    let feature =
        |operations: &[Operation]| section(&operations[0].feature, operations.iter().map(operation).collect());
    let features: Vec<_> = reference.operations.chunk_by(|a, b| a.feature == b.feature).map(feature).collect();
    (features, section("Types", reference.types.iter().map(named_type).collect())).into_any()
}

fn section(title: &str, entries: Vec<AnyView>) -> AnyView {
    view! { <section class="card reference" aria-label=title.to_owned()><h2>{title.to_owned()}</h2> {entries}</section> }.into_any()
}

fn operation(operation: &Operation) -> AnyView {
    let Operation { method, path, about, needs, fields, status, reply, .. } = operation;
    let reply = reply.as_ref().map(|reply| (" with ", shape(reply)));
    view! {
        <article>
            <div>
                <h3><code>{format!("{method} {BASE}{path}")}</code></h3>
                <p class="prose">{prose(about)}</p>
                <p class="detail prose">{format!("Needs {needs}. Answers {status}")} {reply} "."</p>
            </div>
            {members(fields)}
        </article>
    }
    .into_any()
}

fn named_type(named: &NamedType) -> AnyView {
    view! {
        <article id=named.name.clone()>
            <div><h3><code>{named.name.clone()}</code></h3> <p class="prose">{prose(&named.about)}</p></div>
            {members(&named.members)}
        </article>
    }
    .into_any()
}

fn members(members: &[Member]) -> Option<AnyView> {
    let member = |member: &Member| {
        view! {
            <li>
                <code>{member.name.clone()}</code> " "
                <span class="detail">{member.shape.as_ref().map(shape)} {member.is_optional.then_some(", optional")}</span>
                " " {prose(&member.about)}
            </li>
        }
    };
    (!members.is_empty())
        .then(|| view! { <ul class="prose">{members.iter().map(member).collect_view()}</ul> }.into_any())
}

fn shape(Shape { words, see }: &Shape) -> AnyView {
    match see {
        Some(name) => view! { <a href=format!("#{name}") rel="external">{words.clone()}</a> }.into_any(),
        None => words.clone().into_any(),
    }
}

/// What is between backticks is code.
fn prose(text: &str) -> Vec<AnyView> {
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => part.to_owned().into_any(),
        _ => view! { <code>{part.to_owned()}</code> }.into_any(),
    };
    text.split('`').enumerate().filter(|(_, part)| !part.is_empty()).map(part).collect()
}

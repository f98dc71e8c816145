//! Templates to start from, and keeping the draft as one.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use portico_api::{
    Code,
    events::Topic,
    templates::{DeleteTemplate, GetTemplate, ListTemplates, SaveTemplate, Source, Template, TemplateList},
};

use super::{draft::Draft, open::Opener};
use crate::{
    data::{Fetched, call},
    frame::{Dialog, Question, Toasts},
    ui,
};

pub fn chooser(draft: Draft, opener: Opener) -> AnyView {
    let list = Fetched::new(|| Some(ListTemplates {}), &[Topic::Templates], Duration::ZERO).show(
        move |TemplateList { templates }| {
            let group = |title, source| {
                let rows: Vec<_> = templates
                    .iter()
                    .filter(|template| template.source == source)
                    .map(|template| row(template.clone(), opener))
                    .collect();
                (!rows.is_empty())
                    .then(|| view! { <h3 class="detail">{title}</h3> <ul class="choices" aria-label=title>{rows}</ul> })
            };
            (group("Yours", Source::Own), group("This site's", Source::Site), group("Built in", Source::BuiltIn))
                .into_any()
        },
    );
    (list, opener.failure(), saver(draft)).into_any()
}

fn row(Template { source, name, description }: Template, opener: Opener) -> AnyView {
    let delete = (source == Source::Own).then(|| {
        let question = Question {
            title: format!("Delete the template {name}?"),
            consequence: "Jobs that were made from it are not touched.".to_owned(),
            yes: "Delete",
            no: "Keep it",
        };
        ui::button("link", "Delete", &name, Dialog::before(question, DeleteTemplate { name: name.clone() }))
    });
    let request = GetTemplate { source, name: name.clone() };
    view! {
        <li><button on:click=move |_| opener.open(request.clone(), |script| script)><strong>{name}</strong> <span class="detail">{description}</span></button> {delete}</li>
    }
    .into_any()
}

fn saver(draft: Draft) -> AnyView {
    let (name, failure) = (
        RwSignal::new(draft.options.read_untracked().get("job-name").unwrap_or_default().to_owned()),
        RwSignal::new(String::new()),
    );
    let (dialog, toasts) = (expect_context::<Dialog>(), expect_context::<Toasts>());
    let save = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let request = SaveTemplate { name: name.get(), script: draft.script.get(), replace: false };
        spawn_local(async move {
            let question = Question {
                title: format!("Replace the template {}?", request.name),
                consequence: "What it holds now is lost.".to_owned(),
                yes: "Replace",
                no: "Keep it",
            };
            let outcome = match call(request.clone()).await {
                Err(problem) if problem.code == Code::Conflict && !dialog.ask(question).await => return,
                Err(problem) if problem.code == Code::Conflict => {
                    call(SaveTemplate { replace: true, ..request.clone() }).await
                }
                outcome => outcome,
            };
            failure.try_set(outcome.as_ref().err().map(|problem| problem.detail.clone()).unwrap_or_default());
            outcome.iter().for_each(|()| toasts.tell(format!("Saved as the template {}.", request.name)));
        });
    };
    view! {
        <form class="beside" on:submit=save>
            {ui::text_field("Save this script as", name, move || failure.get(), move || !failure.read().is_empty(), move |text| name.set(text))}
            <button class="button">"Save"</button>
        </form>
    }
    .into_any()
}

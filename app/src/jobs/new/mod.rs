//! A new job: the form, the script, and submitting it.

mod draft;
mod editor;
mod fields;
mod modules;
mod open;
mod sections;
mod submit;
mod templates;

use std::time::Duration;

use icondata_lu::{LuBookmark, LuFolderOpen};
use leptos::{prelude::*, task::spawn_local};
use portico_api::{
    Problem, UserPath,
    cluster::ListPartitions,
    events::Topic,
    jobs::{CheckJob, GetLimits},
};
use portico_batch::{Field, form::Typed};

use self::open::Opener;
pub use self::{draft::Draft, editor::painted, fields::Form};
use crate::{
    data::{Fetched, Live, TYPING, call, pause},
    links,
    ui::{self, Clock, Heading},
};

#[component]
pub fn NewJobPage() -> impl IntoView {
    let (draft, clock) = (Draft::resume(), Clock::get());
    let opener = Opener::new(draft);
    let limits = Live::new(|| GetLimits {}, &[Topic::Tiles]);
    let free = Fetched::new(|| Some(ListPartitions {}), &[Topic::Cluster], Duration::ZERO);
    let partitions = Memo::new(move |_| free.value().map(|list| list.partitions).unwrap_or_default());
    let folder = Memo::new(move |_| draft.folder.read().trim().parse::<UserPath>());
    check_surroundings(draft, folder);
    let folder_hint = move || {
        let moved = draft.options.read().get("chdir").map(|to| format!("The script's --chdir moves the job to {to}"));
        folder.get().err().map(|problem| problem.detail).or(moved).unwrap_or_default()
    };
    let is_folder_wrong = move || folder.read().is_err() || draft.is_refused(Some(Field::Workdir));
    view! {
        <Heading title="New job" under=("Jobs", links::JOBS)>
            {ui::icon_button("button", LuFolderOpen, "Open a script", move || opener.is_browsing.set(true))}
            {ui::icon_button("button", LuBookmark, "Templates", move || opener.shows_templates.set(true))}
        </Heading>
        {opener.notices()}
        <fieldset class="columns even" disabled=move || !clock.is_awake()>
            <section class="card" aria-label="Resources">
                <p class="detail" hidden=move || draft.is_readable.get()>"The form waits until the marked line of the script is mended."</p>
                <fieldset class="form" disabled=move || !draft.is_readable.get()>
                    <div class="fields">
                        {fields::typed(draft, "Name", Typed::Name, None, "")}
                        {ui::text_field("Folder", draft.folder, folder_hint, is_folder_wrong, move |text| draft.folder.set(text))}
                    </div>
                    {draft.findings(&[Field::Workdir])}
                    {limits.show(move |policy| sections::all(Form::new(draft, policy, partitions.into())))}
                </fieldset>
            </section>
            <div class="stack follows">{editor::editor(draft, opener)} {submit::card(draft, folder)}</div>
        </fieldset>
        {ui::modal("Open a script", opener.is_browsing, move || opener.browser())}
        {ui::modal("Templates", opener.shows_templates, move || templates::chooser(draft, opener))}
    }
    .into_any()
}

/// Limits are checked here at each keystroke. Folders and modules only the worker can see.
fn check_surroundings(draft: Draft, folder: Memo<Result<UserPath, Problem>>) {
    let request = Memo::new(move |_| {
        Some(CheckJob { script: draft.script.get(), workdir: folder.get().ok()?, only_surroundings: true })
    });
    Effect::new(move || {
        let Some(own) = request.get() else { return draft.of_surroundings.set(Default::default()) };
        spawn_local(async move {
            let is_current = || request.try_with_untracked(|now| now.as_ref() == Some(&own)) == Some(true);
            pause(TYPING).await;
            if is_current() {
                let verdict = call(own.clone()).await.unwrap_or_default();
                is_current().then(|| draft.of_surroundings.set((verdict, own.script.clone())));
            }
        });
    });
}

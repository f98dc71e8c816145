//! A new job: the form, the script, and submitting it.

use icondata_lu::LuSend;
use leptos::{prelude::*, task::spawn_local};
use leptos_router::hooks::use_navigate;
use portico_api::{
    Code, Problem, UserPath,
    events::Topic,
    jobs::{GetLimits, IDEMPOTENCY_HEADER, SubmitJob},
};
use portico_batch::{form::Typed, script, words::count};

use super::{draft::Draft, fields};
use crate::{
    data::{Live, call_with_header},
    frame::Toasts,
    links,
    ui::{self, Clock, Heading, icon},
};

#[component]
pub fn NewJobPage() -> impl IntoView {
    let (draft, clock) = (Draft::resume(), Clock::get());
    let limits = Live::new(|| GetLimits {}, &[Topic::Tiles]);
    let folder = Memo::new(move |_| draft.folder.read().trim().parse::<UserPath>());
    let folder_hint = move || {
        let moved = draft.options.read().get("chdir").map(|to| format!("The script's --chdir moves the job to {to}"));
        folder.get().err().map(|problem| problem.detail).or(moved).unwrap_or_default()
    };
    view! {
        <Heading title="New job" under=("Jobs", links::JOBS) />
        <fieldset class="columns even" disabled=move || !clock.is_awake()>
            <section class="card" aria-label="Resources">
                // The fields cannot write into a script that cannot be read.
                <fieldset class="form" disabled=move || script::options(&draft.script.read()).is_err()>
                    <div class="fields">
                        {fields::typed(draft, "Name", Typed::Name, None)}
                        {ui::text_field("Folder", draft.folder, folder_hint, move || folder.read().is_err(), move |text| draft.folder.set(text))}
                    </div>
                    {limits.show(move |policy| fields::resources(draft, policy))}
                </fieldset>
                {fields::findings(draft)}
            </section>
            <div class="stack">
                <div class="card">
                    <header>
                        <h2><label for="script">"Script"</label></h2>
                        <span class="detail actions">"Edit here or in the form: they stay in step"</span>
                    </header>
                    <textarea
                        id="script"
                        class="text"
                        rows="16"
                        wrap="off"
                        spellcheck="false"
                        autocapitalize="off"
                        prop:value=draft.script
                        on:input=move |event| draft.script.set(event_target_value(&event))
                    >
                        {draft.script.get_untracked()}
                    </textarea>
                </div>
                {submit_card(draft, folder)}
            </div>
        </fieldset>
    }
    .into_any()
}

fn submit_card(draft: Draft, folder: Memo<Result<UserPath, Problem>>) -> AnyView {
    let (failure, is_sending) = (RwSignal::new(None::<Problem>), RwSignal::new(false));
    let (toasts, navigate) = (expect_context::<Toasts>(), StoredValue::new(use_navigate()));
    // The same job sent again, after an answer was lost, has the same key and is not queued twice.
    let key = StoredValue::new(String::new());
    let new_key =
        move || key.try_set_value(format!("{}-{}", js_sys::Date::now() as u64, (js_sys::Math::random() * 1e15) as u64));
    Effect::new(move || {
        draft.script.track();
        draft.folder.track();
        new_key();
        failure.set(None);
    });
    let submit = move |force| {
        let Ok(workdir) = folder.get_untracked() else { return };
        let (request, key) = (SubmitJob { script: draft.script.get_untracked(), workdir, force }, key.get_value());
        let kept_as = draft.storage_key.get_value();
        is_sending.set(true);
        spawn_local(async move {
            match call_with_header(request, Some((IDEMPOTENCY_HEADER, &key))).await {
                Ok(job) => {
                    Draft::discard(&kept_as);
                    job.notes.into_iter().for_each(|note| toasts.warn(note));
                    navigate.try_with_value(|navigate| navigate(&links::job(&job.id), Default::default()));
                }
                Err(problem) => {
                    // The user is told to look before they try again, so their next try is meant.
                    if problem.code == Code::OutcomeUnknown {
                        new_key();
                    }
                    failure.try_set(Some(problem));
                }
            }
            is_sending.try_set(false);
        });
    };
    let unreadable = move || draft.unreadable.read().len() + usize::from(folder.read().is_err());
    let to_fix = Memo::new(move |_| unreadable() + draft.verdict.read().problems.len());
    let standing = move || match to_fix.get() {
        0 => if is_sending.get() { "Submitting…" } else { "Its page opens next, and follows its output." }.into_any(),
        things => {
            let anyway = (unreadable() == 0).then(|| ui::button("link", "Submit anyway", "", move || submit(true)));
            (format!("{} to fix first. ", count(things as u64, "thing")), anyway).into_any()
        }
    };
    view! {
        <div class="card">
            <header>
                <p id="standing" class="detail">{standing}</p>
                <button
                    class="button primary actions"
                    aria-describedby="standing"
                    disabled=move || { to_fix.get() > 0 || is_sending.get() }
                    on:click=move |_| submit(false)
                >
                    {icon(LuSend)} "Submit"
                </button>
            </header>
            {move || failure.read().as_ref().map(ui::failure)}
        </div>
    }
    .into_any()
}

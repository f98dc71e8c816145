//! Narrows a list by words, state and dates.

use jiff::{SignedDuration, Timestamp};
use leptos::{prelude::*, task::spawn_local};
use leptos_router::{NavigateOptions, hooks::use_navigate};
use portico_api::jobs::{ListJobs, Scope, USUAL_HISTORY};

use crate::{
    data::{TYPING, pause},
    links,
    ui::{self, Clock},
};

const STATES: [(&str, &str); 6] = [
    ("", "Any"),
    ("running", "Running"),
    ("waiting", "Waiting"),
    ("completed", "Completed"),
    ("failed", "Failed"),
    ("cancelled", "Cancelled"),
];

pub fn filters(view: Memo<ListJobs>) -> AnyView {
    let (navigate, clock) = (StoredValue::new(use_navigate()), Clock::get());
    let go = move |to: ListJobs| {
        let options = NavigateOptions { replace: true, scroll: false, ..Default::default() };
        navigate.with_value(|navigate| navigate(&links::jobs(&ListJobs { offset: 0, ..to }), options));
    };
    let (text, in_address) = (RwSignal::new(view.get_untracked().search), Memo::new(move |_| view.get().search));
    // The address catches up with the field, and must not then undo what has been typed since.
    let sent = StoredValue::new(None);
    Effect::new(move || {
        if sent.write_value().take() != Some(in_address.get()) {
            text.set(in_address.get());
        }
    });
    let on_search = move |search: String| {
        text.set(search.clone());
        spawn_local(async move {
            pause(TYPING).await;
            if text.try_get_untracked().as_ref() == Some(&search) {
                sent.set_value(Some(search.clone()));
                go(ListJobs { search, ..view.get_untracked() });
            }
        });
    };
    let scope = Memo::new(move |_| view.read().scope);
    let states = Signal::derive(move || {
        let offered = &STATES[..if scope.get() == Scope::All { 3 } else { STATES.len() }];
        offered.iter().map(|(value, text)| (value.to_string(), text.to_string())).collect()
    });
    let state =
        ui::select("State", states, Signal::derive(move || view.get().state), Default::default(), move |state| {
            go(ListJobs { state, ..view.get_untracked() })
        });
    let dates = move || {
        let to = move || view.read().to.unwrap_or_else(|| untrack(|| clock.now()));
        let from = move || view.read().from.or(to().checked_sub(USUAL_HISTORY).ok()).unwrap_or_default();
        (
            date("From", from, "00:00", move |from| go(ListJobs { from, ..view.get_untracked() })),
            date("To", to, "23:59:59", move |to| {
                // The start stays as it is shown, unless that would come after the end.
                let from = Some(untrack(from)).filter(|from| to.is_none_or(|to| *from <= to));
                go(ListJobs {
                    to,
                    from: from.or(to.and_then(|to| to.checked_sub(SignedDuration::from_secs(86_399)).ok())),
                    ..view.get_untracked()
                })
            }),
        )
    };
    let array = move || {
        let all = links::jobs(&ListJobs { array: None, offset: 0, ..view.get() });
        view.get().array.map(|id| view! { <a class="chip" href=all>{format!("Tasks of array {id}")} <span aria-label="Show all jobs">"×"</span></a> })
    };
    view! {
        <fieldset class="search" role="search" disabled=move || !clock.is_awake()>
            {ui::text_field("Search", text, String::new, || false, on_search)}
            {state}
            {move || (scope.get() == Scope::History).then(dates)}
            {array}
        </fieldset>
    }
    .into_any()
}

/// A day in the browser's zone, which stands for that time of it.
fn date(
    label: &'static str,
    moment: impl Fn() -> Timestamp + Send + 'static,
    time: &'static str,
    choose: impl Fn(Option<Timestamp>) + Send + 'static,
) -> AnyView {
    let clock = Clock::get();
    let day = move || clock.to_field(moment()).split('T').next().unwrap_or_default().to_owned();
    // A year that is half typed is not a date yet.
    let on_change = move |event| {
        Clock::from_field(&format!("{}T{time}", event_target_value(&event))).into_iter().for_each(|at| choose(Some(at)))
    };
    view! {
        <div class="field"><label for=label>{label}</label> <input id=label type="date" prop:value=day on:change=on_change /></div>
    }
    .into_any()
}

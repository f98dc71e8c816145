//! Icons, buttons and links.

use icondata_core::Icon;
use leptos::prelude::*;
use portico_api::DEFAULT_LIMIT;
use portico_batch::words::number;

use super::Clock;

pub fn icon(icon: Icon) -> impl IntoView {
    view! { <svg class="icon" viewBox="0 0 24 24" aria-hidden="true" inner_html=icon.data></svg> }
}

/// `target` completes the label for those who cannot see what the button stands beside.
pub fn button(
    class: &'static str,
    label: &'static str,
    target: &str,
    mut press: impl FnMut() + Send + 'static,
) -> AnyView {
    let (clock, name) = (Clock::get(), (!target.is_empty()).then(|| format!("{label} {target}")));
    view! {
        <button type="button" class=class aria-label=name disabled=move || !clock.is_awake() on:click=move |_| press()>
            {label}
        </button>
    }
    .into_any()
}

pub fn icon_button(
    class: &'static str,
    picture: Icon,
    label: impl Into<String>,
    mut press: impl FnMut() + Send + 'static,
) -> AnyView {
    let clock = Clock::get();
    view! {
        <button type="button" class=class disabled=move || !clock.is_awake() on:click=move |_| press()>
            {icon(picture)} {label.into()}
        </button>
    }
    .into_any()
}

pub fn link_button(class: &'static str, picture: Icon, label: &'static str, href: impl Into<String>) -> AnyView {
    view! { <a class=class href=href.into()>{icon(picture)} {label}</a> }.into_any()
}

/// Links to the pages before and after, for a list that does not fit on one.
pub fn pager(offset: usize, total: usize, link: impl Fn(usize) -> String) -> Option<AnyView> {
    let end = offset.saturating_add(DEFAULT_LIMIT).min(total);
    let before = (offset > 0).then(|| link(offset.min(total).saturating_sub(DEFAULT_LIMIT)));
    let after = (end < total).then(|| link(end));
    before.as_ref().or(after.as_ref())?;
    let range = format!("{} to {} of {}", number(end.min(offset + 1) as u64), number(end as u64), number(total as u64));
    let step = |label, href: Option<String>| href.map(|href| view! { <a class="button" href=href>{label}</a> });
    let links = view! {
        <nav class="pager" aria-label="Pages">
            <span class="detail">{range}</span> {step("Previous", before)} {step("Next", after)}
        </nav>
    };
    Some(links.into_any())
}

/// `hint` is what is wrong if `is_invalid`, and otherwise advice.
pub fn text_field(
    label: &'static str,
    text: RwSignal<String>,
    hint: impl Fn() -> String + Send + 'static,
    is_invalid: impl Fn() -> bool + Send + 'static,
    on_input: impl Fn(String) + Send + 'static,
) -> AnyView {
    let id = label.to_lowercase().replace(' ', "-");
    view! {
        <div class="field">
            <label for=id.clone()>{label}</label>
            <input
                id=id.clone()
                value=text.get_untracked()
                prop:value=text
                autocomplete="off"
                spellcheck="false"
                aria-describedby=format!("{id}-hint")
                aria-invalid=move || is_invalid().then_some("true")
                on:input=move |event| on_input(event_target_value(&event))
            />
            <span id=format!("{id}-hint") class="detail">{hint}</span>
        </div>
    }
    .into_any()
}

/// Each choice is a value and its text.
pub fn select(
    label: &'static str,
    choices: Signal<Vec<(String, String)>>,
    value: Signal<String>,
    (hint, is_invalid): (Signal<String>, Signal<bool>),
    choose: impl Fn(String) + Send + 'static,
) -> AnyView {
    let option = move |choice: Memo<(String, String)>| {
        let own = choice.get_untracked().0;
        let is_chosen = Signal::derive(move || value.with(|value| *value == choice.read().0));
        view! { <option value=own selected=is_chosen.get_untracked() prop:selected=is_chosen>{move || choice.get().1}</option> }.into_any()
    };
    let id = label.to_lowercase().replace(' ', "-");
    view! {
        <div class="field">
            <label for=id.clone()>{label}</label>
            <select
                id=id.clone()
                aria-describedby=format!("{id}-hint")
                aria-invalid=move || is_invalid.get().then_some("true")
                on:change=move |event| choose(event_target_value(&event))
            >
                {crate::data::rows(move || choices.get(), |choice| &choice.0, option)}
            </select>
            <span id=format!("{id}-hint") class="detail">{hint}</span>
        </div>
    }
    .into_any()
}

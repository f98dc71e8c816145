//! The modules that a script loads, and a search for more.

use std::time::Duration;

use leptos::{ev::KeyboardEvent, prelude::*};
use portico_api::modules::{ListModules, Module};
use portico_batch::script::{self, software};

use super::draft::Draft;
use crate::data::Fetched;

const MOST_SHOWN: usize = 8;
const BETWEEN_KEYS: Duration = Duration::from_millis(40);

pub fn field(draft: Draft) -> AnyView {
    let (text, is_open, active) = (RwSignal::new(String::new()), RwSignal::new(false), RwSignal::new(0));
    let loaded =
        Memo::new(move |_| software::modules(&draft.script.read()).into_iter().map(str::to_owned).collect::<Vec<_>>());
    let any = Fetched::once(ListModules { limit: Some(0), ..ListModules::default() });
    let search = move || is_open.get().then(|| ListModules { search: text.get(), offset: 0, limit: Some(MOST_SHOWN) });
    let found = Fetched::new(search, &[], BETWEEN_KEYS);
    // An answer to earlier keys may still be showing, and Enter must not take a module from that.
    let offered = Memo::new(move |_| {
        let (typed, all) =
            (text.read().trim().to_lowercase(), found.value().map(|list| list.modules).unwrap_or_default());
        all.into_iter()
            .filter(|module| format!("{}\n{}", module.name, module.description).to_lowercase().contains(&typed))
            .collect::<Vec<_>>()
    });
    let add = move |names: Vec<String>| {
        draft.edit(|script| names.iter().fold(script.to_owned(), |script, name| software::add_module(&script, name)));
        text.set(String::new());
        is_open.set(false);
    };
    let add_module = move |module: Module| add(module.needs.into_iter().chain([module.name]).collect());
    let on_key = move |event: KeyboardEvent| {
        match event.key().as_str() {
            "ArrowDown" if !is_open.get() => is_open.set(true),
            "ArrowDown" => active.set((active.get() + 1).min(offered.read().len().saturating_sub(1))),
            "ArrowUp" => active.set(active.get().saturating_sub(1)),
            "Escape" => is_open.set(false),
            "Enter" => match offered.get().into_iter().nth(active.get()) {
                Some(module) => add_module(module),
                None => add(text.get().split_whitespace().map(str::to_owned).collect()),
            },
            _ => return,
        }
        event.prevent_default();
    };
    let chip = move |name: String| {
        let (label, own) = (format!("Remove {name}"), name.clone());
        view! { <button type="button" class="chip" aria-label=label on:click=move |_| draft.edit(|script| software::remove_module(script, &own))>{name} " ×"</button> }
    };
    let option = move |(index, module): (usize, Module)| {
        let needs = (!module.needs.is_empty()).then(|| format!("With {}. ", module.needs.join(" and ")));
        let (name, description) = (module.name.clone(), module.description.clone());
        // On the press, since the field loses the focus and closes the list before a click.
        let choose = move |event: leptos::ev::MouseEvent| {
            event.prevent_default();
            add_module(module.clone());
        };
        view! {
            <li id=format!("module-{index}") role="option" aria-selected=move || (active.get() == index).to_string() on:mousedown=choose>
                {name} " " <span class="detail">{needs} {description}</span>
            </li>
        }
    };
    let has_list = move || !offered.read().is_empty();
    let hint = move || match found.problem() {
        Some(problem) => problem.detail,
        None if found.value().is_some() && !has_list() => {
            "No module matches. Enter adds the name as you typed it.".to_owned()
        }
        None => String::new(),
    };
    let is_idle = move || {
        loaded.read().is_empty()
            && (any.value().is_some_and(|list| list.total == 0) || !script::is_for_shell(&draft.script.read()))
    };
    let on_input = move |event| {
        text.set(event_target_value(&event));
        active.set(0);
        is_open.set(true);
    };
    view! {
        <div class="field" hidden=is_idle>
            <label for="software">"Software"</label>
            <div class="chips">
                <For each=move || loaded.get() key=String::clone children=chip />
                <input
                    id="software"
                    role="combobox"
                    placeholder="Search modules…"
                    autocomplete="off"
                    spellcheck="false"
                    aria-controls="modules"
                    aria-describedby="software-hint"
                    aria-expanded=move || has_list().to_string()
                    aria-activedescendant=move || has_list().then(|| format!("module-{}", active.get()))
                    prop:value=text
                    on:input=on_input
                    on:click=move |_| is_open.set(true)
                    on:blur=move |_| _ = is_open.try_set(false)
                    on:keydown=on_key
                />
                <ul id="modules" role="listbox" aria-label="Modules" hidden=move || !has_list()>
                    {move || offered.get().into_iter().enumerate().map(option).collect_view()}
                </ul>
            </div>
            <span id="software-hint" class="detail">{hint}</span>
        </div>
    }
    .into_any()
}

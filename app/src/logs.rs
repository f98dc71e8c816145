//! A log of any size: its end, live; earlier parts; and a search through all of it.

use std::time::Duration;

use icondata_lu::{LuDownload, LuSearch};
use leptos::{html, prelude::*, task::spawn_local};
use portico_api::{
    Endpoint, Problem, UserPath,
    files::{Log, Match, ReadFile, ReadLog, SearchLog},
};
use portico_batch::words::{bytes, count};

use crate::{
    data::{Fetched, TYPING, call, pause},
    ui::{self, icon},
};

/// A little less than a page, so that pages overlap and no line is missed.
const STEP_BYTES: u64 = 48 << 10;
/// Shown after a match.
const CONTEXT_BYTES: u64 = 300;
const MATCHES_AT_ONCE: usize = 100;

/// It stays scrolled to the end as it grows, unless the reader has scrolled back.
pub fn viewer(tail: Memo<Log>) -> AnyView {
    let (until, is_searching, sought) =
        (RwSignal::new(None::<u64>), RwSignal::new(false), RwSignal::new(String::new()));
    let path = Memo::new(move |_| tail.with(|log| log.excerpt.as_ref().map(|_| log.path.clone())));
    let earlier =
        Fetched::new(move || Some(ReadLog { until: Some(until.get()?), path: path.get()? }), &[], Duration::ZERO);
    let shown = Memo::new(move |_| earlier.value().unwrap_or_else(|| tail.get()));
    let screen = NodeRef::<html::Pre>::new();
    Effect::new(move || {
        earlier.value();
        screen.get().inspect(|screen| screen.set_scroll_top(0));
    });
    let tools = move |path: UserPath| {
        view! {
            <p class="source detail">
                <code title=path.to_string()>{path.name()}</code>
                <button aria-label="Search the log" aria-expanded=move || is_searching.get().to_string() on:click=move |_| is_searching.set(!is_searching.get())>
                    {icon(LuSearch)}
                </button>
                <a href=ReadFile { path: path.clone() }.url() download aria-label=format!("Download {}", path.name())>{icon(LuDownload)}</a>
            </p>
        }
    };
    let marked = move || if is_searching.get() { sought.get() } else { String::new() };
    view! {
        {move || path.get().map(tools)}
        {move || path.get().filter(|_| is_searching.get()).map(|path| untrack(|| search(path, sought, until)))}
        {move || earlier.problem().as_ref().map(ui::failure)}
        <pre class="text log" node_ref=screen role="log" tabindex="0" aria-live="off" aria-label="Log">
            <code>{move || text(&shown.read(), &marked())}</code>
        </pre>
        {position(shown, until, screen)}
    }
    .into_any()
}

fn position(shown: Memo<Log>, until: RwSignal<Option<u64>>, screen: NodeRef<html::Pre>) -> AnyView {
    let place = move || {
        shown.with(|log| match until.get() {
            Some(_) => format!("At {} of {}", bytes(log.end), bytes(log.size)),
            None => format!("The end of {}", bytes(log.size)),
        })
    };
    let later = move |_| until.set(shown.with(|log| Some(log.end + STEP_BYTES).filter(|next| *next < log.size)));
    let follow = move |_| {
        until.set(None);
        screen.get_untracked().inspect(|screen| screen.set_scroll_top(0));
    };
    view! {
        <div class="pager" hidden=move || shown.read().start == 0 && until.get().is_none()>
            <span class="detail">{place}</span>
            <button class="link" disabled=move || shown.read().start == 0 on:click=move |_| until.set(Some(STEP_BYTES))>"Start"</button>
            <button class="link" disabled=move || shown.read().start == 0 on:click=move |_| until.set(Some(shown.read().start))>"Earlier"</button>
            <button class="link" disabled=move || until.get().is_none() on:click=later>"Later"</button>
            <button class="link" on:click=follow>"Follow the end"</button>
        </div>
    }
    .into_any()
}

fn text(log: &Log, sought: &str) -> AnyView {
    let Some(text) = log.excerpt.as_ref().map(|excerpt| &excerpt.text).filter(|text| !text.is_empty()) else {
        return if log.path.spelling() == "/dev/null" {
            "Its output is thrown away."
        } else {
            "Nothing has been written."
        }
        .into_any();
    };
    let (mut parts, mut at) = (Vec::new(), 0);
    for run in &log.styles {
        let (Some(plain), Some(styled)) = (text.get(at..run.from), text.get(run.from..run.to)) else { break };
        parts.extend((!plain.is_empty()).then(|| marked(plain, sought)));
        let weight = run.style.bold.then_some("");
        parts.push(
            view! { <span data-colour=run.style.colour data-bold=weight>{marked(styled, sought)}</span> }.into_any(),
        );
        at = run.to;
    }
    parts.extend((at < text.len()).then(|| marked(&text[at..], sought)));
    parts.into_any()
}

fn marked(text: &str, sought: &str) -> AnyView {
    const MOST_MARKS: usize = 500;
    if sought.is_empty() {
        return text.to_owned().into_any();
    }
    let (mut parts, mut at) = (Vec::new(), 0);
    for (start, found) in text
        .to_ascii_lowercase()
        .rmatch_indices(&sought.to_ascii_lowercase())
        .take(MOST_MARKS)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
    {
        parts.push(
            view! { {text[at..start].to_owned()} <mark>{text[start..start + found.len()].to_owned()}</mark> }
                .into_any(),
        );
        at = start + found.len();
    }
    (parts, text[at..].to_owned()).into_any()
}

#[derive(Clone, Default)]
struct Progress {
    matches: Vec<Match>,
    /// All from here on has been searched.
    before: Option<u64>,
    is_busy: bool,
    problem: Option<Problem>,
}

fn search(path: UserPath, sought: RwSignal<String>, until: RwSignal<Option<u64>>) -> AnyView {
    let (progress, turn, path) = (RwSignal::new(Progress::default()), StoredValue::new(0u32), StoredValue::new(path));
    let go_on = move |delay| {
        turn.update_value(|turn| *turn += 1);
        let (own, text, path) = (turn.get_value(), sought.get_untracked(), path.get_value());
        let is_wanted = move || turn.try_get_value() == Some(own);
        let enough = progress.read_untracked().matches.len() + MATCHES_AT_ONCE;
        progress.write().is_busy = !text.is_empty();
        spawn_local(async move {
            pause(delay).await;
            while is_wanted() && progress.read_untracked().is_busy {
                let before = progress.read_untracked().before;
                let reply = call(SearchLog { path: path.clone(), text: text.clone(), before }).await;
                let Some(mut progress) = is_wanted().then(|| progress.write()) else { return };
                match reply {
                    Ok(found) => {
                        progress.matches.extend(found.matches);
                        (progress.before, progress.is_busy) =
                            (Some(found.before), found.before > 0 && progress.matches.len() < enough);
                    }
                    Err(problem) => (progress.problem, progress.is_busy) = (Some(problem), false),
                }
            }
        });
    };
    Effect::new(move || {
        sought.track();
        progress.set(Progress::default());
        untrack(|| go_on(TYPING));
    });
    let input = NodeRef::<html::Input>::new();
    Effect::new(move |_| input.get().map(|input| input.focus()));
    let standing = move || {
        progress.with(|progress| {
            match (&progress.problem, progress.before, count(progress.matches.len() as u64, "line")) {
                (Some(problem), ..) => problem.detail.clone(),
                (_, None, _) => if progress.is_busy { "Searching…" } else { "" }.to_owned(),
                (_, Some(0), lines) => format!("{lines} found"),
                (_, Some(left), lines) => format!("{lines} so far, with {} left to search", bytes(left)),
            }
        })
    };
    let has_more = move || progress.with(|progress| !progress.is_busy && progress.before > Some(0));
    let row = move |Match { offset, line }| {
        view! { <li><button on:click=move |_| until.set(Some(offset + CONTEXT_BYTES))><code>{marked(&line, &sought.read_untracked())}</code></button></li> }
    };
    view! {
        <div class="search" role="search">
            <div class="field">
                <input type="search" node_ref=input aria-label="Text to find" prop:value=sought on:input=move |event| sought.set(event_target_value(&event)) />
            </div>
            <span class="detail" role="status">{standing}</span>
            <button class="link" hidden=move || !has_more() on:click=move |_| go_on(Duration::ZERO)>"Search further back"</button>
        </div>
        <ul class="choices matches" aria-label="Lines found, the last first" hidden=move || progress.read().matches.is_empty()>
            <For each=move || progress.get().matches key=|found| found.offset children=row />
        </ul>
    }
    .into_any()
}

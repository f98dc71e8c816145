//! One tile for each preset of each app, with what a click would get.

use icondata_lu::{LuAppWindow, LuDownload, LuNotebookPen, LuPlay};
use leptos::{ev::SubmitEvent, prelude::*};
use portico_api::{
    events::Topic,
    sessions::{ListTiles, Offer, Tile},
};

use crate::{
    data::{Live, rows},
    links,
    ui::{self, Tone, icon},
};

/// A double click is one launch.
const SAME_CLICK_MILLISECONDS: f64 = 1000.0;

#[component]
pub fn Tiles() -> impl IntoView {
    Live::new(|| ListTiles {}, &[Topic::Tiles, Topic::Cluster, Topic::Jobs]).show(|list| {
        let tile = |tile: Memo<Tile>| (move || tile_view(tile.get())).into_any();
        view! { <div class="tiles">{rows(move || list.read().tiles.clone(), |tile| &tile.title, tile)}</div> }
            .into_any()
    })
}

fn tile_view(Tile { app, preset, title, icon: picture, offer, refusal, .. }: Tile) -> AnyView {
    let picture = if picture == "notebook" { LuNotebookPen } else { LuAppWindow };
    let (button_id, installs) =
        (format!("launch-{app}-{preset}"), offer.as_ref().is_some_and(|offer| offer.needs_install));
    let (action, action_icon) = if installs { ("Install and launch", LuDownload) } else { ("Launch", LuPlay) };
    let class = if offer.as_ref().is_some_and(|offer| offer.uses_gpus) { "button primary" } else { "button" };
    let mut last_click = f64::MIN;
    let only_once = move |event: SubmitEvent| {
        if event.time_stamp() - std::mem::replace(&mut last_click, event.time_stamp()) < SAME_CLICK_MILLISECONDS {
            event.prevent_default();
        }
    };
    view! {
        <form class="card tile" method="post" action=links::LAUNCH target="_blank" aria-label=title.clone() on:submit=only_once>
            <header>
                <h2><label for=button_id.clone()>{icon(picture)} {title.clone()}</label></h2>
                {availability(offer.as_ref())}
            </header>
            {offer.iter().flat_map(details).chain(refusal).map(|line| view! { <p class="detail">{line}</p> }).collect_view()}
            <input type="hidden" name="app" value=app />
            <input type="hidden" name="preset" value=preset />
            <input type="hidden" name="install" value=installs.to_string() />
            <button id=button_id class=class aria-label=format!("{action} {title}") disabled=offer.is_none()>
                {icon(action_icon)} {action}
            </button>
        </form>
    }
    .into_any()
}

fn availability(offer: Option<&Offer>) -> AnyView {
    match offer {
        None => ui::badge(Tone::Plain, "Not available"),
        Some(Offer { holdup: Some(_), .. }) => ui::badge(Tone::Wait, "Will wait"),
        Some(Offer { free_now: 0, .. }) => ui::badge(Tone::Wait, "All in use"),
        Some(Offer { uses_gpus: true, free_now, .. }) => ui::badge(Tone::Good, format!("{free_now} free now")),
        Some(_) => ui::badge(Tone::Good, "Free now"),
    }
}

fn details(offer: &Offer) -> impl Iterator<Item = String> {
    let cautions = [
        offer.holdup.as_deref(),
        offer.preemptable.then_some("Other jobs may preempt it."),
        offer
            .needs_install
            .then_some("It was not found here. Portico can install it for you, in a private environment."),
    ];
    let choice = [ui::dotted(offer.resources.clone()), offer.place.join(", ")];
    choice.into_iter().filter(|line| !line.is_empty()).chain(cautions.into_iter().flatten().map(str::to_owned))
}

//! Apps: the tiles that launch them, and their sessions.

mod card;
mod page;
mod tiles;

pub use card::cards;
use icondata_lu::LuLayoutGrid;
use leptos::prelude::*;
pub use page::{LogPage, WaitingPage};
pub use tiles::Tiles;

use crate::{
    frame::Overview,
    ui::{self, Heading},
};

#[component]
pub fn AppsPage() -> impl IntoView {
    let sessions = Overview::get().sessions.show(|list| {
        let none = || view! { <div class="card">{ui::empty(LuLayoutGrid, "The apps that you launch appear here.", None)}</div> };
        (move || list.read().sessions.is_empty().then(none), cards(list, |_| true)).into_any()
    });
    view! { <Heading title="Apps" /> <Tiles /> {sessions} }.into_any()
}

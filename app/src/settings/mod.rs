//! The user's own settings, and the API's reference.

mod reference;
mod tokens;

use icondata_lu::LuBookOpen;
use leptos::prelude::*;
pub use reference::ReferencePage;

use crate::{
    frame::{Overview, help_links},
    links,
    ui::{self, Heading},
};

#[component]
pub fn SettingsPage() -> impl IntoView {
    view! {
        <Heading title="Settings">
            // A phone's sidebar has no room for them.
            <div class="actions narrow-only">{help_links(Overview::get().site, "button")}</div>
            {ui::link_button("button", LuBookOpen, "API reference", links::REFERENCE)}
        </Heading>
        <tokens::Tokens />
    }
    .into_any()
}

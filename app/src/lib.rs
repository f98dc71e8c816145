//! Portico's pages, rendered on the server and hydrated in the browser.
//!
//! The first render must be the same on both sides, so the clock, the time zone and storage come in only through effects.

mod admin;
mod cluster;
mod data;
#[cfg(feature = "ssr")]
mod document;
mod files;
mod frame;
mod home;
mod jobs;
pub mod links;
mod logs;
mod sessions;
mod settings;
mod terminals;
mod ui;

pub use data::{GetUrl, InProcess};
#[cfg(feature = "ssr")]
pub use document::{Link, document, notice};
pub use frame::{Brand, Visit};
use leptos::prelude::*;
use leptos_router::{
    components::{FlatRoutes, Route, Router},
    path,
};

#[component]
pub fn App() -> impl IntoView {
    leptos_meta::provide_meta_context();
    view! {
        <Router>
            <frame::Frame>
                <FlatRoutes fallback=frame::NoSuchPage>
                    <Route path=path!("/") view=home::HomePage />
                    <Route path=path!("/files") view=files::FolderPage />
                    <Route path=path!("/files/view") view=files::FilePage />
                    <Route path=path!("/jobs") view=jobs::JobsPage />
                    <Route path=path!("/jobs/new") view=jobs::NewJobPage />
                    <Route path=path!("/jobs/:id") view=jobs::JobPage />
                    <Route path=path!("/apps") view=sessions::AppsPage />
                    <Route path=path!("/apps/:id") view=sessions::WaitingPage />
                    <Route path=path!("/apps/:id/log") view=sessions::LogPage />
                    <Route path=path!("/terminal") view=terminals::TerminalPage />
                    <Route path=path!("/cluster") view=cluster::ClusterPage />
                    <Route path=path!("/settings") view=settings::SettingsPage />
                    <Route path=path!("/settings/api") view=settings::ReferencePage />
                    <Route path=path!("/admin") view=admin::UsersPage />
                    <Route path=path!("/admin/audit") view=admin::AuditPage />
                </FlatRoutes>
            </frame::Frame>
        </Router>
    }
    .into_any()
}

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    std::panic::set_hook(Box::new(|panic| leptos::logging::error!("{panic}")));
    leptos::mount::hydrate_body(App);
}

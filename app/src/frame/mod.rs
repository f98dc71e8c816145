//! What is around every page: the sidebar, the dialog, and messages.

mod dialog;
mod sidebar;
mod toasts;

pub use dialog::{Dialog, Question};
use icondata_lu::{LuCompass, LuHouse, LuLandmark};
use leptos::prelude::*;
use portico_api::{
    account::{GetMe, Me},
    events::Topic,
    jobs::{JobList, ListJobs},
    sessions::{ListSessions, SessionList},
};
pub use toasts::Toasts;

use crate::{
    data::{Connection, Events, Live},
    files::Uploads,
    links,
    ui::{self, Clock, Heading, Tone},
};

const JOBS_AT_A_GLANCE: usize = 8;

/// What the sidebar shows. Pages share it rather than ask again.
#[derive(Clone, Copy)]
pub struct Overview {
    pub me: Live<Me>,
    pub jobs: Live<JobList>,
    pub sessions: Live<SessionList>,
}

impl Overview {
    fn start() -> Self {
        Self {
            me: Live::new(|| GetMe {}, &[]),
            jobs: Live::new(|| ListJobs { limit: Some(JOBS_AT_A_GLANCE), ..ListJobs::default() }, &[Topic::Jobs]),
            sessions: Live::new(|| ListSessions {}, &[Topic::Sessions]),
        }
    }

    pub fn get() -> Self {
        expect_context()
    }
}

#[component]
pub fn Frame(children: Children) -> impl IntoView {
    let (events, dialog, toasts) = (Events::start(), Dialog::new(), Toasts::new());
    let uploads = Uploads::new(dialog, toasts);
    provide_context(Clock::start());
    provide_context(events);
    provide_context(dialog);
    provide_context(toasts);
    provide_context(uploads);
    provide_context(Overview::start());
    let trouble = move || {
        let sentence = match events.connection.get() {
            Connection::Fine => return None,
            Connection::Lost => "Portico is not answering. This page catches up as soon as it does.",
            Connection::SignedOut => {
                "You are signed out. Run Portico again for a new link, and open it in another tab."
            }
        };
        Some(ui::notice(Tone::Wait, sentence, None))
    };
    view! {
        <a class="skip button" href="#page" rel="external">"Skip to the page"</a>
        <sidebar::Sidebar />
        <main id="page" tabindex="-1">{trouble} {children()}</main>
        <aside class="toasts" aria-label="Messages" aria-live="polite">{uploads.view()} {toasts.view()}</aside>
        {dialog.view()}
    }
    .into_any()
}

#[component]
pub fn Brand() -> impl IntoView {
    (ui::icon(LuLandmark), "Portico")
}

#[component]
pub fn NoSuchPage() -> impl IntoView {
    let home = ui::link_button("button", LuHouse, "Go to Home", links::HOME);
    view! {
        <Heading title="Nothing here" />
        <div class="card">{ui::empty(LuCompass, "Portico has no page at this address.", Some(home))}</div>
    }
    .into_any()
}

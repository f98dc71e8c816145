//! What is around every page: the sidebar, the dialog, and messages.

mod banners;
mod dialog;
mod sidebar;
mod toasts;
mod visit;

pub use dialog::{Dialog, Question};
use icondata_lu::{LuCompass, LuHouse};
use leptos::prelude::*;
use portico_api::{
    account::{GetMe, Me},
    events::Topic,
    jobs::{JobList, ListJobs},
    sessions::{ListSessions, SessionList},
    site::{GetSite, Site},
};
pub use sidebar::help_links;
pub use toasts::Toasts;
pub use visit::{Brand, Visit};

use crate::{
    data::{Events, Live, act_only_for},
    files::Uploads,
    links,
    ui::{self, Clock, Heading},
};

const JOBS_AT_A_GLANCE: usize = 8;

/// What the sidebar shows. Pages share it rather than ask again.
#[derive(Clone, Copy)]
pub struct Overview {
    pub me: Live<Me>,
    pub site: Live<Site>,
    pub jobs: Live<JobList>,
    pub sessions: Live<SessionList>,
}

impl Overview {
    fn start() -> Self {
        Self {
            me: Live::new(|| GetMe {}, &[]),
            site: Live::new(|| GetSite {}, &[Topic::Site]),
            jobs: Live::new(
                || ListJobs { limit: Some(JOBS_AT_A_GLANCE), quick: true, group: true, ..ListJobs::default() },
                &[Topic::Jobs],
            ),
            sessions: Live::new(|| ListSessions {}, &[Topic::Sessions]),
        }
    }

    pub fn get() -> Self {
        expect_context()
    }
}

#[component]
pub fn Frame(children: Children) -> impl IntoView {
    let visit = Visit::start();
    visit.user.iter().for_each(|user| act_only_for(user));
    let (events, dialog, toasts) = (Events::start(), Dialog::new(), Toasts::new());
    let uploads = Uploads::new(dialog, toasts);
    provide_context(visit);
    provide_context(Clock::start());
    provide_context(events);
    provide_context(dialog);
    provide_context(toasts);
    provide_context(uploads);
    provide_context(Overview::start());
    provide_context(crate::jobs::Notifier::start());
    view! {
        <a class="skip button" href="#page" rel="external">"Skip to the page"</a>
        <sidebar::Sidebar />
        <main id="page" tabindex="-1">{banners::connection(events)} {banners::of_site()} {children()}</main>
        <aside class="toasts" aria-label="Messages" aria-live="polite">{uploads.view()} {toasts.view()}</aside>
        {dialog.view()}
    }
    .into_any()
}

#[component]
pub fn NoSuchPage() -> impl IntoView {
    let home = ui::link_button("button", LuHouse, "Go to Home", links::HOME);
    view! {
        <Heading title="Nothing here" />
        <div class="card">{ui::empty(LuCompass, "There is no page at this address.", Some(home))}</div>
    }
    .into_any()
}

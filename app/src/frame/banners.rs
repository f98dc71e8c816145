//! What stands above every page: trouble with the connection, announcements, and a worker that is out of date.

use leptos::prelude::*;
use leptos_router::hooks::use_location;
use portico_api::{account::RestartWorker, site::Announcement};

use super::{Dialog, Overview, Question, Visit};
use crate::{
    data::{Connection, Events},
    links,
    ui::{self, Tone},
};

/// Signing in happens in another tab, so that nothing typed in this one is lost.
pub fn connection(events: Events) -> AnyView {
    let is_site = Visit::get().user.is_some();
    let trouble = move || {
        let (sentence, action) = match events.connection.get() {
            Connection::Fine => return None,
            Connection::Lost => ("Portico is not answering. This page catches up as soon as it does.", None),
            Connection::SignedOut if is_site => (
                "Your sign-in has ended. Sign in again in a new tab, and this page goes on with all that you typed.",
                Some(
                    view! { <a class="link" href=links::sign_in(links::HOME) target="_blank">"Sign in again"</a> }
                        .into_any(),
                ),
            ),
            Connection::SignedOut => {
                ("You are signed out. Run Portico again for a new link, and open it in another tab.", None)
            }
        };
        Some(ui::notice(Tone::Wait, sentence, action))
    };
    trouble.into_any()
}

/// A warning is on every page, and any other announcement on Home.
pub fn of_site() -> AnyView {
    let (path, connection) = (use_location().pathname, expect_context::<Events>().connection);
    Overview::get().site.show_if_known(move |site| {
        let shown = Memo::new(move |_| {
            let mut all = site.get().announcements;
            all.retain(|announcement| announcement.is_warning || *path.read() == links::HOME);
            all
        });
        let restart_needed = Memo::new(move |_| site.read().restart_needed && connection.get() == Connection::Fine);
        (move || restart_needed.get().then(restart), move || shown.get().into_iter().map(announcement).collect_view())
            .into_any()
    })
}

fn announcement(Announcement { html, is_warning }: Announcement) -> AnyView {
    let tone = if is_warning { Tone::Wait } else { Tone::Plain };
    ui::notice_around(tone, view! { <div class="prose" inner_html=html></div> }.into_any(), None)
}

fn restart() -> AnyView {
    let question = Question {
        title: "Restart your connection to the cluster?".to_owned(),
        consequence: "Your terminals close, with whatever runs in them, and transfers stop. Jobs and notebooks go on."
            .to_owned(),
        yes: "Restart",
        no: "Not now",
    };
    let button = ui::button("link", "Restart to apply", "", Dialog::before(question, RestartWorker {}));
    let sentence = "Your groups or the portal have changed. That applies once your terminals, notebook tabs and transfers are closed.";
    ui::notice(Tone::Plain, sentence, Some(button))
}

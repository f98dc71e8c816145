//! One session's pages: the tab that waits and then becomes the app, and its log.

use icondata_lu::{LuCheck, LuCircle, LuLoaderCircle};
use leptos::prelude::*;
use portico_api::{
    events::Topic,
    sessions::{GetSession, GetSessionLog, Session, SessionId, SessionState},
};

use super::card::{card, ending};
use crate::{
    data::{Live, for_id},
    links,
    ui::{self, Card, Heading, icon},
};

#[component]
pub fn WaitingPage() -> impl IntoView {
    for_id(|id| page(id, true))
}

#[component]
pub fn LogPage() -> impl IntoView {
    for_id(|id| page(id, false))
}

fn page(id: SessionId, waits: bool) -> AnyView {
    let of_log = id.clone();
    let log = Live::new(move || GetSessionLog { id: of_log.clone() }, &[Topic::Logs, Topic::Sessions]);
    let standing = Live::new(move || GetSession { id: id.clone() }, &[Topic::Sessions]).show(move |session| {
        // Replaced, so that Back does not lead to a page that leads forward again.
        Effect::new(move |_| session.read().url.as_ref().filter(|_| waits).map(|url| location().replace(url)));
        let is_waiting = move || waits && !session.read().state.is_over();
        (move || if is_waiting() { progress(&session.read()) } else { card(&session.read(), false) }).into_any()
    });
    view! {
        <Heading title="Session" under=("Apps", links::APPS) />
        {standing}
        {log.show_if_known(|log| view! { <Card title="Log">{crate::logs::viewer(log)}</Card> }.into_any())}
    }
    .into_any()
}

fn progress(session: &Session) -> AnyView {
    let first = if session.installing { "Installing" } else { "Queued" };
    let starting = session.node.as_ref().map_or("Starting".to_owned(), |node| format!("Starting on {node}"));
    let current = match session.state {
        SessionState::Queued => 0,
        SessionState::Starting => 1,
        _ => 2,
    };
    let step = |(index, label): (usize, String)| {
        let picture = if index < current {
            LuCheck
        } else if index == current {
            LuLoaderCircle
        } else {
            LuCircle
        };
        view! { <li aria-current=(index == current).then_some("step")>{icon(picture)} {label}</li> }
    };
    let sentence = session.reason.clone().unwrap_or_else(|| format!("This tab becomes {} by itself.", session.name));
    view! {
        <section class="card waiting" aria-label="Progress">
            <h2>{session.name.clone()}</h2>
            <p class="detail">{ui::dotted(session.resources.clone())}</p>
            <ol>{[first.to_owned(), starting, "Opening".to_owned()].into_iter().enumerate().map(step).collect_view()}</ol>
            <p role="status">{sentence}</p>
            {ending(session, &session.name)}
        </section>
    }
    .into_any()
}

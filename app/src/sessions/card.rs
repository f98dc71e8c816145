//! A session's card: how it stands, the time left, and what can be done with it.

use icondata_lu::LuExternalLink;
use leptos::prelude::*;
use portico_api::sessions::{ForgetSession, Session, SessionList, SessionState, StopSession};
use portico_batch::duration::brief;

use crate::{
    data::rows,
    frame::{Dialog, Question},
    links,
    ui::{self, Clock, Tone, icon},
};

pub fn cards(list: Memo<SessionList>, shows: fn(SessionState) -> bool) -> AnyView {
    let shown = move || list.read().sessions.iter().filter(|session| shows(session.state)).cloned().collect();
    rows(shown, |session: &Session| &session.id, |session| (move || card(&session.read(), true)).into_any())
}

pub(super) fn card(session: &Session, links_to_log: bool) -> AnyView {
    let title = session.node.as_ref().map_or(session.name.clone(), |node| format!("{} on {node}", session.name));
    let (tone, state) = match session.state {
        SessionState::Queued if session.installing => (Tone::Wait, "Installing"),
        SessionState::Queued => (Tone::Wait, "Queued"),
        SessionState::Starting => (Tone::Wait, "Starting"),
        SessionState::Ready => (Tone::Good, "Ready"),
        SessionState::Ended => (Tone::Plain, "Ended"),
        SessionState::Failed => (Tone::Bad, "Failed"),
    };
    let open = (!session.state.is_over()).then(|| {
        let class = if session.url.is_some() { "button primary" } else { "button" };
        let href = session.url.clone().unwrap_or_else(|| links::session(&session.id));
        view! { <a class=class href=href target="_blank">{icon(LuExternalLink)} "Open"</a> }
    });
    let log = links_to_log.then(|| view! { <a class="button" href=links::session_log(&session.id)>"Log"</a> });
    let job = session.job_id.as_ref().map(|id| view! { <a href=links::job(id)>{format!("Job {id}")}</a> " · " });
    let reason = session.reason.clone().map(|reason| match session.state {
        SessionState::Failed => ui::notice(Tone::Bad, reason, None),
        _ => view! { <p>{reason}</p> }.into_any(),
    });
    view! {
        <article class="card session" aria-label=title.clone()>
            <header>
                <h2>{title.clone()}</h2>
                {ui::badge(tone, state)}
                <div class="actions">{open} {log} {ending(session, &title)}</div>
            </header>
            {reason}
            <div class="meter">
                <span class="detail">{job} {ui::dotted(session.resources.clone())}</span>
                {time_left(session)}
            </div>
        </article>
    }
    .into_any()
}

pub(super) fn ending(session: &Session, title: &str) -> AnyView {
    let id = session.id.clone();
    if session.state.is_over() {
        let consequence = "Its log is deleted. Your own files stay.".to_owned();
        let question = Question { title: format!("Remove {title}?"), consequence, yes: "Remove it", no: "Keep it" };
        return ui::button("button", "Remove", title, Dialog::before(question, ForgetSession { id }));
    }
    let consequence = match session.state {
        SessionState::Queued => "It loses its place in the queue.",
        _ => "Whatever runs in it ends, and work that is not saved is lost.",
    };
    let question =
        Question { title: format!("Stop {title}?"), consequence: consequence.into(), yes: "Stop it", no: "Keep it" };
    ui::button("button", "Stop", title, Dialog::before(question, StopSession { id }))
}

fn time_left(session: &Session) -> AnyView {
    let clock = Clock::get();
    let (Some(started), Some(limit), false) = (session.started, session.time_limit, session.state.is_over()) else {
        return view! { <span class="detail">{clock.moment(session.created)}</span> }.into_any();
    };
    let left = move || {
        let used = u64::try_from(clock.now().as_second() - started.as_second()).unwrap_or(0);
        view! { <span class="detail">{format!("{} left", brief(limit.saturating_sub(used)))}</span> {ui::bar(used, limit)} }
    };
    left.into_any()
}

//! The audit trail.

use icondata_lu::LuScrollText;
use leptos::prelude::*;
use portico_api::{
    admin::{AuditEntry, AuditTrail, ListAudit},
    events::Topic,
};

use crate::{
    data::{self, Live, rows},
    links,
    ui::{self, Card, Clock, Heading},
};

const KINDS: [(&str, &str); 7] = [
    ("", "Everything"),
    ("sign-in", "Sign-ins"),
    ("token", "Tokens"),
    ("job", "Jobs"),
    ("session", "Sessions"),
    ("file", "Deleted files"),
    ("terminal", "Terminals"),
];

#[component]
pub fn AuditPage() -> impl IntoView {
    let query = data::query::<ListAudit>();
    let view = Memo::new(move |_| ListAudit { limit: None, ..query.get().unwrap_or_default() });
    let trail = Live::new(move || view.get(), &[Topic::Admin]).show(move |trail| {
        let pager = move || {
            ui::pager(view.read().offset, trail.read().total, |offset| {
                links::audit(&ListAudit { offset, ..view.get() })
            })
        };
        let search = super::search(links::AUDIT, Signal::derive(move || view.get().user), Some(kinds(view)));
        view! { <Card title="Newest first">{search} {table(trail)} {pager}</Card> }.into_any()
    });
    view! { <Heading title="Audit trail" under=("Administration", links::ADMIN) /> {trail} }.into_any()
}

fn kinds(view: Memo<ListAudit>) -> AnyView {
    let kind = move |(action, label): (&'static str, &'static str)| {
        let is_chosen = move || view.read().action == action;
        view! { <option value=action selected=untrack(is_chosen) prop:selected=is_chosen>{label}</option> }
    };
    view! {
        <div class="field"><label for="kind">"Kind"</label> <select id="kind" name="action">{KINDS.map(kind)}</select></div>
    }
    .into_any()
}

fn table(trail: Memo<AuditTrail>) -> AnyView {
    let is_empty = move || trail.read().entries.is_empty();
    view! {
        <table class="records" hidden=is_empty>
            <thead><tr><th>"Time"</th><th>"User"</th><th>"Action"</th><th>"Details"</th><th>"From"</th></tr></thead>
            <tbody>{rows(move || trail.get().entries, |entry| &entry.id, |entry| row(entry.get_untracked()))}</tbody>
        </table>
        {move || is_empty().then(|| ui::empty(LuScrollText, "Nothing of the kind is on record. A user's name must be whole, and in its own letter case.", None))}
    }
    .into_any()
}

fn row(entry: AuditEntry) -> AnyView {
    let from = ui::dotted(entry.address.into_iter().chain(entry.token.map(|name| format!("token “{name}”"))));
    view! {
        <tr>
            <td class="detail moment"><time datetime=entry.at.to_string() title=entry.at.to_string()>{Clock::get().moment(entry.at)}</time></td>
            <th scope="row">{entry.user}</th>
            <td class="moment"><code>{entry.action}</code></td>
            <td class="free-text">{entry.detail}</td>
            <td class="detail free-text">{from}</td>
        </tr>
    }
    .into_any()
}

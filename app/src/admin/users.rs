//! Who is signed in, with their workers and sessions.

use icondata_lu::{LuScrollText, LuUsers};
use leptos::prelude::*;
use portico_api::{
    account::SessionStatus,
    admin::{EndSignIns, ListAudit, ListUsers, User, UserList},
    events::Topic,
    sessions::SessionState,
};
use portico_batch::words::{bytes, count, number};

use crate::{
    data::{self, Live, rows},
    frame::{Dialog, Question},
    links,
    ui::{self, Card, Clock, Heading},
};

#[component]
pub fn UsersPage() -> impl IntoView {
    let query = data::query::<ListUsers>();
    let view = Memo::new(move |_| ListUsers { limit: None, ..query.get().unwrap_or_default() });
    let users = Live::new(move || view.get(), &[Topic::Admin]).show(move |list| {
        let pager = move || ui::pager(view.read().offset, list.read().total, |offset| links::users(&ListUsers { offset, ..view.get() }));
        view! {
            {move || totals(&list.read())}
            <Card title="Users">{super::search(links::ADMIN, Signal::derive(move || view.get().user), None)} {table(list)} {pager}</Card>
        }
        .into_any()
    });
    view! {
        <Heading title="Administration">{ui::link_button("button", LuScrollText, "Audit trail", links::AUDIT)}</Heading>
        {users}
    }
    .into_any()
}

fn totals(list: &UserList) -> AnyView {
    let figure = |label, value, of| ui::figure(label, value, of, ().into_any());
    let each = list.worker_memory.checked_div(list.workers as u64).map(|each| format!("{} each", bytes(each)));
    view! {
        <div class="figures">
            {figure("Signed in", number(list.signed_in as u64), String::new())}
            {figure("Workers", number(list.workers as u64), String::new())}
            {figure("Workers' memory", bytes(list.worker_memory), each.unwrap_or_default())}
            {figure("Sessions", number(list.sessions as u64), String::new())}
        </div>
    }
    .into_any()
}

fn table(list: Memo<UserList>) -> AnyView {
    let is_empty = move || list.read().users.is_empty();
    view! {
        <table class="records" hidden=is_empty>
            <thead>
                <tr>
                    <th>"User"</th>
                    <th>"Signed in"</th>
                    <th>"Last seen"</th>
                    <th>"Worker"</th>
                    <th>"Sessions"</th>
                    <th><span class="unseen">"Actions"</span></th>
                </tr>
            </thead>
            <tbody>{rows(move || list.get().users, |user| &user.name, |user| (move || row(user.get())).into_any())}</tbody>
        </table>
        {move || is_empty().then(|| ui::empty(LuUsers, "Nobody by that name has a sign-in, a token or a worker.", None))}
    }
    .into_any()
}

fn row(user: User) -> AnyView {
    let some = |amount: u32, noun| (amount > 0).then(|| count(amount.into(), noun));
    let worker = match &user.worker {
        Some(status) => ui::dotted(
            [bytes(status.memory), format!("pid {}", status.pid)].into_iter().chain(some(status.terminals, "terminal")),
        ),
        None => if user.has_worker { "Not answering" } else { "" }.to_owned(),
    };
    let sessions = ui::dotted(user.worker.iter().flat_map(|status| &status.sessions).map(session));
    let trail = links::audit(&ListAudit { user: user.name.clone(), ..ListAudit::default() });
    view! {
        <tr>
            <th scope="row"><a href=trail>{user.name.clone()}</a></th>
            <td>{ui::dotted(some(user.sign_ins, "browser").into_iter().chain(some(user.tokens, "token")))}</td>
            <td class="detail">{user.last_seen.map(|at| Clock::get().moment(at))}</td>
            <td class="detail">{worker}</td>
            <td class="detail">{sessions}</td>
            <td><div class="actions">{(user.tokens > 0).then(|| ending(&user, true))} {(user.sign_ins > 0).then(|| ending(&user, false))}</div></td>
        </tr>
    }
    .into_any()
}

fn session(session: &SessionStatus) -> String {
    let state = match session.state {
        SessionState::Ready => "ready",
        SessionState::Starting => "starting",
        _ => "queued",
    };
    session.job_id.as_ref().map_or(format!("One {state}"), |job| format!("Job {job}, {state}"))
}

fn ending(user: &User, tokens: bool) -> AnyView {
    let name = &user.name;
    let (label, title, yes) = match tokens {
        true => ("Revoke all", format!("End the sign-ins and tokens of {name}?"), "End them all"),
        false => ("Sign out", format!("Sign {name} out everywhere?"), "Sign them out"),
    };
    let consequence =
        "Their pages, terminals and notebooks disconnect. What is running goes on, and they can sign in again.";
    let question = Question { title, consequence: consequence.to_owned(), yes, no: "Leave them" };
    ui::button("link", label, name, Dialog::before(question, EndSignIns { id: name.clone(), tokens }))
}

//! API tokens: the list, and the form for a new one.

use icondata_lu::{LuKeyRound, LuPlus};
use leptos::{ev::SubmitEvent, html, prelude::*, task::spawn_local};
use portico_api::{
    Problem,
    events::Topic,
    tokens::{CreateToken, ListTokens, NewToken, RevokeToken, Token, TokenList},
};
use portico_batch::words::count;
use wasm_bindgen::JsCast;

use crate::{
    data::{Live, call, rows},
    frame::{Dialog, Question, Toasts},
    ui::{self, Card, Clock, Tone, icon},
};

const LIFETIMES_IN_DAYS: [u32; 4] = [1, 7, 30, 90];
const USUAL_DAYS: u32 = 30;

#[component]
pub fn Tokens() -> impl IntoView {
    Live::new(|| ListTokens {}, &[Topic::Tokens]).show(|list| {
        view! {
            <div class="columns">
                <Card title="API tokens">{table(list)}</Card>
                <Card title="New token">{form(list)}</Card>
            </div>
        }
        .into_any()
    })
}

fn table(list: Memo<TokenList>) -> AnyView {
    let is_empty = move || list.read().tokens.is_empty();
    let none = || {
        ui::empty(LuKeyRound, "You have no tokens. A token lets a script or an editor use the cluster as you.", None)
    };
    view! {
        <table hidden=is_empty>
            <thead>
                <tr>
                    <th>"Name"</th>
                    <th>"Access"</th>
                    <th class="wide-only">"Last used"</th>
                    <th>"Expires"</th>
                    <th><span class="unseen">"Actions"</span></th>
                </tr>
            </thead>
            <tbody>{rows(move || list.get().tokens, |token| &token.id, |token| (move || row(token.get())).into_any())}</tbody>
        </table>
        {move || is_empty().then(none)}
    }
    .into_any()
}

fn row(token: Token) -> AnyView {
    let clock = Clock::get();
    let question = Question {
        title: format!("Revoke {}?", token.name),
        consequence: "Whatever uses it stops working at once.".to_owned(),
        yes: "Revoke it",
        no: "Keep it",
    };
    let revoke = ui::button("link", "Revoke", &token.name, Dialog::before(question, RevokeToken { id: token.id }));
    view! {
        <tr>
            <th scope="row">{token.name}</th>
            <td>{if token.read_only { ui::badge(Tone::Plain, "Read-only") } else { ui::badge(Tone::Wait, "Full") }}</td>
            <td class="detail wide-only">{token.last_used.map_or("Never".into_any(), |at| clock.moment(at).into_any())}</td>
            <td class="detail">{clock.moment(token.expires)}</td>
            <td class="number">{revoke}</td>
        </tr>
    }
    .into_any()
}

fn form(list: Memo<TokenList>) -> AnyView {
    let (clock, most) = (Clock::get(), list.read_untracked().max_days);
    let (name, days, read_only) =
        (RwSignal::new(String::new()), RwSignal::new(USUAL_DAYS.min(most)), RwSignal::new(true));
    let (outcome, is_sending) = (RwSignal::new(None::<Result<NewToken, Problem>>), RwSignal::new(false));
    let create = move |event: SubmitEvent| {
        event.prevent_default();
        let request = CreateToken { name: name.get(), days: days.get(), read_only: read_only.get() };
        is_sending.set(true);
        spawn_local(async move {
            let answer = call(request).await;
            if answer.is_ok() {
                name.try_set(String::new());
            }
            outcome.try_set(Some(answer));
            is_sending.try_set(false);
        });
    };
    let lifetime = move |length: u32| view! { <option value=length selected={length == days.get_untracked()}>{count(length.into(), "day")}</option> };
    let lifetimes =
        LIFETIMES_IN_DAYS.into_iter().filter(|length| *length < most).chain([most]).map(lifetime).collect_view();
    let reach = move || match read_only.get() {
        true => "It sees jobs, the cluster and the names of your files, and changes nothing.",
        false => "It can do all that you can here: read your files, submit jobs and open a shell.",
    };
    view! {
        <form on:submit=create>
            <fieldset class="form" disabled=move || !clock.is_awake()>
                {ui::text_field("Name", name, || "What will use it".to_owned(), || false, move |text| name.set(text))}
                <div class="fields">
                    <div class="field">
                        <label for="access">"Access"</label>
                        <select id="access" aria-describedby="reach" on:change=move |event| read_only.set(event_target_value(&event) == "read")>
                            <option value="read">"Read-only"</option>
                            <option value="full">"Full"</option>
                        </select>
                    </div>
                    <div class="field">
                        <label for="days">"Expires after"</label>
                        <select id="days" on:change=move |event| days.set(event_target_value(&event).parse().unwrap_or(most))>
                            {lifetimes}
                        </select>
                    </div>
                </div>
                <p id="reach" class="detail">{reach}</p>
                <button class="button primary actions" disabled=is_sending>{icon(LuPlus)} "Make the token"</button>
            </fieldset>
        </form>
        {move || outcome.get().map(|outcome| outcome.map_or_else(|problem| ui::failure(&problem), shown_once))}
    }
    .into_any()
}

fn shown_once(NewToken { secret, token }: NewToken) -> AnyView {
    let (field, toasts) = (NodeRef::<html::Input>::new(), expect_context::<Toasts>());
    field.on_load(|field| field.focus().unwrap_or_default());
    // The newer way to copy exists only under HTTPS.
    let copy = move || {
        field.get_untracked().inspect(|field| field.select());
        match document().unchecked_into::<web_sys::HtmlDocument>().exec_command("copy") {
            Ok(true) => toasts.tell("The token is copied.".to_owned()),
            _ => toasts.warn("The browser did not copy it. It is selected, so copy it yourself.".to_owned()),
        }
    };
    let content = view! {
        <div class="field secret">
            <label for="secret">{format!("Copy {} now. It is not shown again.", token.name)}</label>
            <input id="secret" node_ref=field readonly value=secret on:focus=move |_| { field.get_untracked().inspect(|field| field.select()); } />
        </div>
    };
    ui::notice_around(Tone::Good, content.into_any(), Some(ui::button("link", "Copy", "", copy)))
}

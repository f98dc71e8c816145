//! The way to every page, and who is signed in where.

use icondata_core::Icon;
use icondata_lu::{
    LuActivity, LuCircleUser, LuFolder, LuHouse, LuLayoutGrid, LuListChecks, LuLogOut, LuSquareTerminal,
};
use leptos::prelude::*;
use leptos_router::hooks::use_location;
use portico_api::account::Me;

use super::{Brand, Overview};
use crate::{links, ui::icon};

#[component]
pub fn Sidebar() -> impl IntoView {
    let Overview { me, jobs, sessions } = Overview::get();
    let jobs = jobs.show_if_known(|list| count(move || list.read().active));
    let sessions = sessions.show_if_known(|list| {
        count(move || list.read().sessions.iter().filter(|session| !session.state.is_over()).count())
    });
    view! {
        <header class="sidebar">
            <a class="brand" href=links::HOME><Brand /></a>
            <nav aria-label="Pages of Portico">
                {entry(LuHouse, "Home", links::HOME, None)}
                {entry(LuFolder, "Files", links::FILES, None)}
                {entry(LuListChecks, "Jobs", links::JOBS, Some(jobs))}
                {entry(LuLayoutGrid, "Apps", links::APPS, Some(sessions))}
                {entry(LuSquareTerminal, "Terminal", links::TERMINAL, None)}
                {entry(LuActivity, "Cluster", links::CLUSTER, None)}
            </nav>
            {me.show_if_known(|me| (move || account(&me.read())).into_any())}
            <form method="post" action=links::SIGN_OUT>
                <button class="entry">{icon(LuLogOut)} <span>"Sign out"</span></button>
            </form>
        </header>
    }
    .into_any()
}

fn entry(picture: Icon, label: &'static str, href: &'static str, count: Option<AnyView>) -> impl IntoView {
    let path = use_location().pathname;
    let is_here = move || path.read().strip_prefix(href).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    view! {
        <a class="entry" href=href aria-current=move || is_here().then_some("page")>
            {icon(picture)} <span>{label}</span> {count}
        </a>
    }
}

fn count(active: impl Fn() -> usize + Send + 'static) -> AnyView {
    (move || Some(active()).filter(|count| *count > 0).map(|count| view! { <small>{count}</small> })).into_any()
}

fn account(me: &Me) -> AnyView {
    let scheduler = me.scheduler.where_jobs_go();
    let name = format!("{} on {}", me.user, me.host);
    view! {
        <p class="account">
            {icon(LuCircleUser)} <span title=name.clone()>{name.clone()}</span> <span class="detail">{scheduler}</span>
        </p>
    }
    .into_any()
}

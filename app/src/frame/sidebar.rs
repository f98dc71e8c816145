//! The way to every page, and who is signed in where.

use icondata_core::Icon;
use icondata_lu::{
    LuActivity, LuCircleUser, LuFolder, LuHouse, LuLayoutGrid, LuLifeBuoy, LuListChecks, LuLogOut, LuSettings,
    LuShield, LuSquareTerminal,
};
use leptos::prelude::*;
use leptos_router::hooks::use_location;
use portico_api::{
    account::Me,
    site::{HelpLink, Site},
};

use super::{Overview, Visit};
use crate::{data::Live, links, ui::icon};

#[component]
pub fn Sidebar() -> impl IntoView {
    let Overview { me, site, jobs, sessions } = Overview::get();
    let jobs = jobs.show_if_known(|list| count(move || list.read().active));
    let sessions = sessions.show_if_known(|list| {
        count(move || list.read().sessions.iter().filter(|session| !session.state.is_over()).count())
    });
    let admin = site.show_if_known(|site| {
        let is_admin = Memo::new(move |_| site.read().is_admin);
        (move || is_admin.get().then(|| entry(LuShield, "Admin", links::ADMIN, None))).into_any()
    });
    view! {
        <header class="sidebar">
            <a class="brand" href=links::HOME>{Visit::get().brand.view()}</a>
            <nav aria-label="Pages of Portico">
                {entry(LuHouse, "Home", links::HOME, None)}
                {entry(LuFolder, "Files", links::FILES, None)}
                {entry(LuListChecks, "Jobs", links::JOBS, Some(jobs))}
                {entry(LuLayoutGrid, "Apps", links::APPS, Some(sessions))}
                {entry(LuSquareTerminal, "Terminal", links::TERMINAL, None)}
                {entry(LuActivity, "Cluster", links::CLUSTER, None)}
                {admin}
            </nav>
            <div class="help wide-only">{help_links(site, "entry")}</div>
            {me.show_if_known(|me| (move || account(&me.read())).into_any())}
            <div class="own">{entry(LuSettings, "Settings", links::SETTINGS, None)}
            <form method="post" action=links::SIGN_OUT>
                <button class="entry">{icon(LuLogOut)} <span>"Sign out"</span></button>
            </form></div>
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

pub fn help_links(site: Live<Site>, class: &'static str) -> AnyView {
    let link = move |HelpLink { label, url }| view! { <a class=class href=url target="_blank">{icon(LuLifeBuoy)} <span>{label}</span></a> };
    site.show_if_known(move |site| (move || site.get().help.into_iter().map(link).collect_view()).into_any())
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

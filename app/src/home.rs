//! Home: what can be launched, what is running, and what is free.

use icondata_lu::{LuPlus, LuSquareTerminal};
use leptos::prelude::*;
use portico_api::sessions::SessionState;

use crate::{
    cluster,
    frame::Overview,
    jobs, links, sessions,
    ui::{Card, Heading, link_button},
};

#[component]
pub fn HomePage() -> impl IntoView {
    let overview = Overview::get();
    view! {
        <Heading title="Home">
            {link_button("button", LuSquareTerminal, "Terminal", links::TERMINAL)}
            {link_button("button", LuPlus, "New job", links::NEW_JOB)}
        </Heading>
        <sessions::Tiles />
        <div class="columns">
            <div class="stack">
                {overview.sessions.show_if_known(|list| sessions::cards(list, |state| state != SessionState::Ended))}
                <Card title="Your jobs" more=("All jobs", links::JOBS)>
                    {overview.jobs.show(|list| jobs::table(list, None))}
                </Card>
            </div>
            <Card title="Free right now" more=("Cluster", links::CLUSTER)>{cluster::free_now()}</Card>
        </div>
    }
    .into_any()
}

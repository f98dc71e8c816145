//! How pages get their data: from the same API that users script against.

mod client;
mod events;
mod fetched;
mod live;
mod socket;

use std::{str::FromStr, time::Duration};

pub use client::{GetUrl, InProcess, act_only_for, call, call_with_header, page_user};
pub use events::{Connection, Events};
pub use fetched::{Fetched, TYPING};
use leptos::prelude::*;
use leptos_router::{
    hooks::{use_location, use_params_map},
    location::Location,
};
pub use live::{Live, rows};
use portico_api::{Code, Problem};
use serde::{Deserialize, de::DeserializeOwned};
pub use socket::{Received, Socket};

use crate::ui;

pub async fn pause(length: Duration) {
    let (done, waiting) = futures_channel::oneshot::channel();
    set_timeout(move || done.send(()).unwrap_or_default(), length);
    waiting.await.ok();
}

/// Runs in the browser, for as long as the component lasts.
pub fn while_shown<F: Future<Output = ()> + 'static>(task: impl Fn() -> F + 'static) {
    Effect::new(move || leptos::task::spawn_local_scoped_with_cancellation(task()));
}

/// The query of the page's address. The router's own map decodes twice, which would turn a `%20` in a name into a space.
pub fn query<T: DeserializeOwned + Clone + PartialEq + Send + Sync + 'static>() -> Memo<Result<T, Problem>> {
    let Location { pathname, search, .. } = use_location();
    let own_path = pathname.get_untracked();
    let unreadable = |error| Problem::new(Code::InvalidRequest, format!("This address cannot be read: {error}"));
    // A page lasts a moment longer than its address, and must not act on the next page's query.
    Memo::new(move |before: Option<&Result<T, Problem>>| {
        match (*pathname.read() != own_path).then_some(before).flatten() {
            Some(before) => before.clone(),
            None => serde_urlencoded::from_str(&search.read()).map_err(unreadable),
        }
    })
}

/// The `offset` in the page's address.
pub fn offset() -> Signal<usize> {
    #[derive(Clone, Deserialize, PartialEq)]
    struct Paging {
        offset: usize,
    }
    let paging = query::<Paging>();
    Signal::derive(move || paging.read().as_ref().map_or(0, |paging| paging.offset))
}

/// Builds a page anew for each `:id` in its address.
pub fn for_id<Id>(page: impl Fn(Id) -> AnyView + Send + 'static) -> AnyView
where
    Id: FromStr<Err = Problem> + Clone + PartialEq + Send + Sync + 'static,
{
    let params = use_params_map();
    for_each_value(move || params.read().get_str("id").unwrap_or_default().parse(), page)
}

pub fn for_each_value<T: Clone + PartialEq + Send + Sync + 'static>(
    value: impl Fn() -> Result<T, Problem> + Send + Sync + 'static,
    page: impl Fn(T) -> AnyView + Send + 'static,
) -> AnyView {
    let value = Memo::new(move |_| value());
    let failure = |problem: Problem| view! { <ui::Heading title="Nothing here" /> {ui::failure(&problem)} }.into_any();
    (move || value.get().map_or_else(failure, |value| untrack(|| page(value)))).into_any()
}

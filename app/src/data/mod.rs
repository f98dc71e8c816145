//! How pages get their data: from the same API that users script against.

mod client;
mod events;
mod live;
mod socket;

use std::{str::FromStr, time::Duration};

pub use client::{InProcess, call, call_with_header};
pub use events::{Connection, Events};
use leptos::prelude::*;
use leptos_router::hooks::{use_params_map, use_query_map};
pub use live::{Live, rows};
use portico_api::Problem;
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

/// The `offset` in the page's address.
pub fn offset() -> Signal<usize> {
    let query = use_query_map();
    Signal::derive(move || query.read().get_str("offset").and_then(|offset| offset.parse().ok()).unwrap_or(0))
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

//! A reply that only the browser asks for, and only when it is wanted: for a search, a dialog or a tab.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use portico_api::{
    Endpoint, Problem,
    events::{Topic, UNATTENDED_HEADER},
};

use super::{Events, call_with_header, live::Reply, pause};
use crate::ui;

/// Long enough for the next keystroke to come first.
pub const TYPING: Duration = Duration::from_millis(200);

pub struct Fetched<T>(RwSignal<Option<Result<T, Problem>>>);

impl<T> Copy for Fetched<T> {}

impl<T> Clone for Fetched<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Reply> Fetched<T> {
    /// No request means no answer. A request that another follows within `delay` is never sent.
    pub fn new<E: Endpoint<Reply = T>>(
        request: impl Fn() -> Option<E> + Send + Sync + 'static,
        topics: &'static [Topic],
        delay: Duration,
    ) -> Self {
        let (answer, events, turn) = (RwSignal::new(None), expect_context::<Events>(), StoredValue::new(0u32));
        Effect::new(move |before: Option<Option<(String, Option<String>)>>| {
            let request = request();
            let asked = request.as_ref().map(|request| (request.url(), request.body()));
            turn.update_value(|turn| *turn += 1);
            let (own, is_repeat) = (turn.get_value(), before.as_ref() == Some(&asked));
            let Some(request) = request else {
                answer.set(None);
                return asked;
            };
            events.track(topics);
            spawn_local(async move {
                if !delay.is_zero() {
                    pause(delay).await;
                }
                if turn.try_get_value() == Some(own) {
                    let reply = call_with_header(request, is_repeat.then_some((UNATTENDED_HEADER, "1"))).await;
                    if turn.try_get_value() == Some(own) {
                        answer.set(Some(reply));
                    }
                }
            });
            asked
        });
        Self(answer)
    }

    pub fn once<E: Endpoint<Reply = T> + Clone>(request: E) -> Self {
        Self::new(move || Some(request.clone()), &[], Duration::ZERO)
    }

    pub fn value(self) -> Option<T> {
        self.0.get()?.ok()
    }

    pub fn problem(self) -> Option<Problem> {
        self.0.read().as_ref()?.as_ref().err().cloned()
    }

    /// Draws it anew each time that it changes.
    pub fn show(self, view: impl Fn(T) -> AnyView + Send + 'static) -> AnyView {
        let answer = Memo::new(move |_| self.0.get());
        let drawn = move || match answer.get() {
            None => ui::placeholder(),
            Some(Ok(value)) => untrack(|| view(value)),
            Some(Err(problem)) => ui::failure(&problem),
        };
        drawn.into_any()
    }
}

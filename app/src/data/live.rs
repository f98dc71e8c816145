//! An endpoint's reply that keeps itself up to date, with its loading, failed and stale states.

use std::hash::Hash;

use leptos::{prelude::*, task::spawn_local};
use portico_api::{
    Code, Endpoint, Problem,
    events::{Topic, UNATTENDED_HEADER},
};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Connection, Events, InProcess,
    client::{call_with_header, first_answer},
};
use crate::ui;

pub trait Reply: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static> Reply for T {}

pub struct Live<T: Reply> {
    /// What the page was first drawn with. It never changes, so an update cannot bring back the loading state.
    first: OnceResource<Option<Result<T, Problem>>>,
    latest: RwSignal<Option<Update<T>>>,
    again: Trigger,
}

impl<T: Reply> Copy for Live<T> {}

impl<T: Reply> Clone for Live<T> {
    fn clone(&self) -> Self {
        *self
    }
}

struct Update<T> {
    answer: Result<T, Problem>,
    /// It answers the same request as the update before it.
    is_repeat: bool,
}

/// A value with a problem is the last one known.
#[derive(Clone, PartialEq)]
struct Reading<T> {
    value: Option<T>,
    problem: Option<Problem>,
}

/// One request at a time. News that comes meanwhile earns one more.
#[derive(Default)]
struct Flight {
    answered: String,
    asking: Option<String>,
    is_outdated: bool,
}

impl<T: Reply> Live<T> {
    /// Fetches again when a signal that `request` reads changes, and on news of one of `topics`.
    pub fn new<E: Endpoint<Reply = T>>(request: impl Fn() -> E + 'static, topics: &'static [Topic]) -> Self {
        let url = untrack(&request).url();
        let first = OnceResource::new(first_answer(use_context::<InProcess>(), url.clone()));
        let live = Self { first, latest: RwSignal::new(None), again: Trigger::new() };
        let (events, flight) =
            (expect_context::<Events>(), StoredValue::new(Flight { answered: url, ..Flight::default() }));
        Effect::new(move |before: Option<()>| {
            events.track(topics);
            live.again.track();
            let request = request();
            if before.is_some() {
                spawn_local(live.fetch(request, flight));
            }
        });
        live
    }

    async fn fetch<E: Endpoint<Reply = T>>(self, request: E, flight: StoredValue<Flight>) {
        let url = Some(request.url());
        let is_under_way = flight.try_update_value(|flight| {
            flight.is_outdated = std::mem::replace(&mut flight.asking, url.clone()) == url;
            flight.is_outdated
        });
        if is_under_way != Some(false) {
            return;
        }
        // A repeat is the page's own doing, and a new request the user's.
        let is_repeat = flight.with_value(|flight| Some(&flight.answered) == url.as_ref());
        let answer = call_with_header(request, is_repeat.then_some((UNATTENDED_HEADER, "1"))).await;
        let Some(mut flight) = flight.try_write_value().filter(|flight| flight.asking == url) else { return };
        let url = flight.asking.take().unwrap_or_default();
        self.latest.set(Some(Update { answer, is_repeat: flight.answered == url }));
        flight.answered = url;
        if flight.is_outdated {
            self.again.notify();
        }
    }

    /// Draws the value once, and updates it in place. Until then it shows a placeholder, or what went wrong.
    pub fn show(self, view: impl Fn(Memo<T>) -> AnyView + Clone + Send + Sync + 'static) -> AnyView {
        self.draw(true, view, || ().into_any())
    }

    /// For a detail that is simply left out while it is unknown.
    pub fn show_if_known(self, view: impl Fn(Memo<T>) -> AnyView + Clone + Send + Sync + 'static) -> AnyView {
        self.show_or(view, || ().into_any())
    }

    /// For a part of the page that must be there whether or not the value is.
    pub fn show_or(
        self,
        view: impl Fn(Memo<T>) -> AnyView + Clone + Send + Sync + 'static,
        meanwhile: impl Fn() -> AnyView + Copy + Send + Sync + 'static,
    ) -> AnyView {
        self.draw(false, view, meanwhile)
    }

    fn draw(
        self,
        explains: bool,
        view: impl Fn(Memo<T>) -> AnyView + Clone + Send + Sync + 'static,
        meanwhile: impl Fn() -> AnyView + Copy + Send + Sync + 'static,
    ) -> AnyView {
        let connection = expect_context::<Events>().connection;
        let placeholder = move || if explains { ui::placeholder() } else { meanwhile() };
        let drawn = async move {
            let first = self.first.await;
            if first.is_none() {
                Effect::new(move || self.again.notify());
            }
            let reading = self.reading(first);
            // The frame says so when Portico itself is out of reach.
            let problem = move || reading.read().problem.clone().filter(|_| connection.get() == Connection::Fine);
            let has_value = Memo::new(move |_| reading.read().value.is_some());
            let content = move || {
                let initial = has_value.get().then(|| reading.read_untracked().value.clone()).flatten()?;
                let value = Memo::new(move |_| reading.read().value.clone().unwrap_or_else(|| initial.clone()));
                Some(untrack(|| view(value)))
            };
            let status = move || match problem().filter(|_| explains) {
                Some(problem) => Some(ui::failure(&problem)),
                None => (!has_value.get()).then(placeholder),
            };
            (status, content).into_any()
        };
        view! { <Suspense fallback=placeholder>{Suspend::new(drawn)}</Suspense> }.into_any()
    }

    fn reading(self, first: Option<Result<T, Problem>>) -> Memo<Reading<T>> {
        let first = Reading { problem: first.clone().and_then(Result::err), value: first.and_then(Result::ok) };
        Memo::new(move |before: Option<&Reading<T>>| match &*self.latest.read() {
            None => first.clone(),
            Some(Update { answer: Ok(value), .. }) => Reading { value: Some(value.clone()), problem: None },
            Some(Update { answer: Err(problem), is_repeat }) => {
                let may_pass =
                    [Code::Unreachable, Code::SchedulerUnavailable, Code::NotSignedIn].contains(&problem.code);
                let value = before.unwrap_or(&first).value.clone().filter(|_| may_pass && *is_repeat);
                Reading { value, problem: Some(problem.clone()) }
            }
        })
    }
}

/// A row stays with its item when the list changes, so focus stays put and a button never changes its target.
pub fn rows<T, K>(
    all: impl Fn() -> Vec<T> + Send + Sync + 'static,
    key: fn(&T) -> &K,
    row: impl Fn(Memo<T>) -> AnyView + Clone + Send + 'static,
) -> AnyView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    K: Clone + Eq + Hash + 'static,
{
    let all = Memo::new(move |_| all());
    let row = move |initial: T| {
        row(Memo::new(move |_| all.read().iter().find(|item| key(item) == key(&initial)).unwrap_or(&initial).clone()))
    };
    view! { <For each=move || all.get() key=move |item| key(item).clone() children=row /> }.into_any()
}

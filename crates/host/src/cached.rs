//! A slow answer, shared: however many ask, one fetch runs at a time.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use portico_api::{Problem, cluster::Stale};
use tokio::{task::JoinHandle, time::Instant};

use crate::lock;

const RETRY_FAILURE_AFTER: Duration = Duration::from_secs(2);
/// How long a caller that would accept the last good value waits for a new one.
const PATIENCE: Duration = Duration::from_secs(2);

type Answer<T> = Result<Arc<T>, Problem>;

/// An answer younger than `fresh` is used as it is. Up to `usable`, it is used while a new one is fetched.
#[derive(Clone, Copy)]
pub struct Freshness {
    fresh: Duration,
    usable: Duration,
    not_before: Option<Instant>,
}

impl Freshness {
    pub const fn within(age: Duration) -> Self {
        Self { fresh: age, usable: age, not_before: None }
    }

    pub const fn seconds(fresh: u64, usable: u64) -> Self {
        Self { fresh: Duration::from_secs(fresh), usable: Duration::from_secs(usable), not_before: None }
    }

    /// For a caller who changed something at that moment. Unlike an invalidation, it makes nobody else wait.
    pub fn fetched_after(self, moment: Option<Instant>) -> Self {
        Self { not_before: moment, ..self }
    }
}

/// An unchanged value keeps its `Arc`, so `Arc::ptr_eq` tells whether anything changed.
pub struct Cached<T>(Arc<Shared<T>>);

struct Shared<T> {
    fetch: Box<dyn Fn() -> BoxFuture<'static, Result<T, Problem>> + Send + Sync>,
    on_change: Box<dyn Fn() + Send + Sync>,
    turn: tokio::sync::Mutex<()>,
    state: Mutex<State<T>>,
}

struct State<T> {
    latest: Option<Outcome<T>>,
    last_good: Option<(Arc<T>, Timestamp)>,
    /// Raised by each invalidation. An outcome counts only if its fetch began in the current generation.
    generation: u64,
    /// Someone was given the last good value for want of patience, and must hear when the fetch ends.
    owes_news: bool,
}

struct Outcome<T> {
    answer: Answer<T>,
    began: Instant,
    at: Instant,
    generation: u64,
}

impl<T> State<T> {
    fn current(&self, not_before: Option<Instant>) -> Option<&Outcome<T>> {
        self.latest
            .as_ref()
            .filter(|outcome| outcome.generation == self.generation && Some(outcome.began) >= not_before)
    }
}

impl<T: PartialEq + Send + Sync + 'static> Cached<T> {
    pub fn new<F>(fetch: impl Fn() -> F + Send + Sync + 'static, on_change: impl Fn() + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, Problem>> + Send + 'static,
    {
        Self(Arc::new(Shared {
            fetch: Box::new(move || fetch().boxed()),
            on_change: Box::new(on_change),
            turn: tokio::sync::Mutex::new(()),
            state: Mutex::new(State { latest: None, last_good: None, generation: 0, owes_news: false }),
        }))
    }

    pub async fn get(&self, freshness: Freshness) -> Answer<T> {
        let known = lock(&self.0.state)
            .current(freshness.not_before)
            .map(|outcome| (outcome.answer.clone(), outcome.at.elapsed()));
        match known {
            Some((answer, age)) if age < freshness.usable && (answer.is_ok() || age < RETRY_FAILURE_AFTER) => {
                if age >= freshness.fresh && self.0.turn.try_lock().is_ok() {
                    self.refresh(None);
                }
                answer
            }
            _ => self.refresh(freshness.not_before).await.map_err(Problem::internal)?,
        }
    }

    /// Like [`Self::get`], but when the source fails or is slow, gives the last good value and says so.
    pub async fn get_or_last(&self, freshness: Freshness) -> Result<(Arc<T>, Option<Stale>), Problem> {
        let last_good = || lock(&self.0.state).last_good.clone();
        let patience = if last_good().is_some() { PATIENCE } else { Duration::MAX };
        let problem = match tokio::time::timeout(patience, self.get(freshness)).await {
            Ok(Ok(value)) => return Ok((value, None)),
            Ok(Err(problem)) => problem,
            Err(_) => {
                lock(&self.0.state).owes_news = true;
                Problem::new(portico_api::Code::SchedulerUnavailable, "The scheduler is slow to answer.")
            }
        };
        let Some((value, as_of)) = last_good() else { return Err(problem) };
        Ok((value, Some(Stale { as_of, because: problem.detail })))
    }

    /// What the last fetch gave, if it succeeded. It starts none.
    pub fn latest(&self) -> Option<Arc<T>> {
        lock(&self.0.state).latest.as_ref()?.answer.clone().ok()
    }

    /// For a caller who knows that a fetch would give the same again. It revives nothing that was invalidated.
    pub fn confirm(&self) {
        lock(&self.0.state)
            .latest
            .iter_mut()
            .filter(|outcome| outcome.answer.is_ok())
            .for_each(|outcome| outcome.at = Instant::now());
    }

    /// Makes the next caller wait for a fetch that begins after now.
    pub fn invalidate(&self) {
        lock(&self.0.state).generation += 1;
    }

    /// The fetch is a task of its own, so that a caller who gives up does not waste it.
    fn refresh(&self, not_before: Option<Instant>) -> JoinHandle<Answer<T>> {
        let (shared, asked) = (self.0.clone(), Instant::now());
        tokio::spawn(async move {
            let _turn = shared.turn.lock().await;
            let generation = {
                let state = lock(&shared.state);
                if let Some(outcome) = state.current(not_before).filter(|outcome| outcome.at >= asked) {
                    return outcome.answer.clone();
                }
                state.generation
            };
            let began = Instant::now();
            let fetched = (shared.fetch)().await;
            shared.store(fetched, began, generation)
        })
    }
}

impl<T: PartialEq> Shared<T> {
    fn store(&self, fetched: Result<T, Problem>, began: Instant, generation: u64) -> Answer<T> {
        let mut state = lock(&self.state);
        let answer = fetched.map(|value| match state.last_good.take() {
            Some((old, _)) if *old == value => old,
            _ => Arc::new(value),
        });
        if let Ok(value) = &answer {
            state.last_good = Some((value.clone(), Timestamp::now()));
        }
        let changed = state.latest.as_ref().is_some_and(|before| match (&before.answer, &answer) {
            (Ok(old), Ok(new)) => !Arc::ptr_eq(old, new),
            (old, new) => old.as_ref().err() != new.as_ref().err(),
        });
        state.latest = Some(Outcome { answer: answer.clone(), began, at: Instant::now(), generation });
        let is_news = std::mem::take(&mut state.owes_news) || changed;
        drop(state);
        if is_news {
            (self.on_change)();
        }
        answer
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    const MINUTE: Freshness = Freshness::seconds(60, 60);

    /// Each fetch takes a second and gives its own number, until `fails_from`.
    fn counter(fails_from: u32) -> Cached<u32> {
        let calls = AtomicU32::new(0);
        let fetch = move || {
            let call = calls.fetch_add(1, Ordering::Relaxed) + 1;
            async move {
                tokio::time::sleep(Duration::from_secs(1)).await;
                if call < fails_from { Ok(call) } else { Err(Problem::internal("down")) }
            }
        };
        Cached::new(fetch, || ())
    }

    #[tokio::test(start_paused = true)]
    async fn callers_share_one_fetch() {
        let cached = counter(9);
        let (first, second) = tokio::join!(cached.get(MINUTE), cached.get(MINUTE));
        assert_eq!((*first.unwrap(), *second.unwrap(), *cached.get(MINUTE).await.unwrap()), (1, 1, 1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_fetch_that_began_before_an_invalidation_does_not_count() {
        let cached = counter(9);
        let later = async {
            tokio::time::sleep(Duration::from_millis(500)).await;
            cached.invalidate();
            cached.get(MINUTE).await
        };
        assert_eq!(*tokio::join!(cached.get(MINUTE), later).1.unwrap(), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_caller_who_changed_something_waits_for_a_later_fetch() {
        let cached = counter(9);
        cached.get(MINUTE).await.unwrap();
        let changed = MINUTE.fetched_after(Some(Instant::now()));
        let (after_change, other) = tokio::join!(cached.get(changed), cached.get(MINUTE));
        assert_eq!((*after_change.unwrap(), *other.unwrap(), *cached.get(changed).await.unwrap()), (2, 1, 2));
    }

    #[tokio::test(start_paused = true)]
    async fn an_old_failure_is_not_given_once_the_source_is_back() {
        let calls = AtomicU32::new(0);
        let fetch = move || {
            std::future::ready(calls.fetch_add(1, Ordering::Relaxed).checked_sub(1).ok_or(Problem::internal("down")))
        };
        let cached = Cached::new(fetch, || ());
        assert!(cached.get(MINUTE).await.is_err());
        tokio::time::advance(RETRY_FAILURE_AFTER).await;
        assert_eq!(cached.get(MINUTE).await, Ok(Arc::new(0)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_gives_the_last_good_value_marked_stale() {
        let cached = counter(2);
        assert_eq!(cached.get_or_last(MINUTE).await.unwrap(), (Arc::new(1), None));
        cached.invalidate();
        let (value, stale) = cached.get_or_last(MINUTE).await.unwrap();
        assert_eq!((*value, stale.unwrap().because.as_str()), (1, "Portico failed: down."));
    }
}

//! Job lists and cluster load, shared by all tabs and scripts so that the scheduler's load does not grow with them.
//!
//! On a site, what Slurm shows to everyone alike is fetched once, by a worker of the front's own account. The rest,
//! and everything while that is not known, comes from each person's own worker.

mod ended;
mod export;
mod routes;
mod source;
mod watch;

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use ended::Ended;
use portico_api::{
    Problem,
    cluster::{ClusterSnapshot, Openness, Stale},
    events::Topic,
    jobs::{Job, ReadAccounting, ReadHistory, ReadQueue, Scope},
    sessions::{ListTiles, TileList},
};
use portico_host::{Cached, Freshness, News, Shelf, lock};
pub(super) use routes::routes;
pub use source::SharedFeeds;
use source::{Common, Jobs, feed};
use tokio::time::Instant;
pub(super) use watch::{pass_on_shared_news, poll_while_watched};

use crate::worker::Worker;

const MY_JOBS: Freshness = Freshness::seconds(2, 2);
const CLUSTER_WIDE: Freshness = Freshness::seconds(5, 5);
/// Nobody waits for a shared or a long fetch that an answer a few seconds older would spare them.
const SHARED: Freshness = Freshness::seconds(5, 15);
const LONG_LIST: usize = 1000;
/// It is asked for again only when a job may have ended unseen.
const HISTORY: Freshness = Freshness::seconds(86_400, 86_400);
/// For a page that is only being kept up to date. It takes what the polls have brought.
const AS_POLLED: Freshness = Freshness::seconds(20, 20);

pub(super) struct Feeds {
    shared: Option<Arc<SharedFeeds>>,
    own: Common,
    my_jobs: Cached<Jobs>,
    history: Cached<Vec<Job>>,
    /// When accounting last failed, or kept a list waiting in vain.
    history_failed: Mutex<Option<Instant>>,
    ended: Mutex<Ended>,
    accounting: Shelf<ReadAccounting, Option<Vec<Job>>, 3>,
    merged: Mutex<Merged>,
    tiles: Cached<Arc<TileList>>,
    was_told_stale: AtomicBool,
    /// A page has shown everyone's jobs since they last changed.
    follows_queue: Arc<AtomicBool>,
    /// When they last did something that makes an earlier answer wrong.
    jobs_changed: Mutex<Option<Instant>>,
    cluster_changed: Mutex<Option<Instant>>,
}

/// The history that was last made, with the two lists that it was made of.
#[derive(Default)]
struct Merged {
    recorded: Arc<Option<Vec<Job>>>,
    recent: Jobs,
    all: Jobs,
}

type Answer<T> = Result<(T, Option<Stale>), Problem>;

impl Feeds {
    pub fn new(worker: &Worker, news: &News, shared: Option<Arc<SharedFeeds>>) -> Self {
        let (at_once, follows_queue) = (Duration::ZERO, Arc::<AtomicBool>::default());
        let (follows, to_tabs) = (follows_queue.clone(), news.clone());
        let of_queue = move || tell_of_queue(&follows, &to_tabs);
        Self {
            own: Common::new(worker, at_once, of_queue, news.announcer(Topic::Cluster)),
            my_jobs: feed(worker, ReadQueue { scope: Scope::Mine }, at_once, news.announcer(Topic::Jobs)),
            history: feed(worker, ReadHistory {}, at_once, news.announcer(Topic::Jobs)),
            tiles: feed(worker, ListTiles {}, at_once, news.announcer(Topic::Tiles)),
            ended: Mutex::default(),
            history_failed: Mutex::default(),
            merged: Mutex::default(),
            accounting: Shelf::default(),
            was_told_stale: AtomicBool::default(),
            jobs_changed: Mutex::default(),
            cluster_changed: Mutex::default(),
            follows_queue,
            shared,
        }
    }

    pub fn changed(&self, topic: Topic) {
        match topic {
            Topic::Jobs => *lock(&self.jobs_changed) = Some(Instant::now()),
            Topic::Cluster => *lock(&self.cluster_changed) = Some(Instant::now()),
            Topic::Tiles => self.tiles.invalidate(),
            _ => {}
        }
    }

    async fn shared_if(&self, is_open: fn(Openness) -> bool) -> Option<&Common> {
        let shared = self.shared.as_deref()?;
        is_open(shared.openness().await).then_some(&shared.common)
    }

    fn for_jobs(&self, freshness: Freshness) -> Freshness {
        freshness.fetched_after(*lock(&self.jobs_changed))
    }

    /// `polled` says how old an answer a poll, or a page that keeps itself up to date, will take.
    async fn everyones(&self, polled: Option<Freshness>) -> Answer<Jobs> {
        let is_long = self.own.queue.latest().is_some_and(|queue| queue.active.len() > LONG_LIST);
        let (source, freshness) = match self.shared_if(|open| open.jobs).await {
            Some(shared) => (shared, SHARED),
            None => (&self.own, if is_long { SHARED } else { CLUSTER_WIDE }),
        };
        let (queue, stale) = source.queue.get_or_last(self.for_jobs(polled.unwrap_or(freshness))).await?;
        Ok((queue.active.clone(), stale))
    }

    /// Their jobs in the queue, with those that have just ended.
    async fn queued(&self, user: &str, polled: Option<Freshness>) -> Answer<Jobs> {
        let (jobs, stale) = match self.shared_if(|open| open.jobs).await {
            Some(shared) => {
                let queue = shared.queue.get_or_last(self.for_jobs(polled.unwrap_or(SHARED))).await;
                self.was_told_stale.store(!matches!(queue, Ok((_, None))), Relaxed);
                queue.map(|(queue, stale)| (queue.of(user), stale))?
            }
            None => {
                let is_long = self.my_jobs.latest().is_some_and(|jobs| jobs.len() > LONG_LIST);
                let freshness = polled.unwrap_or(if is_long { SHARED } else { MY_JOBS });
                let (jobs, stale) = self.my_jobs.get_or_last(self.for_jobs(freshness)).await?;
                (Arc::unwrap_or_clone(jobs), stale)
            }
        };
        if stale.is_none() && lock(&self.ended).take_queue(&jobs) {
            self.history.invalidate();
        }
        Ok((jobs, stale))
    }

    async fn cluster(&self, polled: Option<Freshness>) -> Answer<Arc<Arc<ClusterSnapshot>>> {
        let shared = self.shared_if(|open| open.nodes).await.map(|shared| (shared, SHARED));
        let (source, freshness) = shared.unwrap_or((&self.own, CLUSTER_WIDE));
        let changed = *lock(&self.cluster_changed);
        source.cluster.get_or_last(polled.unwrap_or(freshness).fetched_after(changed)).await
    }
}

/// Once for each time that a page has shown it, so that no tab hears of a list that nobody looks at.
fn tell_of_queue(follows_queue: &AtomicBool, news: &News) {
    if follows_queue.swap(false, Relaxed) {
        news.announce(Topic::Queue);
    }
}

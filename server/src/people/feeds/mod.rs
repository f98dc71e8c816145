//! Job lists and cluster load, shared by all tabs and scripts so that the scheduler's load does not grow with them.
//!
//! On a site, what Slurm shows to everyone alike is fetched once, by a worker of the front's own account. The rest,
//! and everything while that is not known, comes from each person's own worker.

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

use portico_api::{
    Problem,
    cluster::{ClusterSnapshot, Openness, Stale},
    events::Topic,
    jobs::{Job, ReadHistory, ReadQueue, Scope, add_ended, in_display_order},
    sessions::{ListTiles, TileList},
};
use portico_host::{Cached, Freshness, News, lock};
pub(super) use routes::routes;
pub use source::SharedFeeds;
use source::{Common, Jobs, Queue, feed};
use tokio::time::Instant;
pub(super) use watch::{pass_on_shared_news, poll_while_watched};

use crate::worker::Worker;

const MY_JOBS: Freshness = Freshness::seconds(2, 2);
const CLUSTER_WIDE: Freshness = Freshness::seconds(5, 5);
/// Nobody waits for a shared fetch that an answer a few seconds older would spare them.
const SHARED: Freshness = Freshness::seconds(4, 12);
const HISTORY: Freshness = Freshness::seconds(20, 40);
const POLL_SHARED_SOONEST: Duration = Duration::from_secs(2);
const POLL_AT_REST: Duration = Duration::from_secs(10);

pub(super) struct Feeds {
    shared: Option<Arc<SharedFeeds>>,
    own: Common,
    my_jobs: Cached<Jobs>,
    history: Cached<Vec<Job>>,
    tiles: Cached<Arc<TileList>>,
    /// Their part of the shared queue, their history, and the list that was made of the two.
    merged: Mutex<[Jobs; 3]>,
    was_told_stale: AtomicBool,
    /// When they last did something that makes an earlier answer wrong.
    jobs_changed: Mutex<Option<Instant>>,
    cluster_changed: Mutex<Option<Instant>>,
}

impl Feeds {
    pub fn new(worker: &Worker, news: &News, shared: Option<Arc<SharedFeeds>>) -> Self {
        let at_once = Duration::ZERO;
        // No page shows everyone's jobs, so nobody is told when they change.
        let own = Common::new(worker, at_once, &News::default(), news);
        Self {
            my_jobs: feed(worker, ReadQueue { scope: Scope::Mine }, at_once, news.announcer(Topic::Jobs)),
            history: feed(worker, ReadHistory {}, at_once, news.announcer(Topic::Jobs)),
            tiles: feed(worker, ListTiles {}, at_once, news.announcer(Topic::Tiles)),
            merged: Mutex::default(),
            was_told_stale: AtomicBool::default(),
            jobs_changed: Mutex::default(),
            cluster_changed: Mutex::default(),
            shared,
            own,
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

    /// With `is_partial`, it makes do with the history that it has.
    async fn jobs(&self, user: &str, scope: Scope, is_partial: bool) -> Result<(Jobs, Option<Stale>), Problem> {
        let active = |(queue, stale): (Arc<Queue>, _)| (queue.active.clone(), stale);
        match (scope, self.shared_if(|open| open.jobs).await) {
            (Scope::All, Some(shared)) => shared.queue.get_or_last(self.for_jobs(SHARED)).await.map(active),
            (Scope::All, None) => self.own.queue.get_or_last(self.for_jobs(CLUSTER_WIDE)).await.map(active),
            (Scope::Mine, Some(shared)) => {
                let history = async { if is_partial { self.history.latest() } else { self.history().await } };
                let (queue, history) = tokio::join!(shared.queue.get_or_last(self.for_jobs(SHARED)), history);
                self.was_told_stale.store(!matches!(queue, Ok((_, None))), Relaxed);
                let (queue, stale) = queue?;
                Ok((self.merge(queue.of(user), history.unwrap_or_default()), stale))
            }
            (Scope::Mine, None) => {
                let (jobs, stale) = self.my_jobs.get_or_last(self.for_jobs(MY_JOBS)).await?;
                Ok((Arc::unwrap_or_clone(jobs), stale))
            }
        }
    }

    async fn history(&self) -> Option<Jobs> {
        self.history.get_or_last(HISTORY).await.ok().map(|(jobs, _)| jobs)
    }

    fn merge(&self, queued: Jobs, history: Jobs) -> Jobs {
        let mut merged = lock(&self.merged);
        if !Arc::ptr_eq(&merged[0], &queued) || !Arc::ptr_eq(&merged[1], &history) {
            let mut jobs = queued.to_vec();
            add_ended(&mut jobs, &history);
            *merged = [queued, history, in_display_order(jobs).into()];
        }
        merged[2].clone()
    }

    async fn cluster(&self, at_rest: bool) -> Result<(Arc<Arc<ClusterSnapshot>>, Option<Stale>), Problem> {
        let shared = self.shared_if(|open| open.nodes).await.map(|shared| (shared, SHARED));
        let (source, freshness) = shared.unwrap_or((&self.own, CLUSTER_WIDE));
        let freshness = if at_rest { Freshness::within(POLL_AT_REST) } else { freshness };
        let changed = *lock(&self.cluster_changed);
        source.cluster.get_or_last(freshness.fetched_after(changed)).await
    }

    /// Their jobs in the queue. It leaves out history, which would cost a query for each person.
    async fn poll_jobs(&self, user: &str, pause: Duration) -> Option<Jobs> {
        match self.shared_if(|open| open.jobs).await {
            Some(shared) => {
                Some(shared.queue.get(Freshness::within(pause.max(POLL_SHARED_SOONEST))).await.ok()?.of(user))
            }
            None => self.my_jobs.get(self.for_jobs(Freshness::within(pause))).await.ok().map(Arc::unwrap_or_clone),
        }
    }
}

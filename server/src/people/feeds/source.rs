//! A worker's answers, kept and shared.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use portico_api::{
    Access, Endpoint,
    cluster::{ClusterSnapshot, Openness, ReadCluster},
    events::Topic,
    jobs::{Job, ReadQueue, Scope},
};
use portico_host::{Cached, Freshness, News, lock};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use crate::worker::{self, Worker};

const OPENNESS: Freshness = Freshness::seconds(30, 60);
/// More than the slowest thing that a worker waits for, which is a large site's list of modules.
const FETCH_TIMEOUT: Duration = Duration::from_secs(240);
/// However busy its users are, a site asks Slurm for everything no more often than this.
const BETWEEN_SHARED_FETCHES: Duration = Duration::from_millis(500);

/// In display order.
pub type Jobs = Arc<Vec<Job>>;

/// Everyone's jobs and the nodes, as one account sees them.
pub struct Common {
    pub queue: Cached<Queue>,
    pub cluster: Cached<Arc<ClusterSnapshot>>,
}

/// As the front's own account sees them, for a whole site.
pub struct SharedFeeds {
    pub(super) common: Common,
    pub(super) news: News,
}

#[derive(PartialEq)]
pub struct Queue {
    pub active: Jobs,
    /// With those that have just ended.
    by_user: HashMap<String, Jobs>,
}

impl From<Jobs> for Queue {
    fn from(jobs: Jobs) -> Self {
        let (mut jobs, mut by_user) = (Arc::unwrap_or_clone(jobs), HashMap::<_, Jobs>::new());
        for job in &jobs {
            Arc::make_mut(by_user.entry(job.user.clone()).or_default()).push(job.clone());
        }
        jobs.truncate(count_active(&jobs));
        Self { active: jobs.into(), by_user }
    }
}

impl Queue {
    pub fn of(&self, user: &str) -> Jobs {
        self.by_user.get(user).cloned().unwrap_or_default()
    }
}

/// It pauses for `rest` between one fetch and the next.
pub fn feed<E, T>(
    worker: &Worker,
    request: E,
    rest: Duration,
    on_change: impl Fn() + Send + Sync + 'static,
) -> Cached<T>
where
    E: Endpoint<Reply: DeserializeOwned + Into<T>> + Clone,
    T: PartialEq + Send + Sync + 'static,
{
    let most_bytes = if E::ROUTE.access == Access::Internal { worker::LARGE } else { worker::MEDIUM };
    let (worker, rested) = (worker.clone(), Arc::new(Mutex::new(Instant::now())));
    let fetch = move || {
        let (worker, request, rested) = (worker.clone(), request.clone(), rested.clone());
        async move {
            let wait = lock(&rested).duration_since(Instant::now());
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            let reply = timeout(FETCH_TIMEOUT, worker.call_within(request, most_bytes)).await;
            let reply = reply.unwrap_or_else(|elapsed| Err(worker::unreachable(elapsed)));
            *lock(&rested) = Instant::now() + rest;
            reply.map(Into::into)
        }
    };
    Cached::new(fetch, on_change)
}

impl Common {
    pub fn new(
        worker: &Worker,
        rest: Duration,
        of_queue: impl Fn() + Send + Sync + 'static,
        of_cluster: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self {
            queue: feed(worker, ReadQueue { scope: Scope::All }, rest, of_queue),
            cluster: feed(worker, ReadCluster {}, rest, of_cluster),
        }
    }
}

impl SharedFeeds {
    pub fn new(worker: &Worker) -> Arc<Self> {
        let news = News::default();
        Arc::new(Self {
            common: Common::new(
                worker,
                BETWEEN_SHARED_FETCHES,
                news.announcer(Topic::Jobs),
                news.announcer(Topic::Cluster),
            ),
            news,
        })
    }

    pub(super) async fn openness(&self) -> Openness {
        self.common.cluster.get_or_last(OPENNESS).await.map(|(cluster, _)| cluster.shows_everyone).unwrap_or_default()
    }
}

/// They come first in a list.
pub fn count_active(jobs: &[Job]) -> usize {
    jobs.partition_point(|job| !job.state.is_final())
}

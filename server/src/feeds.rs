//! Job lists and cluster load, shared by all tabs and scripts, so that the scheduler's load does not grow with them.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Router, extract::State};
use portico_api::{
    Endpoint, Page, Problem,
    cluster::{Cluster, ClusterSnapshot, GetCluster, ListNodes, NodeList, ReadCluster},
    events::Topic,
    jobs::{Job, JobList, ListJobs, ReadQueue, Scope},
    serve::Routes,
};
use portico_host::{Cached, Freshness, News, lock};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, MissedTickBehavior};

use crate::{
    front::{Front, Shared},
    worker::Worker,
};

const MY_JOBS: Freshness = Freshness::seconds(2, 2);
const CLUSTER_WIDE: Freshness = Freshness::seconds(5, 5);
/// Polls come quickly after the user has done something, and then ever more slowly.
const POLL_SOONEST: Duration = Duration::from_secs(1);
const POLL_WITH_JOBS: Duration = Duration::from_secs(5);
const POLL_AT_REST: Duration = Duration::from_secs(10);

pub struct Feeds {
    my_jobs: Cached<Arc<Vec<Job>>>,
    all_jobs: Cached<Arc<Vec<Job>>>,
    cluster: Cached<Arc<ClusterSnapshot>>,
    stirred: Mutex<Instant>,
}

fn feed<E>(worker: &Worker, request: E, on_change: impl Fn() + Send + Sync + 'static) -> Cached<E::Reply>
where
    E: Endpoint<Reply: DeserializeOwned + PartialEq + Sync> + Clone,
{
    let worker = worker.clone();
    let fetch = move || {
        let (worker, request) = (worker.clone(), request.clone());
        async move { worker.call(request).await }
    };
    Cached::new(fetch, on_change)
}

impl Feeds {
    pub fn new(worker: &Worker, news: &News) -> Self {
        Self {
            my_jobs: feed(worker, ReadQueue { scope: Scope::Mine }, news.announcer(Topic::Jobs)),
            all_jobs: feed(worker, ReadQueue { scope: Scope::All }, || ()),
            cluster: feed(worker, ReadCluster {}, news.announcer(Topic::Cluster)),
            stirred: Mutex::new(Instant::now()),
        }
    }
}

impl Front {
    /// Drops what the feeds know of a topic, and tells the open tabs.
    pub fn changed(&self, topic: Topic) {
        match topic {
            Topic::Jobs => {
                self.feeds.my_jobs.invalidate();
                self.feeds.all_jobs.invalidate();
                *lock(&self.feeds.stirred) = Instant::now();
            }
            Topic::Cluster => self.feeds.cluster.invalidate(),
            _ => {}
        }
        self.news.announce(topic);
    }
}

/// With no tab open, the feeds ask the scheduler nothing.
pub async fn poll_while_watched(front: Arc<Front>) {
    let (feeds, mut last_jobs) = (&front.feeds, None::<Arc<Arc<Vec<Job>>>>);
    let mut ticks = tokio::time::interval(POLL_SOONEST / 2);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if !front.news.has_listeners() {
            continue;
        }
        let has_jobs = last_jobs.as_ref().is_some_and(|jobs| count_active(jobs) > 0);
        let slowest = if has_jobs { POLL_WITH_JOBS } else { POLL_AT_REST };
        let pause = (lock(&feeds.stirred).elapsed() / 4).clamp(POLL_SOONEST, slowest);
        let jobs = feeds.my_jobs.get(Freshness::within(pause)).await.ok();
        // A job that started or ended changed what is free.
        if jobs.as_ref().map(Arc::as_ptr) != last_jobs.as_ref().map(Arc::as_ptr) {
            feeds.cluster.invalidate();
        }
        last_jobs = jobs;
        feeds.cluster.get(Freshness::within(POLL_AT_REST)).await.ok();
    }
}

/// They come first in a list.
fn count_active(jobs: &[Job]) -> usize {
    jobs.partition_point(|job| !job.state.is_final())
}

pub fn routes() -> Router<Arc<Front>> {
    Router::new().json(list_jobs).json(get_cluster).json(list_nodes)
}

async fn list_jobs(State(front): Shared, request: ListJobs) -> Result<JobList, Problem> {
    let page = Page::new(request.offset, request.limit)?;
    let (jobs, stale) = match request.scope {
        Scope::Mine => front.feeds.my_jobs.get_or_last(MY_JOBS).await?,
        Scope::All => front.feeds.all_jobs.get_or_last(CLUSTER_WIDE).await?,
    };
    Ok(JobList { total: jobs.len(), active: count_active(&jobs), jobs: page.of(&jobs).to_vec(), stale })
}

async fn get_cluster(State(front): Shared, _: GetCluster) -> Result<Cluster, Problem> {
    let (snapshot, stale) = front.feeds.cluster.get_or_last(CLUSTER_WIDE).await?;
    Ok(snapshot.totals(stale))
}

async fn list_nodes(State(front): Shared, request: ListNodes) -> Result<NodeList, Problem> {
    let page = Page::new(request.offset, request.limit)?;
    let (snapshot, _) = front.feeds.cluster.get_or_last(CLUSTER_WIDE).await?;
    Ok(NodeList { total: snapshot.nodes.len(), nodes: page.of(&snapshot.nodes).to_vec() })
}

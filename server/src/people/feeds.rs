//! Job lists and cluster load, shared by all tabs and scripts so that the scheduler's load does not grow with them.
//!
//! On a site, what Slurm shows to everyone alike is fetched once, by a worker of the front's own account. The rest,
//! and everything while that is not known, comes from each person's own worker.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::Router;
use futures_util::StreamExt;
use portico_api::{
    Access, Endpoint, Page, Problem,
    cluster::{Cluster, ClusterSnapshot, GetCluster, ListNodes, NodeList, Openness, ReadCluster, Stale},
    events::Topic,
    jobs::{ForgetQueue, Job, JobList, ListJobs, ReadHistory, ReadQueue, Scope, add_ended, in_display_order},
    serve::Routes,
    sessions::{ListTiles, TileList},
};
use portico_host::{Cached, Freshness, News, lock};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, MissedTickBehavior, timeout};

use super::Person;
use crate::{
    auth::Caller,
    front::Front,
    worker::{self, Worker},
};

const MY_JOBS: Freshness = Freshness::seconds(2, 2);
const CLUSTER_WIDE: Freshness = Freshness::seconds(5, 5);
/// Nobody waits for a shared fetch that an answer a few seconds older would spare them.
const SHARED: Freshness = Freshness::seconds(4, 12);
const OPENNESS: Freshness = Freshness::seconds(60, 600);
const HISTORY: Freshness = Freshness::seconds(20, 40);
const HISTORY_PATIENCE: Duration = Duration::from_millis(10);
const TILES: Freshness = Freshness::seconds(300, 3600);
/// Once a tile's place has filled up or has room again, another may be the better choice.
const TILES_TO_RECONSIDER: Freshness = Freshness::seconds(30, 3600);
const WORKER_PATIENCE: Duration = Duration::from_secs(1);
/// More than the slowest thing that a worker waits for, which is a large site's list of modules.
const FETCH_TIMEOUT: Duration = Duration::from_secs(240);
/// Pages are told of a change in the cluster one after another, or they would all ask in the same instant.
const BETWEEN_PEOPLE: Duration = Duration::from_millis(4);
const SPREAD_AT_MOST: Duration = Duration::from_secs(3);
/// However busy its users are, a site asks Slurm for everything no more often than this.
const BETWEEN_SHARED_FETCHES: Duration = Duration::from_millis(500);
/// Polls come quickly after the user has done something, and then ever more slowly.
const POLL_SOONEST: Duration = Duration::from_secs(1);
const POLL_SHARED_SOONEST: Duration = Duration::from_secs(2);
const POLL_WITH_JOBS: Duration = Duration::from_secs(5);
const POLL_AT_REST: Duration = Duration::from_secs(10);

/// In display order.
type Jobs = Arc<Vec<Job>>;

/// Everyone's jobs and the nodes, as one account sees them.
pub struct Common {
    queue: Cached<Queue>,
    cluster: Cached<Arc<ClusterSnapshot>>,
    news: News,
}

#[derive(PartialEq)]
struct Queue {
    active: Jobs,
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
    fn of(&self, user: &str) -> Jobs {
        self.by_user.get(user).cloned().unwrap_or_default()
    }
}

fn feed<E, T>(worker: &Worker, request: E, rest: Duration, on_change: impl Fn() + Send + Sync + 'static) -> Cached<T>
where
    E: Endpoint<Reply: DeserializeOwned + Into<T>> + Clone,
    T: PartialEq + Send + Sync + 'static,
{
    let most_bytes = if E::ROUTE.access == Access::Internal { worker::LARGE } else { worker::SMALL };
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
    pub fn shared(worker: &Worker) -> Arc<Self> {
        let news = News::default();
        let everyones = ReadQueue { scope: Scope::All };
        Arc::new(Self {
            queue: feed(worker, everyones, BETWEEN_SHARED_FETCHES, news.announcer(Topic::Jobs)),
            cluster: feed(worker, ReadCluster {}, BETWEEN_SHARED_FETCHES, news.announcer(Topic::Cluster)),
            news,
        })
    }

    async fn openness(&self) -> Openness {
        self.cluster.get_or_last(OPENNESS).await.map(|(cluster, _)| cluster.shows_everyone).unwrap_or_default()
    }
}

pub(super) struct Feeds {
    shared: Option<Arc<Common>>,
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
    pub fn new(worker: &Worker, news: &News, shared: Option<Arc<Common>>) -> Self {
        let at_once = Duration::ZERO;
        let own = Common {
            queue: feed(worker, ReadQueue { scope: Scope::All }, at_once, || ()),
            cluster: feed(worker, ReadCluster {}, at_once, news.announcer(Topic::Cluster)),
            news: news.clone(),
        };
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
        is_open(shared.openness().await).then_some(shared)
    }

    fn for_jobs(&self, freshness: Freshness) -> Freshness {
        freshness.fetched_after(*lock(&self.jobs_changed))
    }

    /// With `quick`, it makes do with the history that it has.
    async fn jobs(&self, user: &str, scope: Scope, quick: bool) -> Result<(Jobs, Option<Stale>), Problem> {
        let active = |(queue, stale): (Arc<Queue>, _)| (queue.active.clone(), stale);
        match (scope, self.shared_if(|open| open.jobs).await) {
            (Scope::All, Some(shared)) => shared.queue.get_or_last(self.for_jobs(SHARED)).await.map(active),
            (Scope::All, None) => self.own.queue.get_or_last(self.for_jobs(CLUSTER_WIDE)).await.map(active),
            (Scope::Mine, Some(shared)) => {
                let history = async { if quick { self.history.latest() } else { self.history().await } };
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

/// With no tab open, the feeds ask the scheduler nothing.
pub(super) async fn poll_while_watched(person: Arc<Person>) {
    let (feeds, mut last_jobs) = (&person.feeds, None::<Jobs>);
    let mut ticks = tokio::time::interval(POLL_SOONEST / 2);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if !person.news.has_listeners() {
            continue;
        }
        let has_jobs = last_jobs.as_ref().is_some_and(|jobs| count_active(jobs) > 0);
        let slowest = if has_jobs { POLL_WITH_JOBS } else { POLL_AT_REST };
        let pause = lock(&feeds.jobs_changed).map_or(slowest, |at| (at.elapsed() / 4).clamp(POLL_SOONEST, slowest));
        let jobs = feeds.poll_jobs(&person.name_in_queue, pause).await;
        // A job that started or ended changed what is free.
        if last_jobs.as_ref().zip(jobs.as_ref()).is_some_and(|(old, new)| !Arc::ptr_eq(old, new) && old != new) {
            feeds.changed(Topic::Cluster);
        }
        last_jobs = jobs;
        feeds.cluster(true).await.ok();
    }
}

/// A person hears of a change in the shared queue only if it touches their own jobs.
pub(super) async fn pass_on_shared_news(person: Arc<Person>) {
    let feeds = &person.feeds;
    let Some(shared) = &feeds.shared else { return };
    let own_part = || shared.queue.latest().map(|queue| queue.of(&person.name_in_queue));
    let (mut topics, mut told) = (pin!(shared.news.listen()), own_part());
    while let Some(topic) = topics.next().await {
        match topic {
            Topic::Cluster => {
                let spread = SPREAD_AT_MOST.min(BETWEEN_PEOPLE * shared.news.listeners() as u32);
                // Their place in the line, from bits of the uid that are well mixed.
                tokio::time::sleep(spread * (person.uid.wrapping_mul(0x9E37_79B9) >> 22) / 1024).await;
                [Topic::Cluster, Topic::Tiles].into_iter().for_each(|topic| person.news.announce(topic));
            }
            // The page says that Slurm is not answering. No worker is sent to ask it too.
            Topic::Jobs if own_part().is_none() => person.news.announce(topic),
            Topic::Jobs if std::mem::replace(&mut told, own_part()) != told => {
                // A job's own page and the tiles come from the worker, which has not been asking.
                timeout(WORKER_PATIENCE, person.worker.call(ForgetQueue {})).await.ok();
                person.changed(Topic::Tiles);
                person.news.announce(topic);
            }
            Topic::Jobs if feeds.was_told_stale.load(Relaxed) => person.news.announce(topic),
            _ => {}
        }
    }
}

/// They come first in a list.
fn count_active(jobs: &[Job]) -> usize {
    jobs.partition_point(|job| !job.state.is_final())
}

pub(super) fn routes() -> Router<Arc<Front>> {
    Router::new().json(list_jobs).json(get_cluster).json(list_nodes).json(list_tiles)
}

async fn list_jobs(Caller { person, .. }: Caller, request: ListJobs) -> Result<JobList, Problem> {
    let page = Page::new(request.offset, request.limit)?;
    let feeds = &person.feeds;
    let is_partial = request.quick
        && request.scope == Scope::Mine
        && feeds.shared_if(|open| open.jobs).await.is_some()
        && timeout(HISTORY_PATIENCE, feeds.history()).await.is_err();
    let (jobs, stale) = feeds.jobs(&person.name_in_queue, request.scope, is_partial).await?;
    if is_partial {
        // Only a success is announced, or a page would ask a failing worker for ever.
        tokio::spawn(async move { person.feeds.history.get(HISTORY).await.map(|_| person.news.announce(Topic::Jobs)) });
    }
    Ok(JobList { total: jobs.len(), active: count_active(&jobs), jobs: page.of(&jobs).to_vec(), stale, is_partial })
}

async fn get_cluster(caller: Caller, _: GetCluster) -> Result<Cluster, Problem> {
    let (snapshot, stale) = caller.person.feeds.cluster(false).await?;
    Ok(snapshot.totals(stale))
}

async fn list_nodes(caller: Caller, request: ListNodes) -> Result<NodeList, Problem> {
    let page = Page::new(request.offset, request.limit)?;
    let (snapshot, _) = caller.person.feeds.cluster(false).await?;
    Ok(NodeList { total: snapshot.nodes.len(), nodes: page.of(&snapshot.nodes).to_vec() })
}

/// The worker picks what each tile would get. How much of that is free is counted again here, from the shared nodes.
async fn list_tiles(Caller { person, .. }: Caller, request: ListTiles) -> Result<Arc<TileList>, Problem> {
    let feeds = &person.feeds;
    if feeds.shared_if(|open| open.nodes).await.is_none() {
        return person.worker.call(request).await;
    }
    let (picked, (cluster, _)) = tokio::try_join!(feeds.tiles.get(TILES), feeds.cluster(false))?;
    let (mut list, mut is_in_doubt) = (TileList::clone(&picked), false);
    for offer in list.tiles.iter_mut().filter_map(|tile| tile.offer.as_mut()) {
        let free = offer.room.as_ref().map_or(offer.free_now, |room| room.free_on(&cluster.nodes));
        is_in_doubt |= (free == 0) != (offer.free_now == 0);
        offer.free_now = free;
    }
    if is_in_doubt {
        feeds.tiles.get(TILES_TO_RECONSIDER).await.ok();
    }
    Ok(list.into())
}

//! What the scheduler last said, so that tiles, checks, sessions and the front's feeds share their queries.

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::State};
use jiff::Timestamp;
use portico_api::{
    Code, Problem,
    cluster::{ClusterSnapshot, ReadCluster},
    events::Topic,
    jobs::{
        ConfirmQueue, ForgetQueue, Job, JobId, RECENT, ReadAccounting, ReadHistory, ReadQueue, Scope, in_display_order,
    },
    serve::Routes,
};
use portico_batch::policy::Policy;
use portico_host::{Cached, Freshness, News, Shelf};
use portico_scheduler::Scheduler;

use crate::{Shared, Worker, settings};

/// The front paces its own polls. This only lets two that come together share an answer.
pub const JUST_NOW: Freshness = Freshness::within(Duration::from_millis(500));
/// A longer history is refused, since the front holds all of it to sort and page.
const MOST_IN_HISTORY: usize = 100_000;
const POLICY: Freshness = Freshness::seconds(120, 3600);

pub struct Facts {
    pub my_jobs: Cached<Vec<Job>>,
    /// Whole arrays, and jobs that are not in that list.
    pub other_jobs: Arc<Shelf<JobId, Option<Job>, 16>>,
    pub cluster: Arc<Cached<ClusterSnapshot>>,
    policy: Cached<Policy>,
}

impl Facts {
    pub fn new(scheduler: &Arc<dyn Scheduler>, settings: &Arc<settings::Source>, news: &News) -> Self {
        let (for_jobs, for_cluster, for_policy) = (scheduler.clone(), scheduler.clone(), scheduler.clone());
        let my_jobs = move || {
            let scheduler = for_jobs.clone();
            async move { scheduler.queue(Scope::Mine).await.map(in_display_order) }
        };
        let cluster = move || {
            let scheduler = for_cluster.clone();
            async move { scheduler.cluster().await }
        };
        let cluster = Arc::new(Cached::new(cluster, || ()));
        let (nodes, settings) = (cluster.clone(), settings.clone());
        let policy = move || {
            let (scheduler, cluster, settings) = (for_policy.clone(), nodes.clone(), settings.clone());
            async move {
                let of_scheduler =
                    async { scheduler.policy(&cluster.get(Freshness::seconds(15, 15)).await?.nodes).await };
                let (policy, charging) = tokio::join!(of_scheduler, settings.charging());
                let mut policy = policy?;
                settings.complete(&mut policy, charging);
                Ok(policy)
            }
        };
        let other_jobs = Arc::<Shelf<_, _, 16>>::default();
        let made_of_mine = other_jobs.clone();
        Self {
            my_jobs: Cached::new(my_jobs, move || made_of_mine.invalidate()),
            other_jobs,
            policy: Cached::new(policy, news.announcer(Topic::Tiles)),
            cluster,
        }
    }

    pub fn policy_if_known(&self) -> Option<Arc<Policy>> {
        self.policy.latest()
    }

    /// For a page that is only being kept up to date, which must seldom cost a round of queries.
    pub async fn any_policy(&self) -> Result<Arc<Policy>, Problem> {
        self.policy.get(Freshness::seconds(900, 3600)).await
    }

    pub async fn policy(&self) -> Result<Arc<Policy>, Problem> {
        self.policy.get(POLICY).await
    }

    /// Before a job is refused: a limit may have been lifted a moment ago.
    pub async fn newest_policy(&self) -> Result<Arc<Policy>, Problem> {
        self.policy.get(Freshness::seconds(5, 5)).await
    }

    pub fn jobs_changed(&self) {
        self.my_jobs.invalidate();
        self.other_jobs.invalidate();
        self.cluster.invalidate();
    }
}

pub fn routes() -> Router<Arc<Worker>> {
    Router::new()
        .json(read_queue)
        .json(forget_queue)
        .json(confirm_queue)
        .json(read_history)
        .json(read_accounting)
        .json(read_cluster)
}

async fn read_queue(State(worker): Shared, request: ReadQueue) -> Result<Arc<Vec<Job>>, Problem> {
    match request.scope {
        Scope::Mine | Scope::History => worker.facts.my_jobs.get(JUST_NOW).await,
        Scope::All => Ok(Arc::new(in_display_order(worker.scheduler.queue(Scope::All).await?))),
    }
}

async fn forget_queue(State(worker): Shared, _: ForgetQueue) -> Result<(), Problem> {
    worker.facts.jobs_changed();
    Ok(())
}

async fn confirm_queue(State(worker): Shared, _: ConfirmQueue) -> Result<(), Problem> {
    worker.facts.my_jobs.confirm();
    Ok(())
}

async fn read_history(State(worker): Shared, _: ReadHistory) -> Result<Vec<Job>, Problem> {
    let now = Timestamp::now();
    Ok(worker.scheduler.history(now - RECENT, now).await?.unwrap_or_default())
}

async fn read_accounting(State(worker): Shared, request: ReadAccounting) -> Result<Option<Vec<Job>>, Problem> {
    match request.range() {
        (from, to) if from > to => Err(Problem::new(Code::InvalidRequest, "The range of dates ends before it begins.")),
        (from, to) => match worker.scheduler.history(from, to).await? {
            Some(jobs) if jobs.len() > MOST_IN_HISTORY => {
                Err(Problem::new(Code::TooLarge, "That is more than 100,000 jobs. Choose a shorter range of dates."))
            }
            jobs => Ok(jobs),
        },
    }
}

async fn read_cluster(State(worker): Shared, _: ReadCluster) -> Result<Arc<ClusterSnapshot>, Problem> {
    worker.facts.cluster.get(JUST_NOW).await
}

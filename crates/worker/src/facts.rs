//! What the scheduler last said, so that tiles, checks, sessions and the front's feeds share their queries.

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::State};
use portico_api::{
    Problem,
    cluster::{ClusterSnapshot, ReadCluster},
    events::Topic,
    jobs::{ForgetQueue, Job, ReadHistory, ReadQueue, Scope, in_display_order},
    serve::Routes,
};
use portico_batch::policy::Policy;
use portico_host::{Cached, Freshness, News};
use portico_scheduler::Scheduler;

use crate::{Shared, Worker};

/// The front paces its own polls. This only lets two that come together share an answer.
pub const JUST_NOW: Freshness = Freshness::within(Duration::from_millis(500));
/// For showing. A newer answer is announced when it comes.
pub const FOR_DISPLAY: Freshness = Freshness::seconds(15, 600);
const POLICY: Freshness = Freshness::seconds(120, 3600);

pub struct Facts {
    pub my_jobs: Cached<Vec<Job>>,
    pub cluster: Arc<Cached<ClusterSnapshot>>,
    policy: Cached<Policy>,
}

impl Facts {
    pub fn new(scheduler: &Arc<dyn Scheduler>, news: &News) -> Self {
        let (for_jobs, for_cluster, for_policy) = (scheduler.clone(), scheduler.clone(), scheduler.clone());
        let my_jobs = move || {
            let scheduler = for_jobs.clone();
            async move { scheduler.queue(Scope::Mine).await.map(in_display_order) }
        };
        let cluster = move || {
            let scheduler = for_cluster.clone();
            async move { scheduler.cluster().await }
        };
        let cluster = Arc::new(Cached::new(cluster, news.announcer(Topic::Tiles)));
        let nodes = cluster.clone();
        let policy = move || {
            let (scheduler, cluster) = (for_policy.clone(), nodes.clone());
            async move { scheduler.policy(&cluster.get(Freshness::seconds(15, 15)).await?.nodes).await }
        };
        Self {
            my_jobs: Cached::new(my_jobs, news.announcer(Topic::Tiles)),
            policy: Cached::new(policy, news.announcer(Topic::Tiles)),
            cluster,
        }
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
        self.cluster.invalidate();
    }
}

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(read_queue).json(forget_queue).json(read_history).json(read_cluster)
}

async fn read_queue(State(worker): Shared, request: ReadQueue) -> Result<Arc<Vec<Job>>, Problem> {
    match request.scope {
        Scope::Mine => worker.facts.my_jobs.get(JUST_NOW).await,
        Scope::All => Ok(Arc::new(in_display_order(worker.scheduler.queue(Scope::All).await?))),
    }
}

async fn forget_queue(State(worker): Shared, _: ForgetQueue) -> Result<(), Problem> {
    worker.facts.jobs_changed();
    Ok(())
}

async fn read_history(State(worker): Shared, _: ReadHistory) -> Result<Vec<Job>, Problem> {
    Ok(worker.scheduler.history().await)
}

async fn read_cluster(State(worker): Shared, _: ReadCluster) -> Result<Arc<ClusterSnapshot>, Problem> {
    worker.facts.cluster.get(JUST_NOW).await
}

//! The endpoints that are answered from the feeds.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use axum::{
    Router,
    response::{IntoResponse, Response},
};
use http::{
    HeaderMap,
    header::{CONTENT_DISPOSITION, CONTENT_TYPE},
};
use jiff::Timestamp;
use portico_api::{
    Page, Problem,
    cluster::{Cluster, GetCluster, ListNodes, ListPartitions, NodeList, PartitionList, Stale},
    events::{Topic, UNATTENDED_HEADER},
    jobs::{ExportJobs, JobList, ListJobs, ReadAccounting, Scope, add_ended, in_display_order},
    serve::{InUrl, Routes},
    sessions::{ListTiles, TileList},
};
use portico_host::{Freshness, blocking, lock};
use tokio::time::{Instant, timeout};

use super::{AS_POLLED, HISTORY, export, source::Jobs};
use crate::{auth::Caller, front::Front, people::Person, worker};

const QUICK_PATIENCE: Duration = Duration::from_millis(10);
/// A hung accounting database must not hold up the live queue.
const HISTORY_PATIENCE: Duration = Duration::from_secs(3);
const AFTER_FAILURE: Duration = Duration::from_secs(60);
const ACCOUNTING: Freshness = Freshness::seconds(60, 60);
const TILES: Freshness = Freshness::seconds(300, 3600);
/// A tab that is left open costs no round of questions about limits.
const TILES_UNATTENDED: Freshness = Freshness::seconds(86_400, 86_400);

pub fn routes() -> Router<Arc<Front>> {
    let of_jobs = Router::new().json(list_jobs).raw::<ExportJobs, _>(export_jobs);
    of_jobs.json(get_cluster).json(list_nodes).json(list_partitions).json(list_tiles)
}

type Asking = (Caller, HeaderMap);

fn polled(headers: &HeaderMap) -> Option<Freshness> {
    headers.contains_key(UNATTENDED_HEADER).then_some(AS_POLLED)
}

struct Found {
    jobs: Jobs,
    stale: Option<Stale>,
    is_partial: bool,
}

async fn find(person: &Arc<Person>, request: &ListJobs, polled: Option<Freshness>) -> Result<Found, Problem> {
    match request.scope {
        Scope::Mine => mine(person, if request.quick { QUICK_PATIENCE } else { HISTORY_PATIENCE }, polled).await,
        Scope::History => history(person, ReadAccounting { from: request.from, to: request.to }, polled).await,
        Scope::All => {
            person.feeds.follows_queue.store(true, Relaxed);
            person.feeds.everyones(polled).await.map(|(jobs, stale)| Found { jobs, stale, is_partial: false })
        }
    }
}

async fn mine(person: &Arc<Person>, patience: Duration, polled: Option<Freshness>) -> Result<Found, Problem> {
    let feeds = &person.feeds;
    let is_resting = lock(&feeds.history_failed).is_some_and(|at| at.elapsed() < AFTER_FAILURE);
    let history = async || match is_resting {
        true => Ok(feeds.history.latest()),
        false => timeout(patience, feeds.history.get(HISTORY)).await.map(Result::ok),
    };
    // The queue may show that accounting must be asked again. Its first reading need not wait for that.
    let (queued, first) = tokio::join!(feeds.queued(&person.name_in_queue, polled), history());
    let ((_, stale), history) = (queued?, if let Ok(Some(_)) = first { history().await } else { first });
    if history.is_err() {
        // Only a success is announced, or a page would ask a failing worker for ever.
        let person = person.clone();
        tokio::spawn(async move { person.feeds.history.get(HISTORY).await.map(|_| person.news.announce(Topic::Jobs)) });
    }
    if !is_resting && history.as_ref().map_or(patience == HISTORY_PATIENCE, Option::is_none) {
        *lock(&feeds.history_failed) = Some(Instant::now());
    }
    let history = history.ok().flatten();
    Ok(Found { is_partial: history.is_none(), jobs: lock(&feeds.ended).with_history(history), stale })
}

async fn history(person: &Arc<Person>, range: ReadAccounting, polled: Option<Freshness>) -> Result<Found, Problem> {
    let (worker, request, (from, to)) = (person.worker.clone(), range.clone(), range.range());
    let accounting = person.feeds.accounting.entry(range, move || {
        let (worker, request) = (worker.clone(), request.clone());
        async move { worker.call_within(request, worker::LARGE).await }
    });
    let freshness = if polled.is_some() { HISTORY } else { ACCOUNTING };
    // Accounting can lag, and has no record of some jobs that wait.
    let (recorded, recent) = tokio::join!(accounting.get(freshness), mine(person, Duration::ZERO, polled));
    let (recorded, (recent, stale)) = (recorded?, recent.map(|found| (found.jobs, found.stale)).unwrap_or_default());
    let is_partial = recorded.is_none();
    let person = person.clone();
    let merge = move || {
        let mut merged = lock(&person.feeds.merged);
        if !Arc::ptr_eq(&merged.recorded, &recorded) || !Arc::ptr_eq(&merged.recent, &recent) {
            let mut jobs: Vec<_> = recent.iter().filter(|job| job.was_queued_between(from, to)).cloned().collect();
            add_ended(&mut jobs, recorded.as_deref().unwrap_or_default());
            *merged = super::Merged { recorded, recent, all: in_display_order(jobs).into() };
        }
        Ok(merged.all.clone())
    };
    Ok(Found { jobs: blocking(merge).await?, stale, is_partial })
}

async fn list_jobs((Caller { person, .. }, headers): Asking, request: ListJobs) -> Result<JobList, Problem> {
    let page = Page::new(request.offset, request.limit)?;
    let Found { jobs, stale, is_partial } = find(&person, &request, polled(&headers)).await?;
    let rows = request.select(&jobs, Timestamp::now());
    let common = person.feeds.shared.as_ref().map_or(&person.feeds.own, |shared| &shared.common);
    let shows_everyone = match common.cluster.latest() {
        None if !request.quick => person.feeds.cluster(None).await.ok().map(|(cluster, _)| cluster),
        known => known,
    };
    let shows_everyone = shows_everyone.is_some_and(|cluster| cluster.shows_everyone.jobs);
    Ok(JobList {
        total: rows.total(),
        active: rows.active(),
        jobs: rows.page(page, Timestamp::now()),
        stale,
        is_partial,
        shows_everyone,
    })
}

async fn export_jobs(caller: Caller, InUrl(ExportJobs { list }): InUrl<ExportJobs>) -> Result<Response, Problem> {
    let jobs = find(&caller.person, &list, None).await?.jobs;
    // Each task is a row, so the filters are for tasks.
    let list = ListJobs { group: false, ..list };
    let table =
        blocking(move || export::csv(list.select(&jobs, Timestamp::now()).records()).map_err(Problem::internal));
    let headers =
        [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=\"jobs.csv\"")];
    Ok((headers, table.await?).into_response())
}

async fn get_cluster((caller, headers): Asking, _: GetCluster) -> Result<Cluster, Problem> {
    let (snapshot, stale) = caller.person.feeds.cluster(polled(&headers)).await?;
    Ok(snapshot.totals(stale))
}

async fn list_nodes((caller, headers): Asking, request: ListNodes) -> Result<NodeList, Problem> {
    let page = Page::new(request.offset, request.limit)?;
    let (snapshot, _) = caller.person.feeds.cluster(polled(&headers)).await?;
    Ok(NodeList { total: snapshot.nodes.len(), nodes: page.of(&snapshot.nodes).to_vec() })
}

async fn list_partitions((caller, headers): Asking, _: ListPartitions) -> Result<PartitionList, Problem> {
    Ok(PartitionList { partitions: caller.person.feeds.cluster(polled(&headers)).await?.0.partitions() })
}

/// The worker knows what each tile could get. Which of that is best just now is settled here, from the feeds.
async fn list_tiles((Caller { person, .. }, headers): Asking, _: ListTiles) -> Result<Arc<TileList>, Problem> {
    let (feeds, polled) = (&person.feeds, polled(&headers));
    let (list, (cluster, _), (jobs, _)) = tokio::try_join!(
        feeds.tiles.get(if polled.is_some() { TILES_UNATTENDED } else { TILES }),
        feeds.cluster(polled),
        feeds.queued(&person.name_in_queue, polled),
    )?;
    Ok(TileList { tiles: list.tiles.iter().map(|tile| tile.settled(&cluster.nodes, &jobs)).collect() }.into())
}

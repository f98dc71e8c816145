//! The endpoints that are answered from the feeds.

use std::{sync::Arc, time::Duration};

use axum::Router;
use portico_api::{
    Page, Problem,
    cluster::{Cluster, GetCluster, ListNodes, NodeList},
    events::Topic,
    jobs::{JobList, ListJobs, Scope},
    serve::Routes,
    sessions::{ListTiles, TileList},
};
use portico_host::Freshness;
use tokio::time::timeout;

use super::{HISTORY, source::count_active};
use crate::{auth::Caller, front::Front};

const HISTORY_PATIENCE: Duration = Duration::from_millis(10);
const TILES: Freshness = Freshness::seconds(300, 3600);
/// Once a tile's place has filled up or has room again, another may be the better choice.
const TILES_TO_RECONSIDER: Freshness = Freshness::seconds(30, 3600);

pub fn routes() -> Router<Arc<Front>> {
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

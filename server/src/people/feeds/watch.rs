//! Keeps the feeds fresh for a person's open tabs, and tells those of what concerns them.

use std::{
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::StreamExt;
use portico_api::{
    events::Topic,
    jobs::{ConfirmQueue, ForgetQueue},
};
use portico_host::{Freshness, lock};
use tokio::time::{Instant, MissedTickBehavior, timeout};

use super::{
    source::{Jobs, count_active},
    tell_of_queue,
};
use crate::people::Person;

/// Polls come quickly after the user has done something, and then ever more slowly.
const POLL_SOONEST: Duration = Duration::from_secs(1);
const POLL_SHARED_SOONEST: Duration = Duration::from_secs(2);
const POLL_WITH_JOBS: Duration = Duration::from_secs(5);
const POLL_AT_REST: Duration = Duration::from_secs(10);
/// Where each of a site's users must ask for themselves.
const POLL_PRIVATE: Duration = Duration::from_secs(12);
const POLL_PRIVATE_WITH_NODES: Duration = Duration::from_secs(24);
/// More often than a session's watcher would ask about its job.
const CONFIRM_EVERY: Duration = Duration::from_secs(12);
const WORKER_PATIENCE: Duration = Duration::from_secs(1);
/// Pages are told of a change in the cluster one after another, or they would all ask in the same instant.
const BETWEEN_PEOPLE: Duration = Duration::from_millis(4);
const SPREAD_AT_MOST: Duration = Duration::from_secs(3);

/// With no tab open, the feeds ask the scheduler nothing.
pub async fn poll_while_watched(person: Arc<Person>) {
    let (feeds, mut last_jobs, mut confirmed) = (&person.feeds, None::<Jobs>, Instant::now());
    let mut ticks = tokio::time::interval(POLL_SOONEST / 2);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if !person.news.has_listeners() {
            continue;
        }
        let has_jobs = last_jobs.as_ref().is_some_and(|jobs| count_active(jobs) > 0);
        let usual = if has_jobs { POLL_WITH_JOBS } else { POLL_AT_REST };
        let open = match &feeds.shared {
            Some(shared) => Some(shared.openness().await),
            None => None,
        };
        let (soonest, slowest) = match open.map(|open| (open.jobs, open.nodes)) {
            None => (POLL_SOONEST, usual),
            Some((true, _)) => (POLL_SHARED_SOONEST, usual),
            Some((false, true)) => (POLL_SOONEST, POLL_PRIVATE),
            Some((false, false)) => (POLL_SOONEST, POLL_PRIVATE_WITH_NODES),
        };
        let pause = lock(&feeds.jobs_changed).map_or(slowest, |at| (at.elapsed() / 4).clamp(soonest, slowest));
        let jobs = feeds.queued(&person.name_in_queue, Some(Freshness::within(pause))).await.ok();
        let (jobs, is_current) = jobs.map_or((None, false), |(jobs, stale)| (Some(jobs), stale.is_none()));
        let has_changed =
            last_jobs.as_ref().zip(jobs.as_ref()).is_some_and(|(old, new)| !Arc::ptr_eq(old, new) && old != new);
        let is_shared = open.is_some_and(|open| open.jobs);
        if has_changed && open.is_none() {
            // A job that started or ended changed what is free.
            feeds.changed(Topic::Cluster);
        } else if has_jobs && is_current && is_shared && confirmed.elapsed() > CONFIRM_EVERY {
            confirmed = Instant::now();
            timeout(WORKER_PATIENCE, person.worker.call(ConfirmQueue {})).await.ok();
        }
        last_jobs = jobs;
        let of_nodes = match open {
            Some(open) if open.nodes => usual,
            Some(_) => POLL_PRIVATE_WITH_NODES,
            None => POLL_AT_REST,
        };
        feeds.cluster(Some(Freshness::within(of_nodes))).await.ok();
        if feeds.follows_queue.load(Relaxed) && (open.is_none() || is_shared) {
            feeds.everyones(Some(Freshness::within(if is_shared { POLL_WITH_JOBS } else { POLL_AT_REST }))).await.ok();
        }
    }
}

/// A person hears of a change in the shared queue only if it touches their own jobs, or they are looking at everyone's.
pub async fn pass_on_shared_news(person: Arc<Person>) {
    let feeds = &person.feeds;
    let Some(shared) = &feeds.shared else { return };
    let own_part = || shared.common.queue.latest().map(|queue| queue.of(&person.name_in_queue));
    let (mut topics, mut told) = (pin!(shared.news.listen()), own_part());
    while let Some(topic) = topics.next().await {
        match topic {
            Topic::Cluster => {
                let spread = SPREAD_AT_MOST.min(BETWEEN_PEOPLE * shared.news.listeners() as u32);
                // Their place in the line, from bits of the uid that are well mixed.
                tokio::time::sleep(spread * (person.uid.wrapping_mul(0x9E37_79B9) >> 22) / 1024).await;
                person.news.announce(topic);
            }
            // The page says that Slurm is not answering. No worker is sent to ask it too.
            Topic::Jobs if own_part().is_none() => person.news.announce(topic),
            Topic::Jobs if std::mem::replace(&mut told, own_part()) != told => {
                // A job's own page comes from the worker, which has not been asking.
                timeout(WORKER_PATIENCE, person.worker.call(ForgetQueue {})).await.ok();
                person.news.announce(topic);
            }
            Topic::Jobs if feeds.was_told_stale.load(Relaxed) => person.news.announce(topic),
            _ => {}
        }
        if topic == Topic::Jobs {
            tell_of_queue(&feeds.follows_queue, &person.news);
        }
    }
}

//! Keeps the feeds fresh for a person's open tabs, and tells those of what concerns them.

use std::{
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::StreamExt;
use portico_api::{events::Topic, jobs::ForgetQueue};
use portico_host::lock;
use tokio::time::{MissedTickBehavior, timeout};

use super::{
    POLL_AT_REST,
    source::{Jobs, count_active},
};
use crate::people::Person;

/// Polls come quickly after the user has done something, and then ever more slowly.
const POLL_SOONEST: Duration = Duration::from_secs(1);
const POLL_WITH_JOBS: Duration = Duration::from_secs(5);
const WORKER_PATIENCE: Duration = Duration::from_secs(1);
/// Pages are told of a change in the cluster one after another, or they would all ask in the same instant.
const BETWEEN_PEOPLE: Duration = Duration::from_millis(4);
const SPREAD_AT_MOST: Duration = Duration::from_secs(3);

/// With no tab open, the feeds ask the scheduler nothing.
pub async fn poll_while_watched(person: Arc<Person>) {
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

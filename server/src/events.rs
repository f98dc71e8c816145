//! News of change, from the worker's one stream to each tab's one socket.

use std::{pin::pin, sync::Arc, time::Duration};

use axum::{
    extract::ws::{Message, WebSocket, WebSocketUpgrade},
    response::Response,
};
use futures_util::{Stream, StreamExt, stream};
use portico_api::{
    Problem,
    events::{Topic, WatchEvents, WatchWorker},
    serve::InUrl,
};

use crate::{auth::Caller, people::Person};

/// Proxies drop connections that are silent for a minute.
const PING_EVERY: Duration = Duration::from_secs(25);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);
const RECONNECT_AT_SLOWEST: Duration = Duration::from_secs(30);
const BETWEEN_CHUNKS: Duration = Duration::from_millis(5);
/// A tab has nothing to say, and a topic's name is short.
const MAX_MESSAGE_BYTES: usize = 1 << 10;

pub async fn watch(
    Caller { grant, person, .. }: Caller,
    InUrl(request): InUrl<WatchEvents>,
    upgrade: WebSocketUpgrade,
) -> Response {
    // Listening begins before the tab hears that the socket is open, so that it can miss nothing.
    let missed = request.since.is_some_and(|edition| edition != person.news.edition()).then_some(Topic::ALL);
    let topics = stream::iter(missed.into_iter().flatten()).chain(person.news.listen());
    let upgrade = upgrade.read_buffer_size(MAX_MESSAGE_BYTES).max_message_size(MAX_MESSAGE_BYTES);
    upgrade.on_upgrade(async move |mut socket| {
        grant.ended.run_until_cancelled(tell(&mut socket, topics)).await;
    })
}

async fn tell(socket: &mut WebSocket, topics: impl Stream<Item = Topic>) -> Option<()> {
    let mut topics = pin!(topics);
    loop {
        let message = tokio::select! {
            topic = topics.next() => Message::text(topic?.name()),
            () = tokio::time::sleep(PING_EVERY) => Message::Ping(Default::default()),
            received = socket.recv() => {
                received?.ok()?;
                continue;
            }
        };
        socket.send(message).await.ok()?;
    }
}

/// Holding this stream also keeps the worker from leaving, and starts another if it dies.
pub async fn pass_on_workers_news(person: Arc<Person>) {
    let (mut last_problem, mut pause) = (None, RECONNECT_AFTER);
    loop {
        let began = tokio::time::Instant::now();
        let problem = follow_worker(&person).await.err();
        if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
            tracing::warn!("{problem}");
        }
        last_problem = problem;
        // On a site each start is a login, so a worker that keeps dying is started ever more slowly.
        pause = if began.elapsed() > pause { RECONNECT_AFTER } else { RECONNECT_AT_SLOWEST.min(pause * 2) };
        tokio::time::sleep(pause).await;
    }
}

async fn follow_worker(person: &Person) -> Result<(), Problem> {
    let mut chunks = person.worker.open(WatchWorker {}).await?.into_body().into_data_stream();
    // Anything may have changed while nobody listened.
    Topic::ALL.into_iter().for_each(|topic| person.news.announce(topic));
    let mut line = String::new();
    while let Some(Ok(chunk)) = chunks.next().await {
        for byte in chunk {
            if byte == b'\n' {
                Topic::named(&std::mem::take(&mut line)).into_iter().for_each(|topic| person.changed(topic));
            } else if line.len() < MAX_MESSAGE_BYTES {
                line.push(byte.into());
            }
        }
        // A worker that never stops talking must not take up the front.
        tokio::time::sleep(BETWEEN_CHUNKS).await;
    }
    Ok(())
}

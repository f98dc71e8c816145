//! Tells everyone who listens that a topic has changed.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use futures_util::{Stream, StreamExt, stream};
use portico_api::events::Topic;
use tokio::sync::broadcast::{self, error::RecvError};

const BACKLOG: usize = 64;

#[derive(Clone)]
pub struct News {
    topics: broadcast::Sender<Topic>,
    edition: Arc<AtomicU32>,
}

impl Default for News {
    fn default() -> Self {
        // Random, so that an edition from before a restart is not taken for this one.
        let edition = AtomicU32::new(getrandom::u32().unwrap_or_default());
        Self { topics: broadcast::Sender::new(BACKLOG), edition: edition.into() }
    }
}

impl News {
    pub fn announce(&self, topic: Topic) {
        self.edition.fetch_add(1, Ordering::Relaxed);
        self.topics.send(topic).ok();
    }

    /// It changes with each announcement.
    pub fn edition(&self) -> u32 {
        self.edition.load(Ordering::Relaxed)
    }

    pub fn announcer(&self, topic: Topic) -> impl Fn() + Send + Sync + use<> {
        let news = self.clone();
        move || news.announce(topic)
    }

    pub fn listeners(&self) -> usize {
        self.topics.receiver_count()
    }

    pub fn has_listeners(&self) -> bool {
        self.listeners() > 0
    }

    /// A listener that falls behind is told that everything changed.
    pub fn listen(&self) -> impl Stream<Item = Topic> + Send + use<> {
        let batches = stream::unfold(self.topics.subscribe(), async |mut receiver| match receiver.recv().await {
            Ok(topic) => Some((vec![topic], receiver)),
            Err(RecvError::Lagged(_)) => Some((Topic::ALL.to_vec(), receiver)),
            Err(RecvError::Closed) => None,
        });
        batches.flat_map(stream::iter)
    }
}

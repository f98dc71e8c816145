//! Tells everyone who listens that a topic has changed.

use futures_util::{Stream, StreamExt, stream};
use portico_api::events::Topic;
use tokio::sync::broadcast::{self, error::RecvError};

const BACKLOG: usize = 64;

#[derive(Clone)]
pub struct News(broadcast::Sender<Topic>);

impl Default for News {
    fn default() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }
}

impl News {
    pub fn announce(&self, topic: Topic) {
        self.0.send(topic).ok();
    }

    pub fn announcer(&self, topic: Topic) -> impl Fn() + Send + Sync + use<> {
        let news = self.clone();
        move || news.announce(topic)
    }

    pub fn has_listeners(&self) -> bool {
        self.0.receiver_count() > 0
    }

    /// A listener that falls behind is told that everything changed.
    pub fn listen(&self) -> impl Stream<Item = Topic> + Send + use<> {
        let batches = stream::unfold(self.0.subscribe(), async |mut receiver| match receiver.recv().await {
            Ok(topic) => Some((vec![topic], receiver)),
            Err(RecvError::Lagged(_)) => Some((Topic::ALL.to_vec(), receiver)),
            Err(RecvError::Closed) => None,
        });
        batches.flat_map(stream::iter)
    }
}

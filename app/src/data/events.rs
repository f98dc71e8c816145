//! The tab's one socket, which says when a topic has changed.

use std::time::Duration;

use futures_util::StreamExt;
use leptos::prelude::*;
use portico_api::{
    Code, Endpoint, Problem,
    account::GetMe,
    events::{Topic, UNATTENDED_HEADER, WatchEvents},
};

use super::{InProcess, Received, Socket, call_with_header, pause, while_shown};

const RETRY_SOONEST: Duration = Duration::from_millis(500);
const RETRY_SLOWEST: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Connection {
    Fine,
    Lost,
    SignedOut,
}

#[derive(Clone, Copy)]
pub struct Events {
    pub connection: RwSignal<Connection>,
    topics: [Trigger; Topic::ALL.len()],
    /// Anything may have changed while the socket was down.
    reopened: Trigger,
}

impl Events {
    pub fn start() -> Self {
        let (connection, topics) = (RwSignal::new(Connection::Fine), Topic::ALL.map(|_| Trigger::new()));
        let events = Self { connection, topics, reopened: Trigger::new() };
        // Nobody announces what other programs do to files, but the user has just come back from them.
        Effect::new(move |_| window_event_listener(leptos::ev::focus, move |_| topics[Topic::Files as usize].notify()));
        let edition = SharedValue::new(|| use_context::<InProcess>().map(|server| server.edition)).into_inner();
        while_shown(move || events.follow(edition));
        events
    }

    pub(super) fn track(&self, topics: &[Topic]) {
        self.reopened.track();
        topics.iter().for_each(|topic| self.topics[*topic as usize].track());
    }

    async fn follow(self, mut since: Option<u32>) {
        let mut wait = RETRY_SOONEST;
        while let Some((_socket, mut stream)) = Socket::open(&WatchEvents { since }.url()) {
            while let Some(received) = stream.next().await {
                match received {
                    Received::Text(name) => {
                        Topic::named(&name).iter().for_each(|topic| self.topics[*topic as usize].notify())
                    }
                    _ => {
                        wait = RETRY_SOONEST;
                        self.connection.set(Connection::Fine);
                        if since.is_none() {
                            self.reopened.notify();
                        }
                    }
                }
            }
            since = None;
            // A browser does not say why a socket closed, but it does say why a request fails.
            loop {
                pause(wait).await;
                wait = RETRY_SLOWEST.min(wait * 3 / 2);
                match call_with_header(GetMe {}, Some((UNATTENDED_HEADER, "1"))).await {
                    Ok(_) => break,
                    Err(Problem { code: Code::NotSignedIn | Code::Forbidden, .. }) => {
                        self.connection.set(Connection::SignedOut)
                    }
                    Err(_) => self.connection.set(Connection::Lost),
                }
            }
        }
    }
}

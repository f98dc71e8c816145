//! The front's way to a user's worker. The user can tamper with their worker, so its replies are not trusted.

mod launcher;
mod start;

use std::sync::Arc;

use axum::{
    body::{Body, HttpBody, to_bytes},
    extract::Request,
    response::Response,
};
use http::header::HOST;
pub use launcher::Launcher;
use portico_api::{Code, Endpoint, Problem, account::RetireWorker};
use portico_worker::upstream::Upstream;
use serde::de::DeserializeOwned;
pub use start::{COMMAND, become_site_worker, become_worker};

use crate::{Scheduler, auth::Caller};

/// The most bytes of a reply that the front holds: of one thing, of what a page shows, and of a whole queue or cluster.
pub const SMALL: usize = 64 << 10;
pub const MEDIUM: usize = 2 << 20;
pub const LARGE: usize = 128 << 20;

#[derive(Clone)]
pub struct Worker(Upstream);

impl Worker {
    /// A worker of this same account, started whenever there is none.
    pub async fn personal(scheduler: Scheduler) -> anyhow::Result<Self> {
        let starter = Arc::new(start::Starter::new(scheduler)?);
        let connect = || {
            let starter = starter.clone();
            Self(Upstream::new(move || starter.clone().connect()))
        };
        // The question has a pool of its own, since a worker that leaves still answers for a moment.
        connect().call(RetireWorker { unless_build: portico_host::build_id()?, force: false }).await?;
        Ok(connect())
    }

    /// Asks it to leave, whatever it holds.
    pub async fn dismiss(&self) -> Result<(), Problem> {
        self.call(RetireWorker { unless_build: String::new(), force: true }).await.map(drop)
    }

    pub async fn open<E: Endpoint>(&self, call: E) -> Result<Response, Problem> {
        self.0.send(request_for(&call)?).await.map_err(unreachable)
    }

    pub async fn call<E: Endpoint<Reply: DeserializeOwned>>(&self, call: E) -> Result<E::Reply, Problem> {
        self.call_within(call, MEDIUM).await
    }

    pub async fn call_within<E: Endpoint<Reply: DeserializeOwned>>(
        &self,
        call: E,
        bytes: usize,
    ) -> Result<E::Reply, Problem> {
        let (status, body) = read(self.open(call).await?, bytes).await?;
        portico_api::read_reply(status, &body)
    }
}

impl Caller {
    /// To their own worker. A socket or a long reply ends when their sign-in or token does.
    pub async fn forward(&self, request: Request) -> Result<Response, Problem> {
        let response = self.person.worker.0.forward(request, self.until_ended()).await.map_err(unreachable)?;
        // Such a reply is on its way at once.
        if response.body().size_hint().upper().is_some_and(|bytes| bytes <= SMALL as u64) {
            return Ok(response);
        }
        Ok(response.map(|body| self.while_allowed(body)))
    }
}

pub fn request_for<E: Endpoint>(call: &E) -> Result<Request, Problem> {
    let request = Request::builder().method(E::ROUTE.method).uri(call.url()).header(HOST, "localhost");
    request.body(Body::from(call.body().unwrap_or_default())).map_err(Problem::internal)
}

pub async fn read(response: Response, bytes: usize) -> Result<(u16, Vec<u8>), Problem> {
    let status = response.status().as_u16();
    Ok((status, to_bytes(response.into_body(), bytes).await.map_err(unreachable)?.into()))
}

pub fn unreachable(error: impl std::fmt::Display) -> Problem {
    Problem::new(Code::Unreachable, format!("Portico's worker is not answering: {error}."))
}

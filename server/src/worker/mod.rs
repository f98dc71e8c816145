//! The front's way to the user's worker. The user can tamper with their worker, so its replies are not trusted.

mod start;

use std::sync::Arc;

use axum::{
    body::{Body, to_bytes},
    extract::Request,
    response::Response,
};
use http::header::HOST;
use portico_api::{Code, Endpoint, Problem, account::RetireWorker};
use portico_worker::upstream::Upstream;
use serde::de::DeserializeOwned;
pub use start::{COMMAND, become_worker};
use tokio_util::sync::CancellationToken;

use crate::Scheduler;

const MAX_REPLY_BYTES: usize = 128 << 20;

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
        connect().call(RetireWorker { unless_build: portico_host::build_id()? }).await?;
        Ok(connect())
    }

    pub async fn forward(&self, request: Request, until: &CancellationToken) -> Result<Response, Problem> {
        self.0.forward(request, until).await.map_err(unreachable)
    }

    pub async fn open<E: Endpoint>(&self, call: E) -> Result<Response, Problem> {
        let request = Request::builder().method(E::ROUTE.method).uri(call.url()).header(HOST, "localhost");
        let request = request.body(Body::from(call.body().unwrap_or_default())).map_err(Problem::internal)?;
        self.0.send(request).await.map_err(unreachable)
    }

    pub async fn call<E: Endpoint<Reply: DeserializeOwned>>(&self, call: E) -> Result<E::Reply, Problem> {
        let (status, body) = read(self.open(call).await?).await?;
        portico_api::read_reply(status, &body)
    }
}

pub async fn read(response: Response) -> Result<(u16, Vec<u8>), Problem> {
    let status = response.status().as_u16();
    Ok((status, to_bytes(response.into_body(), MAX_REPLY_BYTES).await.map_err(unreachable)?.into()))
}

fn unreachable(error: impl std::fmt::Display) -> Problem {
    Problem::new(Code::Unreachable, format!("Portico's worker is not answering: {error}."))
}

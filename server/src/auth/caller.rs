//! Who a request is from. Only the gate makes a [`Caller`], and only a caller leads to a worker.

use std::{
    net::IpAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::FromRequestParts,
};
use futures_util::{FutureExt, future::BoxFuture};
use http::request::Parts;
use hyper::body::{Frame, SizeHint};
use portico_api::{Access, Code, Problem};
use portico_worker::upstream::Until;
use tokio::sync::OwnedSemaphorePermit;

use super::{Grant, Kind};
use crate::{front::Front, people::Person};

/// Less than any idle lifetime that makes sense.
const TOUCH_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Caller {
    /// A sign-in or a token.
    pub grant: Arc<Grant>,
    pub person: Arc<Person>,
    pub address: Option<IpAddr>,
    /// One of the person's requests at once. Whatever works on after the reply keeps it, with its clone.
    _slot: Option<Arc<OwnedSemaphorePermit>>,
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::internal("a route stands outside the gate"))
    }
}

impl Caller {
    pub async fn new(front: &Arc<Front>, grant: Arc<Grant>, address: Option<IpAddr>) -> Result<Self, Problem> {
        Ok(Self { person: front.person(&grant.owner).await?, grant, address, _slot: None })
    }

    /// For a request at the portal, whose answer may take memory here. An app's only pass through.
    pub async fn counted(self) -> Result<Self, Problem> {
        Ok(Self { _slot: Some(self.person.take_slot().await?.into()), ..self })
    }

    pub fn require(&self, access: Access) -> Result<(), Problem> {
        let refusal = match access {
            Access::Read => return Ok(()),
            Access::Internal => "That is not part of the API.",
            Access::SignIn if self.grant.kind != Kind::SignIn => "A token cannot do this. Sign in with a browser.",
            Access::Admin if !self.person.is_admin() => "This is for the portal's administrators.",
            _ if self.grant.read_only => "This token is read-only. It reaches jobs, the cluster and listings.",
            _ => return Ok(()),
        };
        Err(Problem::new(Code::Forbidden, refusal))
    }

    /// A body, in either direction, that fails when the sign-in or token ends. Nobody takes half of it for the whole.
    pub fn while_allowed(&self, body: Body) -> Body {
        if body.is_end_stream() {
            body
        } else {
            Body::new(WhileAllowed { body, ended: Some(self.until_ended().boxed()) })
        }
    }

    /// For a terminal's or an app's socket. What passes there is not seen, so it counts as use while it is open.
    pub fn until_ended(&self) -> impl Until {
        let Self { grant, person, .. } = self.clone();
        async move {
            while tokio::time::timeout(TOUCH_EVERY, grant.ended.cancelled()).await.is_err() {
                grant.touch();
                person.touch();
            }
        }
    }
}

struct WhileAllowed {
    body: Body,
    ended: Option<BoxFuture<'static, ()>>,
}

impl HttpBody for WhileAllowed {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        self.ended.take_if(|ended| ended.poll_unpin(context).is_ready());
        match self.ended {
            Some(_) => Pin::new(&mut self.body).poll_frame(context),
            None => Poll::Ready(Some(Err(axum::Error::new("the sign-in or token has ended")))),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

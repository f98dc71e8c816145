//! Who a request is from. Only the gate makes a [`Caller`], and only a caller leads to a worker.

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::extract::FromRequestParts;
use http::request::Parts;
use portico_api::{Access, Code, Problem};
use portico_worker::upstream::Until;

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
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::internal("a route stands outside the gate"))
    }
}

impl Caller {
    pub async fn new(front: &Arc<Front>, grant: Arc<Grant>, address: Option<IpAddr>) -> Result<Self, Problem> {
        Ok(Self { person: front.person(&grant.owner).await?, grant, address })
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

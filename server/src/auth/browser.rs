//! A browser's sign-in. The cookie's session holds only the id of one, and our own table says whether that is valid.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use http::request::Parts;
use jiff::SignedDuration;
use portico_api::{Code, Problem};
use portico_host::lock;
use sqlx::SqlitePool;
use tower_sessions::{
    CachingSessionStore, ExpiredDeletion, Expiry, Session, SessionManagerLayer, SessionStore,
    cookie::{SameSite, time},
    session::{Id, Record},
    session_store,
};
use tower_sessions_sqlx_store::SqliteStore;

use super::{Grant, Kind, Terms, id_of};
use crate::{cookies, front::Front, peer::Peer};

const SIGN_IN: &str = "sign_in";
const MOST_REMEMBERED: usize = 20_000;

/// tower-sessions' own store in memory never forgets.
#[derive(Clone, Debug, Default)]
pub struct Recent(Arc<Mutex<HashMap<Id, Record>>>);

#[async_trait]
impl SessionStore for Recent {
    async fn create(&self, record: &mut Record) -> session_store::Result<()> {
        self.save(record).await
    }

    async fn save(&self, record: &Record) -> session_store::Result<()> {
        let mut records = lock(&self.0);
        if records.len() >= MOST_REMEMBERED {
            records.clear();
        }
        records.insert(record.id, record.clone());
        Ok(())
    }

    async fn load(&self, id: &Id) -> session_store::Result<Option<Record>> {
        Ok(lock(&self.0).get(id).cloned())
    }

    async fn delete(&self, id: &Id) -> session_store::Result<()> {
        lock(&self.0).remove(id);
        Ok(())
    }
}

/// Lax, since a Strict cookie is not sent on the way back from a provider on another site.
pub fn layer(front: &Front) -> SessionManagerLayer<CachingSessionStore<Recent, SqliteStore>> {
    SessionManagerLayer::new(CachingSessionStore::new(Recent::default(), SqliteStore::new(front.database.clone())))
        .with_name(front.sign_in_cookie.clone())
        .with_same_site(SameSite::Lax)
        .with_secure(front.addresses.is_secure())
        .with_expiry(Expiry::OnInactivity(time::Duration::seconds(lifetime(front).as_secs())))
}

fn lifetime(front: &Front) -> SignedDuration {
    front.site.as_ref().map_or(Kind::SignIn.lifetime(), |site| site.config.lifetimes.sign_in.0)
}

pub(super) async fn forget_expired(database: &SqlitePool) {
    SqliteStore::new(database.clone()).delete_expired().await.ok();
}

/// A request's cookie, and the connection that it came on.
pub struct Browser {
    session: Session,
    pub peer: Peer,
    has_two_cookies: bool,
    /// Whom the site's proxy says it is, where that is how people sign in.
    pub named: Option<String>,
}

impl axum::extract::FromRequestParts<Arc<Front>> for Browser {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, front: &Arc<Front>) -> Result<Self, Problem> {
        let found = parts.extensions.get::<Session>().cloned().zip(parts.extensions.get::<Peer>().copied());
        let (session, peer) = found.ok_or_else(|| Problem::internal("a route stands outside the cookie's layer"))?;
        let has_two_cookies = cookies::values(&parts.headers, &front.sign_in_cookie).nth(1).is_some();
        let named = front.site.as_ref().and_then(|site| site.named_by_proxy(peer, &parts.headers));
        Ok(Self { session, peer, has_two_cookies, named })
    }
}

impl Front {
    /// A sign-in ends when the site's proxy names someone else at its browser.
    pub async fn unless_replaced(
        &self,
        sign_in: Option<Arc<Grant>>,
        named: Option<&str>,
    ) -> Result<Option<Arc<Grant>>, Problem> {
        match sign_in {
            Some(grant) if named.is_some_and(|named| named != grant.owner.identity) => {
                self.credentials.revoke(&grant.id).await.map(|()| None)
            }
            sign_in => Ok(sign_in),
        }
    }
}

impl Browser {
    pub async fn current(&self, front: &Front) -> Result<Option<Arc<Grant>>, Problem> {
        // Over plain HTTP, a script on another port of this host can add one beside ours.
        if self.has_two_cookies {
            let detail = "Your browser sent two sign-in cookies. Clear its cookies for this site.";
            return Err(Problem::new(Code::Forbidden, detail));
        }
        let Some(id) = self.session.get::<String>(SIGN_IN).await.map_err(Problem::internal)? else { return Ok(None) };
        let grant = front.credentials.find(Kind::SignIn, &id).await?;
        front.unless_replaced(grant.filter(|grant| grant.scope == self.peer.to_string()), self.named.as_deref()).await
    }

    pub async fn sign_in(&self, front: &Front, terms: Terms) -> Result<(), Problem> {
        let terms =
            Terms { kind: Kind::SignIn, scope: self.peer.to_string(), lifetime: Some(lifetime(front)), ..terms };
        let id = id_of(&front.credentials.issue(terms).await?);
        self.session.cycle_id().await.map_err(Problem::internal)?;
        self.session.insert(SIGN_IN, id).await.map_err(Problem::internal)
    }

    /// Gives the sign-in that it ended, if there was one.
    pub async fn sign_out(&self, front: &Front) -> Result<Option<Arc<Grant>>, Problem> {
        let ended = self.current(front).await?;
        if let Some(grant) = &ended {
            front.credentials.revoke(&grant.id).await?;
            self.session.flush().await.map_err(Problem::internal)?;
        }
        Ok(ended)
    }
}

//! Every secret that lets someone in. Only their digests are stored, and those in use are remembered in memory.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use jiff::{SignedDuration, Timestamp};
use portico_api::Problem;
use portico_host::{lock, random_hex};
use sha2::{Digest, Sha256};
use sqlx::SqlitePool;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[sqlx(rename_all = "snake_case")]
pub enum Kind {
    /// Traded once for a sign-in.
    Link,
    SignIn,
    Token,
    /// Traded once for a pass.
    Ticket,
    /// One browser's way into one app.
    Pass,
}

impl Kind {
    pub fn lifetime(self) -> SignedDuration {
        match self {
            Self::Ticket => SignedDuration::from_mins(1),
            Self::Link => SignedDuration::from_hours(12),
            Self::SignIn | Self::Pass => SignedDuration::from_hours(30 * 24),
            Self::Token => SignedDuration::from_hours(90 * 24),
        }
    }
}

#[derive(sqlx::FromRow)]
pub struct Grant {
    pub id: String,
    pub kind: Kind,
    pub parent: Option<String>,
    pub scope: String,
    expires: i64,
    /// Fires when it is revoked or expires. Sockets that were opened with it close then.
    #[sqlx(skip)]
    pub ended: CancellationToken,
}

impl Grant {
    fn is_current(&self) -> bool {
        Timestamp::now().as_second() < self.expires
    }
}

/// The id of a secret. It is no secret itself.
pub fn id_of(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

pub struct Credentials {
    database: SqlitePool,
    in_use: Mutex<HashMap<String, Arc<Grant>>>,
    /// Held while a grant is read or deleted, so that a late read cannot bring back one that was revoked.
    turn: tokio::sync::Mutex<()>,
}

impl Credentials {
    pub fn new(database: SqlitePool) -> Self {
        Self { database, in_use: Mutex::default(), turn: tokio::sync::Mutex::default() }
    }

    /// Returns the new secret.
    pub async fn issue(&self, kind: Kind, parent: Option<&str>, scope: &str) -> Result<String, Problem> {
        let secret = random_hex::<24>();
        let expires = Timestamp::now().as_second() + kind.lifetime().as_secs();
        let insert = sqlx::query("insert into credentials (id, kind, parent, scope, expires) values (?, ?, ?, ?, ?)");
        let insert = insert.bind(id_of(&secret)).bind(kind).bind(parent).bind(scope).bind(expires);
        insert.execute(&self.database).await.map_err(Problem::internal)?;
        Ok(secret)
    }

    pub async fn find(&self, kind: Kind, id: &str) -> Result<Option<Arc<Grant>>, Problem> {
        let remembered = lock(&self.in_use).get(id).cloned();
        let grant = if remembered.is_some() { remembered } else { self.read(id).await? };
        Ok(grant.filter(|grant| grant.kind == kind && grant.is_current()))
    }

    async fn read(&self, id: &str) -> Result<Option<Arc<Grant>>, Problem> {
        let _turn = self.turn.lock().await;
        let select = sqlx::query_as::<_, Grant>("select * from credentials where id = ?").bind(id);
        let grant = select.fetch_optional(&self.database).await.map_err(Problem::internal)?;
        Ok(grant.map(|grant| lock(&self.in_use).entry(grant.id.clone()).or_insert(grant.into()).clone()))
    }

    /// Uses up a secret that works only once.
    pub async fn redeem(&self, kind: Kind, secret: &str) -> Result<Option<Grant>, Problem> {
        let delete = sqlx::query_as::<_, Grant>("delete from credentials where id = ? and kind = ? returning *");
        let deleted = delete.bind(id_of(secret)).bind(kind).fetch_all(&self.database).await;
        Ok(deleted.map_err(Problem::internal)?.pop().filter(Grant::is_current))
    }

    /// Ends a grant and all that it is the parent of.
    pub async fn revoke(&self, id: &str) -> Result<(), Problem> {
        let _turn = self.turn.lock().await;
        let delete = sqlx::query("delete from credentials where id = ?").bind(id);
        delete.execute(&self.database).await.map_err(Problem::internal)?;
        self.keep_only(|grant| grant.id != id && grant.parent.as_deref() != Some(id));
        Ok(())
    }

    pub async fn end_expired(&self) -> Result<(), Problem> {
        let select = sqlx::query_scalar::<_, String>("select id from credentials where expires <= unixepoch()");
        for id in select.fetch_all(&self.database).await.map_err(Problem::internal)? {
            self.revoke(&id).await?;
        }
        Ok(())
    }

    fn keep_only(&self, keep: impl Fn(&Grant) -> bool) {
        lock(&self.in_use).extract_if(|_, grant| !keep(grant)).for_each(|(_, grant)| grant.ended.cancel());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn credentials() -> (Credentials, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        (Credentials::new(crate::database::open(folder.path()).await.unwrap()), folder)
    }

    #[tokio::test]
    async fn a_secret_is_good_only_as_its_own_kind() {
        let (credentials, _folder) = credentials().await;
        let link = credentials.issue(Kind::Link, None, "").await.unwrap();
        assert!(credentials.find(Kind::Token, &id_of(&link)).await.unwrap().is_none());
        assert!(credentials.redeem(Kind::Ticket, &link).await.unwrap().is_none());
        assert!(credentials.redeem(Kind::Link, &link).await.unwrap().is_some());
        assert!(credentials.redeem(Kind::Link, &link).await.unwrap().is_none());
    }

    #[tokio::test]
    async fn an_expired_sign_in_takes_its_passes_and_their_sockets_with_it() {
        let (credentials, _folder) = credentials().await;
        let sign_in = id_of(&credentials.issue(Kind::SignIn, None, "").await.unwrap());
        let pass = id_of(&credentials.issue(Kind::Pass, Some(&sign_in), "app").await.unwrap());
        let in_use = credentials.find(Kind::Pass, &pass).await.unwrap().unwrap();

        let age = sqlx::query("update credentials set expires = 1 where id = ?").bind(&sign_in);
        age.execute(&credentials.database).await.unwrap();
        assert!(credentials.find(Kind::SignIn, &sign_in).await.unwrap().is_none());
        credentials.end_expired().await.unwrap();
        assert!(in_use.ended.is_cancelled());
        assert!(credentials.find(Kind::Pass, &pass).await.unwrap().is_none());
    }
}

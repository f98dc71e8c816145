//! Every secret that lets someone in. Only their digests are stored, and those in use are remembered in memory.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use jiff::SignedDuration;
use portico_api::Problem;
use portico_host::{lock, random_hex};
use sqlx::SqlitePool;

use super::grant::{Grant, Kind, Terms, id_of, now};

/// Of each kind, for one user. The oldest make way, but a token never does.
const MOST_OF_A_KIND: i64 = 200;

#[derive(Clone)]
pub struct Credentials {
    database: SqlitePool,
    idle_seconds: i64,
    in_use: Arc<Mutex<HashMap<String, Arc<Grant>>>>,
    /// Held while a grant is read or deleted, so that a late read cannot bring back one that was revoked.
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// What an account holds.
#[derive(sqlx::FromRow)]
pub struct Holding {
    pub user: String,
    pub sign_ins: u32,
    pub tokens: u32,
    pub last_seen: i64,
}

impl Credentials {
    pub fn new(database: SqlitePool) -> Self {
        Self { database, idle_seconds: i64::MAX, in_use: Arc::default(), turn: Arc::default() }
    }

    /// Lifetimes that a site has shortened also hold for what it issued before.
    pub async fn limited_to(self, idle: SignedDuration, sign_in: SignedDuration) -> sqlx::Result<Self> {
        let shorten = sqlx::query("update credentials set expires = min(expires, created + ?) where kind = 'sign_in'");
        shorten.bind(sign_in.as_secs()).execute(&self.database).await?;
        Ok(Self { idle_seconds: idle.as_secs(), ..self })
    }

    /// Returns the new secret.
    pub async fn issue(&self, terms: Terms) -> Result<String, Problem> {
        let (Terms { kind, owner, .. }, secret, now) = (&terms, random_hex::<24>(), now());
        let insert = sqlx::query(
            "insert into credentials (id, kind, user, uid, identity, parent, scope, name, read_only, id_token, \
             created, expires, last_seen) values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        );
        let insert = insert.bind(id_of(&secret)).bind(kind).bind(&owner.user).bind(owner.uid).bind(&owner.identity);
        let insert = insert.bind(&terms.parent).bind(&terms.scope).bind(&terms.name).bind(terms.read_only);
        let insert =
            insert.bind(&terms.id_token).bind(now).bind(now + terms.lifetime.unwrap_or(kind.lifetime()).as_secs());
        let insert = insert.bind(if *kind == Kind::SignIn { now } else { 0 });
        insert.execute(&self.database).await.map_err(Problem::internal)?;

        let surplus = sqlx::query_scalar(
            "select id from credentials where user = ? and kind = ? and kind != 'token' order by rowid desc limit -1 offset ?",
        );
        let surplus = surplus.bind(&owner.user).bind(kind).bind(MOST_OF_A_KIND).fetch_all(&self.database).await;
        self.revoke_all(surplus.map_err(Problem::internal)?).await?;
        Ok(secret)
    }

    pub async fn find(&self, kind: Kind, id: &str) -> Result<Option<Arc<Grant>>, Problem> {
        let remembered = lock(&self.in_use).get(id).cloned();
        let grant = if remembered.is_some() { remembered } else { self.read(id).await? };
        Ok(grant.filter(|grant| grant.kind == kind && grant.is_current(self.idle_seconds)))
    }

    async fn read(&self, id: &str) -> Result<Option<Arc<Grant>>, Problem> {
        let select = async || {
            let select = sqlx::query_as::<_, Grant>("select * from credentials where id = ?").bind(id);
            select.fetch_optional(&self.database).await.map_err(Problem::internal)
        };
        // Guesses must not queue up before a revocation.
        if select().await?.is_none() {
            return Ok(None);
        }
        let _turn = self.turn.lock().await;
        let grant = select().await?;
        Ok(grant.map(|grant| lock(&self.in_use).entry(grant.id.clone()).or_insert(grant.into()).clone()))
    }

    /// A user's sign-ins and tokens, newest first.
    pub async fn of_user(&self, user: &str) -> Result<Vec<Arc<Grant>>, Problem> {
        let select = sqlx::query_as::<_, Grant>(
            "select * from credentials where user = ? and kind in ('sign_in', 'token') order by rowid desc",
        );
        let stored = select.bind(user).fetch_all(&self.database).await.map_err(Problem::internal)?;
        let in_use = lock(&self.in_use);
        let latest = stored.into_iter().map(|grant| in_use.get(&grant.id).cloned().unwrap_or_else(|| grant.into()));
        Ok(latest.filter(|grant| grant.is_current(self.idle_seconds)).collect())
    }

    pub async fn holdings(&self) -> Result<Vec<Holding>, Problem> {
        let select = sqlx::query_as(
            "select user, sum(kind = 'sign_in') as sign_ins, sum(kind = 'token') as tokens, max(last_seen) as last_seen \
             from credentials where kind in ('sign_in', 'token') and expires > unixepoch() group by user",
        );
        select.fetch_all(&self.database).await.map_err(Problem::internal)
    }

    /// Uses up a secret that works only once.
    pub async fn redeem(&self, kind: Kind, secret: &str) -> Result<Option<Grant>, Problem> {
        let delete = sqlx::query_as::<_, Grant>("delete from credentials where id = ? and kind = ? returning *");
        let deleted = delete.bind(id_of(secret)).bind(kind).fetch_all(&self.database).await;
        Ok(deleted.map_err(Problem::internal)?.pop().filter(|grant| grant.is_current(self.idle_seconds)))
    }

    /// Ends a grant and all that it is the parent of.
    pub async fn revoke(&self, id: &str) -> Result<(), Problem> {
        let (own, id) = (self.clone(), id.to_owned());
        // A task of its own: a client that hung up half way would leave a grant that works and is listed nowhere.
        let revocation = tokio::spawn(async move {
            let _turn = own.turn.lock().await;
            let delete = sqlx::query("delete from credentials where id = ?").bind(&id);
            delete.execute(&own.database).await.map_err(Problem::internal)?;
            own.cut_off(|grant| grant.id == id || grant.parent.as_ref() == Some(&id));
            Ok(())
        });
        revocation.await.map_err(Problem::internal)?
    }

    async fn revoke_all(&self, ids: Vec<String>) -> Result<(), Problem> {
        for id in ids {
            self.revoke(&id).await?;
        }
        Ok(())
    }

    /// Ends those of a user's sign-ins and tokens that are `chosen`, and says how many that was.
    pub async fn revoke_of(&self, user: &str, chosen: impl Fn(&Grant) -> bool) -> Result<usize, Problem> {
        let grants = self.of_user(user).await?;
        let ids: Vec<_> = grants.iter().filter(|grant| chosen(grant)).map(|grant| grant.id.clone()).collect();
        let count = ids.len();
        self.revoke_all(ids).await.map(|()| count)
    }

    /// Closes the sockets of the `chosen` grants. What is stored of them stays.
    pub fn cut_off(&self, chosen: impl Fn(&Grant) -> bool) {
        lock(&self.in_use).extract_if(|_, grant| chosen(grant)).for_each(|(_, grant)| grant.ended.cancel());
    }

    /// It looks only at memory, and so can be done often.
    pub async fn end_expired_in_use(&self) -> Result<(), Problem> {
        let is_over = |grant: &&Arc<Grant>| !grant.is_current(self.idle_seconds);
        let expired = lock(&self.in_use).values().filter(is_over).map(|grant| grant.id.clone()).collect();
        self.revoke_all(expired).await
    }

    /// Stores when each grant was last used, and then deletes what has expired.
    pub async fn save(&self) -> Result<(), Problem> {
        let is_unsaved = |grant: &&Arc<Grant>| grant.last_seen() != grant.last_saved.load(Relaxed);
        let unsaved: Vec<_> = lock(&self.in_use).values().filter(is_unsaved).cloned().collect();
        let save = async {
            let mut together = self.database.begin().await?;
            for grant in unsaved {
                let seen = grant.last_seen();
                let update = sqlx::query("update credentials set last_seen = ? where id = ?");
                update.bind(seen).bind(&grant.id).execute(&mut *together).await?;
                grant.last_saved.store(seen, Relaxed);
            }
            together.commit().await?;
            let expired = sqlx::query_scalar(
                "select id from credentials where expires <= ?1 or kind = 'sign_in' and ?1 - last_seen > ?2",
            );
            expired.bind(now()).bind(self.idle_seconds).fetch_all(&self.database).await
        };
        self.revoke_all(save.await.map_err(Problem::internal)?).await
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
        let link = credentials.issue(Terms::of(Kind::Link)).await.unwrap();
        assert!(credentials.find(Kind::Token, &id_of(&link)).await.unwrap().is_none());
        assert!(credentials.redeem(Kind::Ticket, &link).await.unwrap().is_none());
        assert!(credentials.redeem(Kind::Link, &link).await.unwrap().is_some());
        assert!(credentials.redeem(Kind::Link, &link).await.unwrap().is_none());
    }

    #[tokio::test]
    async fn an_expired_sign_in_takes_its_passes_and_their_sockets_with_it() {
        let (credentials, _folder) = credentials().await;
        let sign_in = id_of(&credentials.issue(Terms::of(Kind::SignIn)).await.unwrap());
        let pass = Terms { parent: Some(sign_in.clone()), ..Terms::of(Kind::Pass) };
        let pass = id_of(&credentials.issue(pass).await.unwrap());
        let in_use = credentials.find(Kind::Pass, &pass).await.unwrap().unwrap();

        let age = sqlx::query("update credentials set expires = 1 where id = ?").bind(&sign_in);
        age.execute(&credentials.database).await.unwrap();
        assert!(credentials.find(Kind::SignIn, &sign_in).await.unwrap().is_none());
        credentials.end_expired_in_use().await.unwrap();
        assert!(in_use.ended.is_cancelled());
        assert!(credentials.find(Kind::Pass, &pass).await.unwrap().is_none());
    }

    #[tokio::test]
    async fn a_revocation_that_nobody_waits_for_is_still_finished() {
        let (credentials, _folder) = credentials().await;
        let id = id_of(&credentials.issue(Terms::of(Kind::Token)).await.unwrap());
        let in_use = credentials.find(Kind::Token, &id).await.unwrap().unwrap();
        assert!(futures_util::FutureExt::now_or_never(credentials.revoke(&id)).is_none());
        tokio::time::timeout(std::time::Duration::from_secs(30), in_use.ended.cancelled()).await.unwrap();
    }

    #[tokio::test]
    async fn a_late_save_does_not_revive_a_sign_in() {
        let (credentials, _folder) = credentials().await;
        let id = id_of(&credentials.issue(Terms::of(Kind::SignIn)).await.unwrap());
        let in_use = credentials.find(Kind::SignIn, &id).await.unwrap().unwrap();
        in_use.last_seen.store(now() + 5, Relaxed);
        let (revoked, saved) = tokio::join!(credentials.revoke(&id), credentials.save());
        assert_eq!((revoked, saved), (Ok(()), Ok(())));
        assert!(credentials.find(Kind::SignIn, &id).await.unwrap().is_none());
    }

    #[tokio::test]
    async fn what_the_first_release_stored_still_lets_its_user_in() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite:{}?mode=rwc", folder.path().join(crate::database::FILE).display());
        let old = SqlitePool::connect(&url).await.unwrap();
        let mut first = sqlx::migrate!();
        first.migrations.to_mut().truncate(1);
        first.run(&old).await.unwrap();
        let stored = "insert into credentials values ('t', 'token', null, '', ?1), ('s', 'sign_in', null, 'uid=5', ?1)";
        sqlx::query(stored).bind(now() + 600).execute(&old).await.unwrap();

        let credentials = Credentials::new(crate::database::open(folder.path()).await.unwrap());
        credentials.save().await.unwrap();
        assert!(!credentials.find(Kind::Token, "t").await.unwrap().unwrap().read_only);
        assert_eq!(credentials.find(Kind::SignIn, "s").await.unwrap().unwrap().scope, "uid=5");
    }
}

//! A site's audit trail: who did what, in the database and in the log. It holds no scripts and no file contents.

use std::net::IpAddr;

use portico_api::{
    Page, Problem,
    admin::{AuditEntry, AuditTrail, ListAudit},
};
use sqlx::SqlitePool;

use crate::{
    auth::{Caller, Kind, moment, now},
    front::Front,
};

const MAX_TEXT_CHARS: usize = 1024;
/// For each user and action, so that one script cannot fill the disk. The log has them all.
const MOST_OF_A_KIND: i64 = 100_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    SignIn,
    RefuseSignIn,
    SignOut,
    /// By an administrator, or because the account lost its right.
    EndSignIns,
    CreateToken,
    RevokeToken,
    SubmitJob,
    CancelJob,
    /// A hold, a release, a requeue, or new limits.
    ChangeJob,
    LaunchSession,
    StopSession,
    DeleteSession,
    DeleteFile,
    OpenTerminal,
}

impl Action {
    fn name(self) -> &'static str {
        match self {
            Self::SignIn => "sign-in.begin",
            Self::RefuseSignIn => "sign-in.refuse",
            Self::SignOut => "sign-in.end",
            Self::EndSignIns => "sign-in.revoke",
            Self::CreateToken => "token.create",
            Self::RevokeToken => "token.revoke",
            Self::SubmitJob => "job.submit",
            Self::CancelJob => "job.cancel",
            Self::ChangeJob => "job.change",
            Self::LaunchSession => "session.launch",
            Self::StopSession => "session.stop",
            Self::DeleteSession => "session.delete",
            Self::DeleteFile => "file.delete",
            Self::OpenTerminal => "terminal.open",
        }
    }
}

pub struct Actor<'a> {
    pub user: &'a str,
    pub address: Option<IpAddr>,
    pub token: Option<&'a str>,
}

impl Front {
    pub async fn audit(&self, caller: &Caller, action: Action, detail: String) {
        let token = (caller.grant.kind == Kind::Token).then_some(caller.grant.name.as_str());
        self.audit_as(Actor { user: &caller.grant.owner.user, address: caller.address, token }, action, detail).await;
    }

    /// What was done stays done, so a failure to store it is only logged.
    pub async fn audit_as(&self, actor: Actor<'_>, action: Action, detail: String) {
        let Some(site) = &self.site else { return };
        let [user, detail] = [actor.user, &detail].map(|text| text.chars().take(MAX_TEXT_CHARS).collect::<String>());
        let (action, address) = (action.name(), actor.address.map(|address| address.to_string()));
        tracing::info!(action, user, detail, address, token = actor.token, "audit");
        self.metrics.audited(action);
        let insert =
            sqlx::query("insert into audit (at, user, action, detail, address, token) values (?, ?, ?, ?, ?, ?)");
        let insert = insert.bind(now()).bind(user).bind(action).bind(detail).bind(address).bind(actor.token);
        if let Err(error) = insert.execute(&self.database).await {
            tracing::error!(%error, "an entry of the audit trail was not stored");
        }
        site.audited.notify_one();
    }
}

pub async fn list(database: &SqlitePool, request: ListAudit) -> Result<AuditTrail, Problem> {
    type Row = (i64, i64, String, String, String, Option<String>, Option<String>);
    let page = Page::new(request.offset, request.limit)?;
    let query = |columns: &str| {
        let mut query = sqlx::QueryBuilder::new(format!("select {columns} from audit where true"));
        if !request.user.trim().is_empty() {
            query.push(" and user = ").push_bind(request.user.trim().to_owned());
        }
        if !request.action.is_empty() {
            query.push(" and instr(action, ").push_bind(request.action.clone()).push(") = 1");
        }
        query
    };
    let total: i64 = query("count(*)").build_query_scalar().fetch_one(database).await.map_err(Problem::internal)?;
    let mut rows = query("id, at, user, action, detail, address, token");
    let [limit, offset] = [page.end() - request.offset, request.offset].map(|size| size.try_into().unwrap_or(i64::MAX));
    rows.push(" order by id desc limit ").push_bind(limit).push(" offset ").push_bind(offset);
    let entry = |(id, at, user, action, detail, address, token): Row| AuditEntry {
        at: moment(at).unwrap_or_default(),
        id,
        user,
        action,
        detail,
        address,
        token,
    };
    let rows = rows.build_query_as().fetch_all(database).await.map_err(Problem::internal)?;
    Ok(AuditTrail { total: total as usize, entries: rows.into_iter().map(entry).collect() })
}

pub async fn thin_out(database: &SqlitePool, keep_seconds: i64) -> sqlx::Result<()> {
    // Ids rise with time, so this reads no more than it deletes.
    let old = "delete from audit where id < coalesce((select id from audit where at >= ? order by id limit 1), 9e18)";
    sqlx::query(old).bind(now() - keep_seconds).execute(database).await?;
    // Each action is counted apart, so that a flood of deletions pushes out no sign-in.
    let floods =
        sqlx::query_as::<_, (String, String)>("select user, action from audit group by 1, 2 having count(*) > ?");
    for (user, action) in floods.bind(MOST_OF_A_KIND).fetch_all(database).await? {
        let surplus = "delete from audit where user = ?1 and action = ?2 and id <= \
            (select id from audit where user = ?1 and action = ?2 order by id desc limit 1 offset ?3)";
        sqlx::query(surplus).bind(user).bind(action).bind(MOST_OF_A_KIND).execute(database).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn old_entries_go_and_a_flood_pushes_out_only_its_own_kind() {
        let folder = tempfile::tempdir().unwrap();
        let database = crate::database::open(folder.path()).await.unwrap();
        let fill =
            "insert into audit (at, user, action, detail) values (1, 'ada', 'a', ''), (unixepoch(), 'ada', 'b', '');
            with recursive counting(n) as (values (1) union all select n + 1 from counting where n < 100005)
            insert into audit (at, user, action, detail) select unixepoch(), 'ada', 'file.delete', n from counting";
        sqlx::raw_sql(fill).execute(&database).await.unwrap();
        thin_out(&database, 3600).await.unwrap();
        let of = async |user: &str, action: &str| {
            let request = ListAudit { user: user.into(), action: action.into(), limit: Some(1), offset: 0 };
            let trail = list(&database, request).await.unwrap();
            (trail.total, trail.entries.first().map(|entry| entry.action.clone() + &entry.detail))
        };
        assert_eq!(of(" ada ", "b").await, (1, Some("b".into())));
        assert_eq!(of("", "file").await, (100_000, Some("file.delete100005".into())));
        assert_eq!(of("", "a").await, (0, None));
        assert_eq!(of("", "%").await, (0, None));
    }
}

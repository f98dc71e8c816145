//! The front's SQLite database.

use std::path::Path;

use anyhow::Context;
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

pub const FILE: &str = "portico.db";

/// A home folder is often on NFS, where the write-ahead log's shared memory does not work.
pub async fn open(folder: &Path) -> anyhow::Result<SqlitePool> {
    open_with(folder, SqliteJournalMode::Delete, 1).await
}

/// With a write-ahead log, an administrator's search of the audit trail holds up nobody's sign-in.
pub async fn open_on_local_disk(folder: &Path) -> anyhow::Result<SqlitePool> {
    open_with(folder, SqliteJournalMode::Wal, 3).await
}

async fn open_with(folder: &Path, journal: SqliteJournalMode, connections: u32) -> anyhow::Result<SqlitePool> {
    let path = folder.join(FILE);
    let open = async {
        let options = SqliteConnectOptions::new().filename(&path).create_if_missing(true).journal_mode(journal);
        // Anything less could let a power cut undo a revocation.
        let options = options.synchronous(SqliteSynchronous::Full);
        let pool = SqlitePoolOptions::new().max_connections(connections).connect_with(options).await?;
        sqlx::migrate!().run(&pool).await?;
        anyhow::Ok(pool)
    };
    open.await.with_context(|| format!("{} could not be opened", path.display()))
}

//! The front's SQLite database.

use std::path::Path;

use anyhow::Context;
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions},
};

pub const FILE: &str = "portico.db";

pub async fn open(folder: &Path) -> anyhow::Result<SqlitePool> {
    let path = folder.join(FILE);
    let open = async {
        // A home folder is often on NFS, where the write-ahead log's shared memory does not work.
        let options =
            SqliteConnectOptions::new().filename(&path).create_if_missing(true).journal_mode(SqliteJournalMode::Delete);
        let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
        sqlx::migrate!().run(&pool).await?;
        anyhow::Ok(pool)
    };
    open.await.with_context(|| format!("{} could not be opened", path.display()))
}

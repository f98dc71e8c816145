//! All that Portico does as the user: files, terminals, jobs and sessions.
//!
//! A worker answers HTTP on a Unix socket, and that socket is as good as a shell. It runs on one thread,
//! so no file system call may be made on the event loop.

mod apps;
mod facts;
mod files;
mod jobs;
mod logs;
mod modules;
pub mod relay;
mod server;
mod sessions;
mod terminals;
pub mod upstream;

use std::{path::PathBuf, sync::Arc};

use axum::extract::State;
use portico_api::{UserPath, account::SchedulerKind};
use portico_host::{Account, News};
use portico_scheduler::Scheduler;
pub use server::run;

struct Worker {
    account: Arc<Account>,
    scheduler: Arc<dyn Scheduler>,
    news: News,
    facts: facts::Facts,
    apps: apps::Apps,
    logs: logs::Logs,
    sessions: sessions::Sessions,
    submissions: jobs::Submissions,
    terminals: terminals::Terminals,
    retired: tokio::sync::Notify,
    stopped_listening: tokio_util::sync::CancellationToken,
}

/// What every handler is given.
type Shared = State<Arc<Worker>>;

impl Worker {
    async fn new(wish: Option<SchedulerKind>) -> anyhow::Result<Arc<Self>> {
        let account = Arc::new(Account::current()?);
        let for_login = account.clone();
        tokio::spawn(async move { for_login.login_environment().await });
        let scheduler = portico_scheduler::choose(wish, account.clone()).await;
        let news = News::default();
        Ok(Arc::new(Self {
            facts: facts::Facts::new(&scheduler, &news),
            apps: apps::Apps::new(&account, &news)?,
            logs: logs::Logs::new(&news),
            sessions: sessions::Sessions::default(),
            submissions: jobs::Submissions::default(),
            terminals: terminals::Terminals::default(),
            retired: Default::default(),
            stopped_listening: Default::default(),
            account,
            scheduler,
            news,
        }))
    }

    fn resolve(&self, path: &UserPath) -> PathBuf {
        path.resolve(&self.account.home)
    }

    /// Whether leaving now would lose something that lives only in this process.
    fn is_needed(&self) -> bool {
        self.terminals.any_open() || self.sessions.any_launching()
    }
}

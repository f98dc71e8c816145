//! All that Portico does as the user: files, terminals, jobs and sessions.
//!
//! A worker answers HTTP on a Unix socket, and that socket is as good as a shell. It runs on one thread,
//! so no file system call may be made on the event loop.

mod account;
mod apps;
mod facts;
mod files;
mod jobs;
mod logs;
mod modules;
pub mod relay;
mod server;
mod sessions;
mod settings;
mod templates;
mod terminals;
pub mod upstream;

use std::{path::PathBuf, sync::Arc};

use axum::extract::State;
use portico_api::{UserPath, account::WorkerSettings};
use portico_host::{Account, News};
use portico_scheduler::Scheduler;
pub use server::run;

/// What the launcher tells a site's worker.
pub struct Launched {
    /// The only account that may connect.
    pub front_uid: u32,
    /// A front that expects another one finds this worker out of date.
    pub stamp: String,
}

struct Worker {
    settings: WorkerSettings,
    launched: Option<Launched>,
    account: Arc<Account>,
    scheduler: Arc<dyn Scheduler>,
    news: News,
    facts: facts::Facts,
    apps: apps::Apps,
    logs: logs::Logs,
    sessions: sessions::Sessions,
    jobs: jobs::Jobs,
    job_settings: Arc<settings::Source>,
    terminals: terminals::Terminals,
    /// Each transfer, change and app's socket that is under way holds a clone.
    busy: Arc<()>,
    retired: tokio::sync::Notify,
    stopped_listening: tokio_util::sync::CancellationToken,
}

/// What every handler is given.
type Shared = State<Arc<Worker>>;

impl Worker {
    async fn new(settings: WorkerSettings, launched: Option<Launched>) -> anyhow::Result<Arc<Self>> {
        let mut account = Account::current()?;
        account.in_pam_session = launched.is_some();
        let account = Arc::new(account);
        let for_login = account.clone();
        tokio::spawn(async move { for_login.login_environment().await });
        let scheduler = portico_scheduler::choose(settings.scheduler, account.clone()).await;
        let news = News::default();
        let job_settings = Arc::new(settings::Source::new(&account, launched.as_ref().map(|_| &settings.jobs)));
        Ok(Arc::new(Self {
            facts: facts::Facts::new(&scheduler, &job_settings, &news),
            apps: apps::Apps::new(&account, &news)?,
            logs: logs::Logs::new(&news),
            sessions: sessions::Sessions::default(),
            jobs: jobs::Jobs::default(),
            job_settings,
            terminals: terminals::Terminals::default(),
            busy: Arc::default(),
            retired: Default::default(),
            stopped_listening: Default::default(),
            settings,
            launched,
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
        self.terminals.count() > 0 || self.sessions.any_launching() || Arc::strong_count(&self.busy) > 1
    }
}

//! Logs of any size, and news when one that was read has grown. Logs are polled, since inotify is silent across NFS.

mod screen;
mod search;
mod window;

use std::{
    collections::VecDeque,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Router, extract::State};
use portico_api::{
    Problem,
    events::Topic,
    files::{Log, Matches, ReadLog, SearchLog},
    serve::Routes,
};
use portico_host::{News, blocking, lock};
use tokio::{task::AbortHandle, time::Instant};

use crate::{
    Shared, Worker,
    files::{self, Opened},
};

const MAX_WATCHED: usize = 16;
const WATCH_FOR: Duration = Duration::from_secs(12 * 3600);
const QUICKEST: Duration = Duration::from_millis(500);
const SLOWEST: Duration = Duration::from_secs(3);

pub struct Logs {
    news: News,
    watches: Mutex<VecDeque<(PathBuf, AbortHandle)>>,
}

impl Logs {
    pub fn new(news: &News) -> Self {
        Self { news: news.clone(), watches: Mutex::default() }
    }

    /// The lines before `until`, or else the last.
    pub async fn read(&self, path: PathBuf, until: Option<u64>, may_grow: bool) -> Result<Log, Problem> {
        let read = path.clone();
        let found =
            blocking(move || match Opened::new(&read).and_then(|file| Ok((file.tag(), window::read(&file, until)?))) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                found => found.map(Some).map_err(|error| files::unreadable(&read, &error)),
            });
        let (tag, log) = found.await?.unzip();
        let log = Log { path: path.as_path().into(), ..log.unwrap_or_default() };
        if may_grow {
            self.watch(path, tag);
        }
        Ok(log)
    }

    /// A watch announces one change. Whoever still cares reads the log again, which starts the next.
    fn watch(&self, path: PathBuf, tag: Option<String>) {
        let mut watches = lock(&self.watches);
        watches.retain(|(_, watch)| !watch.is_finished());
        if watches.iter().any(|(watched, _)| *watched == path) {
            return;
        }
        let (news, watched) = (self.news.clone(), path.clone());
        let watch = tokio::spawn(async move {
            let began = Instant::now();
            while began.elapsed() < WATCH_FOR {
                tokio::time::sleep((began.elapsed() / 20).clamp(QUICKEST, SLOWEST)).await;
                if current_tag(&watched).await != tag {
                    return news.announce(Topic::Logs);
                }
            }
        });
        watches.push_back((path, watch.abort_handle()));
        if let Some((_, oldest)) = (watches.len() > MAX_WATCHED).then(|| watches.pop_front()).flatten() {
            oldest.abort();
        }
    }
}

/// Opening the file makes an NFS client ask the server, where a bare stat would be answered from its cache.
async fn current_tag(path: &Path) -> Option<String> {
    let path = path.to_owned();
    blocking(move || Ok(Opened::new(&path).ok().map(|file| file.tag()))).await.ok()?
}

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(read_log).json(search_log)
}

async fn read_log(State(worker): Shared, request: ReadLog) -> Result<Log, Problem> {
    worker.logs.read(worker.resolve(&request.path), request.until, request.until.is_none()).await
}

async fn search_log(State(worker): Shared, request: SearchLog) -> Result<Matches, Problem> {
    let (path, pattern) = (worker.resolve(&request.path), search::pattern(&request.text)?);
    let search = move |path: &Path| search::backwards(&Opened::new(path)?, &pattern, request.before);
    blocking(move || search(&path).map_err(|error| files::unreadable(&path, &error))).await
}

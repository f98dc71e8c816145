//! The ends of logs, and news when one that was read has grown. Logs are polled, since inotify is silent across NFS.

use std::{
    collections::VecDeque,
    io,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

use portico_api::{Problem, events::Topic, files::Log};
use portico_host::{News, blocking, lock};
use tokio::{task::AbortHandle, time::Instant};

use crate::files::{self, Opened};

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

    pub async fn tail(&self, path: PathBuf, may_grow: bool) -> Result<Log, Problem> {
        let read = path.clone();
        let found = blocking(move || match Opened::new(&read).and_then(|file| Ok((file.tag(), files::tail(&file)?))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(Some).map_err(|error| files::unreadable(&read, &error)),
        });
        let (tag, excerpt) = found.await?.unzip();
        let log = Log { path: path.as_path().into(), excerpt };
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

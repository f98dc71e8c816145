//! A site's way to its workers: connect, and if nobody is there ask the launcher.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use portico_api::account::WorkerSettings;
use portico_launcher::protocol::{Admission, MAX_MESSAGE_BYTES, Refusal, Reply, Request};
use portico_worker::upstream::{Upstream, is_account};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    sync::{Mutex, Semaphore},
    time::{Instant, sleep_until, timeout},
};

use super::Worker;

/// A little more than the launcher gives itself.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(40);
const MOST_AT_ONCE: usize = 32;
/// For a user whose worker dies as it starts.
const BETWEEN_STARTS: Duration = Duration::from_millis(250);

pub struct Launcher {
    socket: PathBuf,
    settings: String,
    turns: Semaphore,
}

/// What tells a worker that is as a new one would be from any other.
pub(super) fn stamp(of_launcher: &str, settings: &str) -> String {
    format!("{of_launcher} {settings}")
}

impl Launcher {
    pub fn new(socket: PathBuf, settings: &WorkerSettings) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self { socket, settings: serde_json::to_string(settings)?, turns: Semaphore::new(MOST_AT_ONCE) }))
    }

    pub fn stamp(&self, admission: &Admission) -> String {
        stamp(&admission.stamp, &self.settings)
    }

    pub async fn check(&self, user: &str) -> Reply {
        self.ask(&Request::Check { user: user.to_owned() }).await
    }

    pub async fn start(&self, user: &str) -> Reply {
        self.ask(&Request::Start { user: user.to_owned(), settings: self.settings.clone() }).await
    }

    async fn ask(&self, request: &Request) -> Reply {
        let exchange = async {
            let _turn = self.turns.acquire().await;
            let mut stream = UnixStream::connect(&self.socket).await?;
            if !is_account(&stream, 0) {
                return Err(io::Error::other("it is not root that listens there"));
            }
            // A caller that is refused gets its answer, and a closed connection, before it has said anything.
            if stream.write_all(&serde_json::to_vec(request)?).await.is_ok() {
                stream.shutdown().await.ok();
            }
            let mut reply = Vec::new();
            stream.take(MAX_MESSAGE_BYTES).read_to_end(&mut reply).await.ok();
            serde_json::from_slice::<Reply>(&reply).map_err(|_| io::Error::other("it gave no answer; see its log"))
        };
        let reply = timeout(ANSWER_TIMEOUT, exchange).await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
        let failed =
            |error| Err(Refusal::NoAnswer(format!("the launcher at {} failed: {error}", self.socket.display())));
        reply.unwrap_or_else(failed).inspect_err(|refusal| {
            if !refusal.is_verdict() {
                tracing::error!("{refusal}");
            }
        })
    }

    /// It is started again whenever it has gone.
    pub fn worker(self: &Arc<Self>, admission: &Admission) -> Worker {
        let way = Arc::new((self.clone(), admission.clone(), Mutex::new(Instant::now())));
        Worker(Upstream::new(move || {
            let way = way.clone();
            async move {
                let (launcher, Admission { user, uid, socket, .. }, next_start) = &*way;
                let mut next_start = next_start.lock().await;
                if let Ok(stream) = connect(socket, *uid).await {
                    return Ok(stream);
                }
                sleep_until(*next_start).await;
                *next_start = Instant::now() + BETWEEN_STARTS;
                launcher
                    .start(user)
                    .await
                    .map_err(|refusal| io::Error::other(format!("{user} was refused: {refusal}")))?;
                connect(socket, *uid).await
            }
        }))
    }

    /// Each account that has had a worker since the machine started, with a way to it that starts none. Blocks.
    pub fn known_workers(&self) -> Vec<(u32, Worker)> {
        let entries = std::fs::read_dir(self.socket.with_file_name("workers")).into_iter().flatten().flatten();
        let worker = |socket: PathBuf| {
            let uid = socket.file_name()?.to_str()?.strip_suffix(".sock")?.parse().ok()?;
            let dial = move || {
                let socket = socket.clone();
                async move { connect(&socket, uid).await }
            };
            Some((uid, Worker(Upstream::new(dial))))
        };
        entries.filter_map(|entry| worker(entry.path())).collect()
    }
}

async fn connect(socket: &Path, uid: u32) -> io::Result<UnixStream> {
    let stream = UnixStream::connect(socket).await?;
    is_account(&stream, uid).then_some(stream).ok_or_else(|| io::Error::other("another account holds its socket"))
}

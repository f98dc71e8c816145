//! Finds a personal worker by connecting to its socket, and starts one if nobody is there. A worker of either kind
//! begins here too.

use std::{
    env, fs, io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{ffi::OsStrExt, net::UnixListener},
    },
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, Mutex},
};

use anyhow::Context;
use portico_api::account::WorkerSettings;
use portico_host::{Account, OWN_PROGRAM, lock, private};
use portico_launcher::protocol;
use portico_worker::{Launched, upstream::is_own_account};
use sha2::{Digest, Sha256};
use tokio::{net::UnixStream, process::Command};

use crate::Scheduler;

/// The subcommand of `portico` that calls [`become_worker`].
pub const COMMAND: &str = "worker";

pub struct Starter {
    scheduler: Scheduler,
    name: String,
    last_socket: Mutex<PathBuf>,
}

impl Starter {
    /// Fronts share a worker only if they mean the same data and the same cluster.
    pub fn new(scheduler: Scheduler) -> io::Result<Self> {
        let data = Account::current()?.data_folder();
        let slurm = env::var_os("SLURM_CONF").unwrap_or_default();
        let digest = Sha256::digest([data.as_os_str().as_bytes(), slurm.as_bytes()].join(&0));
        let name = format!("worker-{}-{}", scheduler.name(), hex::encode(&digest[..4]));
        Ok(Self { scheduler, name, last_socket: Mutex::default() })
    }

    pub async fn connect(self: Arc<Self>) -> io::Result<UnixStream> {
        if let Ok(stream) = self.connect_to_last().await {
            return Ok(stream);
        }
        let starter = self.clone();
        let socket = tokio::task::spawn_blocking(move || starter.find_or_start()).await??;
        *lock(&self.last_socket) = socket;
        self.connect_to_last().await
    }

    async fn connect_to_last(&self) -> io::Result<UnixStream> {
        let socket = lock(&self.last_socket).clone();
        let stream = UnixStream::connect(socket).await?;
        is_own_account(&stream).then_some(stream).ok_or_else(|| io::Error::other("another account holds its socket"))
    }

    /// The worker is handed a socket that already listens, so there is nothing to wait for. Blocks.
    fn find_or_start(&self) -> io::Result<PathBuf> {
        let socket = private::socket_folder()?.join(&self.name).with_extension("sock");
        let turn = private::open_to_append(&socket.with_extension("lock"))?;
        turn.lock()?;
        if std::os::unix::net::UnixStream::connect(&socket).is_ok() {
            return Ok(socket);
        }
        fs::remove_file(&socket).ok();
        let listener = OwnedFd::from(UnixListener::bind(&socket)?);
        let log = fresh_log(&socket.with_extension("log"))?;
        let mut worker = Command::new(OWN_PROGRAM);
        worker.arg0("portico").arg(COMMAND).arg(self.scheduler.name()).current_dir("/");
        worker.stdin(listener).stdout(Stdio::null()).stderr(log).spawn()?;
        Ok(socket)
    }
}

pub async fn become_worker(scheduler: Scheduler) -> anyhow::Result<()> {
    let settings = WorkerSettings { scheduler: scheduler.wish(), ..WorkerSettings::default() };
    portico_worker::run(take_listener()?, settings, None).await
}

pub async fn become_site_worker() -> anyhow::Result<()> {
    let given =
        |name| env::var(name).with_context(|| format!("only the launcher runs this command, and it sets {name}"));
    let settings = given(protocol::SETTINGS_VARIABLE)?;
    let stamp = super::launcher::stamp(&given(protocol::STAMP_VARIABLE)?, &settings);
    let launched = Launched { front_uid: given(protocol::FRONT_UID_VARIABLE)?.parse()?, stamp };
    // It is the user's own, so that root holds no file open for them. A full /tmp is no reason to stay out.
    if let Ok(log) = private::socket_folder().and_then(|folder| fresh_log(&folder.join("site-worker.log"))) {
        rustix::stdio::dup2_stderr(log)?;
    }
    portico_worker::run(take_listener()?, serde_json::from_str(&settings)?, Some(launched)).await
}

fn fresh_log(path: &Path) -> io::Result<fs::File> {
    let log = private::open_to_append(path)?;
    log.set_len(0).map(|()| log)
}

fn take_listener() -> io::Result<UnixListener> {
    // Neither Ctrl-C for the front nor the end of the ssh login may reach the worker.
    rustix::process::setsid()?;
    let listener = io::stdin().as_fd().try_clone_to_owned()?;
    // Its children must not inherit the socket.
    rustix::stdio::dup2_stdin(fs::File::open("/dev/null")?)?;
    Ok(listener.into())
}

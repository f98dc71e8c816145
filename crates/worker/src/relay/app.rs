//! The app's process, and its private folder on the node.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::{fs::PermissionsExt, process::ExitStatusExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, bail};
use axum::body::Body;
use http::{Request, StatusCode, header::AUTHORIZATION};
use portico_host::{private, processes};
use tempfile::TempDir;
use tokio::{
    net::UnixStream,
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};

use crate::{sessions::folder::Access, upstream::Upstream};

/// Local to the node and short: a socket's path has 107 bytes, and Jupyter's kernels need 50 of them.
const RUNTIME_PARENTS: [&str; 3] = ["/tmp", "/dev/shm", "/var/tmp"];
const PROBE_EVERY: Duration = Duration::from_millis(25);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const START_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub async fn until_exit(app: &Child) -> io::Result<ExitStatus> {
    let mut exits = signal(SignalKind::child())?;
    loop {
        if let Some(status) = processes::reap(app) {
            return Ok(status);
        }
        exits.recv().await;
    }
}

pub struct Runtime(TempDir);

impl Runtime {
    pub fn create() -> anyhow::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("portico-job-").permissions(Permissions::from_mode(0o700));
        let made = RUNTIME_PARENTS.iter().find_map(|parent| builder.tempdir_in(parent).ok());
        made.map(Self).context("No private folder could be made in /tmp on the node.")
    }

    pub fn socket(&self) -> PathBuf {
        self.0.path().join("app.sock")
    }

    fn failure_file(&self) -> PathBuf {
        self.0.path().join("failure")
    }

    /// A login shell, since only that has the `module` command for every user. The secret goes in a file.
    pub fn start(&self, script: &Path, secret: &str) -> io::Result<Child> {
        let secret_file = self.0.path().join("secret");
        private::write(&secret_file, secret.as_bytes())?;
        let home = std::env::home_dir().filter(|home| home.is_dir()).unwrap_or_else(|| "/".into());
        let mut shell = Command::new("bash");
        shell.arg("-l").arg(script).current_dir(&home).env("PWD", &home).stdin(Stdio::null());
        shell.env("PORTICO_RUNTIME_DIR", self.0.path()).env("PORTICO_SOCKET", self.socket());
        shell.env("PORTICO_SECRET_FILE", secret_file).env("PORTICO_FAILURE_FILE", self.failure_file());
        shell.spawn()
    }

    /// The script's own sentence if it left one.
    pub fn explain_exit(&self, name: &str, status: ExitStatus, when: &str) -> String {
        fs::read_to_string(self.failure_file()).map(|said| said.trim().to_owned()).unwrap_or_else(|_| {
            match status.signal() {
                Some(signal) => format!("{name} was killed by signal {signal}{when}."),
                None => format!("{name} ended with exit code {}{when}.", status.code().unwrap_or_default()),
            }
        })
    }

    /// Ready means that the app serves those who have the session's secret, and nobody else.
    pub async fn until_ready(&self, name: &str, access: &Access) -> anyhow::Result<()> {
        let socket = self.socket();
        let app = Upstream::new(move || UnixStream::connect(socket.clone()));
        let probe = async |authorization: Option<&str>| {
            let request = authorization
                .into_iter()
                .fold(Request::get(&access.probe), |request, value| request.header(AUTHORIZATION, value));
            let response = timeout(PROBE_TIMEOUT, app.send(request.body(Body::empty()).ok()?)).await.ok()?.ok()?;
            Some(response.status()).filter(|status| !status.is_server_error())
        };
        let answers = async {
            loop {
                if let Some(with_secret) = probe(Some(&access.authorization)).await
                    && let Some(without) = probe(None).await
                {
                    return (with_secret, without);
                }
                sleep(PROBE_EVERY).await;
            }
        };
        match timeout(START_TIMEOUT, answers).await {
            Err(_) => bail!("{name} did not answer within {} minutes of starting.", START_TIMEOUT.as_secs() / 60),
            Ok((_, without)) if without.is_success() => {
                bail!("{name} asks for no secret. Check your own configuration of it.")
            }
            Ok((StatusCode::OK, _)) => Ok(()),
            Ok((status, _)) => {
                bail!("{name} answered {status} to the session's secret. Check your own configuration of it.")
            }
        }
    }
}

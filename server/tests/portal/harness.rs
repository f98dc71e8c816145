//! A running portal on the local back end, with a home folder of its own.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};
use axum::body::Body;
use http::{Request, Response};
use portico_worker::upstream::Upstream;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::net::TcpStream;

pub struct TestPortal {
    pub port: u16,
    pub link: String,
    /// The value of an `Authorization` header.
    pub bearer: String,
    front: Child,
    _home: TempDir,
}

impl TestPortal {
    pub fn start() -> Result<Self> {
        let home = tempfile::tempdir()?;
        let portico = || {
            let mut command = Command::new(env!("CARGO_BIN_EXE_portico"));
            command.env_clear().env("HOME", home.path()).stdout(Stdio::piped());
            command
        };
        let bearer = format!("Bearer {}", String::from_utf8(portico().arg("token").output()?.stdout)?.trim());
        let mut front = portico().args(["--listen=0", "--scheduler=local", "--no-browser"]).spawn()?;
        let mut said = BufReader::new(front.stdout.as_mut().context("no output")?).lines().map_while(Result::ok);
        let link: http::Uri = said.find(|line| line.contains("http://")).context("no link")?.trim().parse()?;
        let (port, link) = (link.port_u16().context("no port")?, link.path_and_query().context("no path")?.to_string());
        Ok(Self { port, link, bearer, front, _home: home })
    }

    pub async fn send(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Result<Response<Body>> {
        let request = Request::builder().method(method).uri(path).header("host", "localhost");
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let port = self.port;
        Ok(Upstream::new(move || TcpStream::connect(("127.0.0.1", port))).send(request.body(Body::empty())?).await?)
    }
}

impl Drop for TestPortal {
    /// The worker would outlive the front.
    fn drop(&mut self) {
        let threads = fs::read_dir(format!("/proc/{}/task", self.front.id())).into_iter().flatten().flatten();
        let children: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
        self.front.kill().and_then(|()| self.front.wait()).ok();
        for worker in children.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)) {
            kill_process(worker, Signal::KILL).ok();
        }
    }
}

//! The relay runs inside a session's job. It starts the app on a private socket, and carries bytes between that and
//! one TLS port that only this session's worker can use. When either of them ends, so does the job.

mod app;
mod keys;

use std::{
    convert::Infallible,
    env,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail};
use jiff::Timestamp;
pub(crate) use keys::Keys;
use portico_host::{host_name, processes};
use tokio::{
    net::{TcpListener, UnixStream},
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use self::app::{Runtime, until_exit};
use crate::{
    sessions::folder::{Access, Address, Exit, Folder, Record, SCRIPT, Started},
    upstream::splice,
};

/// The subcommand of `portico` that calls [`run`].
pub const COMMAND: &str = "relay";
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const AFTER_ACCEPT_FAILURE: Duration = Duration::from_millis(100);
const GRACE: Duration = Duration::from_secs(5);

pub async fn run(folder: &Path) -> anyhow::Result<()> {
    let folder = Folder(folder.to_owned());
    let mut terminate = signal(SignalKind::terminate())?;
    processes::adopt_orphans()?;
    let outcome = tokio::select! {
        biased;
        _ = terminate.recv() => Ok(()),
        outcome = host_app(&folder) => outcome,
    };
    // The private folder has gone by now, since the scheduler's SIGKILL may not wait for the app to end.
    folder.write(&Exit { failure: outcome.as_ref().err().map(|error| format!("{error:#}")) }).ok();
    processes::end_descendants(GRACE);
    outcome
}

async fn host_app(folder: &Folder) -> anyhow::Result<()> {
    let (record, access): (Record, Access) = (folder.read()?, folder.read().context("The session was stopped")?);
    let node = env::var("SLURMD_NODENAME").unwrap_or_else(|_| host_name());
    folder.write(&Started { node: node.clone(), at: Timestamp::now() })?;

    let runtime = Runtime::create()?;
    let app = runtime.start(&folder.0.join(SCRIPT), &access.secret).context("bash could not be started")?;
    tokio::select! {
        status = until_exit(&app) => bail!(runtime.explain_exit(&record.name, status?, " before it was ready")),
        ready = runtime.until_ready(&record.name, &access) => ready?,
    }

    let (listener, hosts) = listen(&access, node).await.context("No port could be opened on the node")?;
    let acceptor = access.keys.acceptor()?;
    folder.write(&Address { hosts, port: listener.local_addr()?.port() })?;
    tokio::select! {
        status = until_exit(&app) => match status? {
            status if status.success() => Ok(()),
            status => bail!(runtime.explain_exit(&record.name, status, "")),
        },
        never = carry(listener, acceptor, runtime.socket()) => match never {},
    }
}

/// The kernel picks the port, unless the site names a range. Slurm's name for a node and the node's own may differ,
/// and either may be the one that resolves.
async fn listen(access: &Access, node: String) -> std::io::Result<(TcpListener, Vec<String>)> {
    if access.on_loopback {
        return Ok((TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, vec![Ipv4Addr::LOCALHOST.to_string()]));
    }
    let [first, last] = access.ports.unwrap_or_default();
    let anywhere = |port| [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), (Ipv4Addr::UNSPECIFIED, port).into()];
    let candidates: Vec<_> = (first..=last).flat_map(anywhere).collect();
    let mut hosts = vec![node, host_name()];
    hosts.dedup();
    Ok((TcpListener::bind(&candidates[..]).await?, hosts))
}

async fn carry(listener: TcpListener, acceptor: TlsAcceptor, socket: PathBuf) -> Infallible {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(AFTER_ACCEPT_FAILURE).await;
            continue;
        };
        let (acceptor, socket) = (acceptor.clone(), socket.clone());
        tokio::spawn(async move {
            stream.set_nodelay(true)?;
            let worker = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await??;
            splice(worker, UnixStream::connect(socket).await?).await;
            std::io::Result::Ok(())
        });
    }
}

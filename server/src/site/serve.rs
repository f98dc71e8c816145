//! `portico serve`, from its configuration file to its last save.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use portico_host::private;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::prelude::*;

use super::{
    Site, admin, appearance,
    config::{Config, LogFormat},
    listen::Listeners,
    tls,
};
use crate::{
    audit,
    auth::id_of,
    database,
    front::{Front, Server},
    origin::Addresses,
};

const MOST_THREADS: usize = 4;
const THIN_OUT_EVERY: Duration = Duration::from_secs(600);

pub fn serve(file: &Path) -> Result<()> {
    ensure!(
        !nix::unistd::geteuid().is_root() && !nix::unistd::getuid().is_root(),
        "a site's front must not run as root. Run it as the launcher's front_user, which is portico by default"
    );
    let config = Config::load(file)?;
    let log = tracing_subscriber::fmt().with_target(false).with_writer(std::io::stderr);
    match config.log {
        LogFormat::Json => log.json().flatten_event(true).finish().with(crate::wanted(LevelFilter::INFO)).init(),
        LogFormat::Text => log.finish().with(crate::wanted(LevelFilter::INFO)).init(),
    }
    // Each user takes some descriptors, and the usual limit of 1,024 is there only for old programs' sake.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
    let _lock = hold_state(&config.state_dir)?;
    // Before any thread starts, since this reads the environment and sets the umask.
    let listeners = Listeners::bind(&config)?;
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    crate::on_threads(threads, run(config, file.to_owned(), listeners))
}

fn hold_state(folder: &Path) -> Result<File> {
    let lock = private::folder(folder).and_then(|()| private::try_lock(folder));
    let lock = lock.with_context(|| format!("state_dir {} cannot be used", folder.display()))?;
    lock.with_context(|| format!("another portal is running with the state_dir {}", folder.display()))
}

async fn run(config: Config, file: PathBuf, listeners: Listeners) -> Result<()> {
    // Files are read again unasked, so a hook that sends this must not end the portal.
    let _hangups = signal(SignalKind::hangup())?;
    let database = database::open_on_local_disk(&config.state_dir).await?;
    let certificates = config.tls.clone().map(tls::Certificates::load).transpose()?;
    let site = Arc::new(Site::new(config).await?);
    let Config { lifetimes, url, .. } = &site.config;

    let front = Front::new(database, Addresses::Site(site.config.addresses().into()), &id_of(&url.to_string())[..8]);
    let credentials = front.credentials.limited_to(lifetimes.idle.0, lifetimes.sign_in.0).await?;
    let server = Server::start(Front { credentials, site: Some(site.clone()), ..front });
    let front = server.front.clone();
    tokio::spawn(appearance::keep_current(front.clone(), site.clone(), file));
    tokio::spawn(admin::keep_pages_current(front.clone(), site.clone()));
    tokio::spawn(thin_out_audit(front.clone(), lifetimes.audit.0.as_secs()));
    let acceptor = certificates.map(tls::Certificates::keep_current).transpose()?;

    tracing::info!(url = %url, apps_url = site.config.addresses().apps, listen = %listeners, "the portal is serving");
    sd_notify::notify(&[sd_notify::NotifyState::Ready]).ok();
    crate::until_stopped(listeners.serve(server, acceptor)).await?;
    Ok(front.credentials.save().await?)
}

async fn thin_out_audit(front: Arc<Front>, keep_seconds: i64) {
    loop {
        if let Err(error) = audit::thin_out(&front.database, keep_seconds).await {
            tracing::warn!(%error, "the audit trail was not thinned out");
        }
        tokio::time::sleep(THIN_OUT_EVERY).await;
    }
}

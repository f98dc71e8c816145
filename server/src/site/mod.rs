//! Site mode: one portal for everyone, with single sign-on, and each user's worker started by the launcher.

mod accounts;
mod admin;
mod appearance;
mod config;
pub mod doctor;
mod listen;
mod oidc;
mod serve;
mod sign_in;
mod tls;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, ensure};
use axum::Router;
use http::HeaderMap;
use nix::unistd::Group;
use portico_api::{
    Code, Problem,
    account::{GetMe, SchedulerKind, WorkerSettings},
};
use portico_host::{blocking, lock};
use portico_launcher::protocol::{Admission, Refusal};
pub use serve::serve;

use self::{appearance::Appearance, config::Config, oidc::Provider};
use crate::{
    auth::id_of,
    front::Front,
    peer::Peer,
    people::SharedFeeds,
    worker::{Launcher, Worker},
};

pub const DEFAULT_CONFIG: &str = "/etc/portico/portico.toml";
const MIN_SCRAPE_TOKEN_CHARS: usize = 16;
/// How soon a change to the certificate, or to how the site looks, is taken up.
const LOOK_AT_FILES_EVERY: Duration = Duration::from_secs(2);

pub struct Site {
    pub config: Config,
    pub launcher: Arc<Launcher>,
    pub feeds: Arc<SharedFeeds>,
    pub audited: tokio::sync::Notify,
    /// `None` where the site's own proxy signs people in.
    provider: Option<Provider>,
    appearance: Mutex<Arc<Appearance>>,
    /// Its digest.
    scrape_token: Option<String>,
}

/// They need the [`Site`] as an extension.
pub fn open_routes() -> Router<Arc<Front>> {
    sign_in::routes().merge(appearance::logo_route())
}

/// A personal portal has them too, and no administrator.
pub fn api_routes() -> Router<Arc<Front>> {
    admin::routes().merge(appearance::routes())
}

fn launcher_for(config: &Config, scheduler: SchedulerKind) -> Result<Arc<Launcher>> {
    let settings = WorkerSettings {
        scheduler: Some(scheduler),
        node_binary: config.node_binary.as_ref().map(|path| path.display().to_string()),
        node_ports: config.node_ports.map(|ports| ports.0),
        jobs: config.jobs.clone(),
    };
    Launcher::new(config.launcher.0.clone(), &settings)
}

fn read_scrape_token(config: &Config) -> Result<Option<String>> {
    let token = config.metrics.token_file.as_deref().map(config::read_secret).transpose()?;
    let is_long = token.as_ref().is_none_or(|token| token.len() >= MIN_SCRAPE_TOKEN_CHARS);
    ensure!(
        is_long,
        "metrics.token_file must hold at least {MIN_SCRAPE_TOKEN_CHARS} characters. Use: openssl rand -hex 24"
    );
    Ok(token.as_deref().map(id_of))
}

impl Site {
    async fn new(config: Config) -> Result<Self> {
        let provider = config.oidc.clone().map(|oidc| Provider::new(oidc, config.url.to_string())).transpose()?;
        let (appearance, scrape_token) = (Appearance::of(&config)?, read_scrape_token(&config)?);
        let own_worker = Worker::personal(config.scheduler).await?;
        // It is settled here for everyone, so that no user's login files can send their jobs to this machine.
        let scheduler = own_worker.call(GetMe {}).await?.scheduler;
        tracing::info!("{}", scheduler.where_jobs_go());
        Ok(Self {
            launcher: launcher_for(&config, scheduler)?,
            feeds: SharedFeeds::new(&own_worker),
            appearance: Mutex::new(appearance.into()),
            audited: Default::default(),
            provider,
            scrape_token,
            config,
        })
    }

    pub fn appearance(&self) -> Arc<Appearance> {
        lock(&self.appearance).clone()
    }

    pub fn admits_scraper(&self, bearer: Option<&str>) -> bool {
        self.config.metrics.public || bearer.is_some_and(|secret| self.scrape_token == Some(id_of(secret)))
    }

    /// Anyone can send the header to a port. Two of them mean that the proxy passed the client's own along.
    pub fn named_by_proxy(&self, peer: Peer, headers: &HeaderMap) -> Option<String> {
        let header = self.config.proxy_sign_in.as_ref().filter(|_| peer.is_proxy)?.header.as_str();
        let mut values = headers.get_all(header).into_iter();
        let name = str::from_utf8(values.next().filter(|_| values.next().is_none())?.as_bytes()).ok()?.trim();
        // Apache writes that for a variable which is not set.
        (!["", "(null)"].contains(&name)).then(|| name.to_owned())
    }

    pub async fn is_admin(&self, admission: &Admission) -> bool {
        let Some(name) = self.config.admin_group.clone() else { return false };
        let group = blocking(move || Group::from_name(&name).map_err(Problem::internal)).await;
        group.ok().flatten().is_some_and(|group| admission.groups.contains(&group.gid.as_raw()))
    }

    /// A map that fails has said nothing.
    pub async fn maps_elsewhere(&self, identity: &str, user: &str) -> bool {
        match accounts::name_for(&self.config.accounts, identity).await {
            Ok(Some(name)) if name == user => false,
            Ok(Some(name)) => {
                self.launcher.check(&name).await.map_or_else(|why| why.is_verdict(), |now| now.user != user)
            }
            Ok(None) => true,
            Err(_) => false,
        }
    }

    pub fn explain(&self, user: &str, refusal: &Refusal) -> Problem {
        let ask = self.appearance().whom_to_ask();
        match refusal {
            Refusal::NoAccount => Problem::new(
                Code::Forbidden,
                format!("You signed in as {user}, but this cluster has no account for you. {ask}"),
            ),
            _ if refusal.is_verdict() => {
                Problem::new(Code::Forbidden, format!("The account {user} cannot use this portal: {refusal}. {ask}"))
            }
            Refusal::Closed(message) => {
                Problem::new(Code::Unreachable, format!("Logins are closed for maintenance. {message}"))
            }
            // The cause is for administrators, and is in the log.
            _ => Problem::new(Code::Unreachable, format!("The portal cannot reach accounts just now. {ask}")),
        }
    }
}

/// For a file that is looked at every few seconds.
fn complain_once(last: &mut Option<String>, outcome: Result<()>, what: &str) {
    let complaint = outcome.err().map(|error| format!("{error:#}"));
    if let Some(error) = complaint.as_ref().filter(|_| complaint != *last) {
        tracing::warn!(error, "{what}");
    }
    *last = complaint;
}

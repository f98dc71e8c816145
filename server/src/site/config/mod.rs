//! portico.toml. docs/configuration.md explains each key.

mod values;

use std::{net::SocketAddr, num::NonZeroU16, os::unix::fs::MetadataExt, path::Path};

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;
use portico_api::account::JobSettings;
use portico_launcher::{config_file, protocol::DEFAULT_SOCKET};
use serde::Deserialize;
pub use values::{FullPath, LinkUrl, Listen, is_loopback};
use values::{Lifetime, Listens, Ports, WebOrigin, When};

use crate::{Scheduler, auth::tokens::DEFAULT_MAX_DAYS, origin::SiteAddresses};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub url: WebOrigin,
    apps_url: Option<WebOrigin>,
    listen: Option<Listens>,
    #[serde(default = "default_state_dir")]
    pub state_dir: FullPath,
    #[serde(default = "default_launcher")]
    pub launcher: FullPath,
    #[serde(default)]
    pub insecure_http: bool,
    pub admin_group: Option<String>,
    #[serde(default = "default_scheduler")]
    pub scheduler: Scheduler,
    pub node_binary: Option<FullPath>,
    pub node_ports: Option<Ports>,
    #[serde(default)]
    pub log: LogFormat,

    pub name: Option<String>,
    pub logo: Option<FullPath>,
    pub contact: Option<String>,
    #[serde(default)]
    pub help: Vec<Help>,
    #[serde(default)]
    pub announcements: Vec<Announcement>,

    pub tls: Option<Tls>,
    pub oidc: Option<Oidc>,
    pub proxy_sign_in: Option<ProxySignIn>,
    #[serde(default)]
    pub accounts: Accounts,
    #[serde(default)]
    pub lifetimes: Lifetimes,
    #[serde(default)]
    pub metrics: Metrics,
    #[serde(default)]
    pub jobs: JobSettings,
}

fn default_state_dir() -> FullPath {
    FullPath("/var/lib/portico".into())
}

/// Not `auto`: a slurm.conf that the front cannot see must not send everyone's jobs to this machine.
fn default_scheduler() -> Scheduler {
    Scheduler::Slurm
}

fn default_launcher() -> FullPath {
    FullPath(DEFAULT_SOCKET.into())
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    #[default]
    Json,
    Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Help {
    pub label: String,
    pub url: LinkUrl,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Announcement {
    pub text: String,
    pub start: Option<When>,
    pub end: Option<When>,
    #[serde(default)]
    pub warning: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: FullPath,
    pub key: FullPath,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    pub issuer: openidconnect::IssuerUrl,
    pub client_id: String,
    pub client_secret_file: Option<FullPath>,
    /// It has no default, since some providers let users edit some claims.
    pub username_claim: String,
    pub scopes: Option<Vec<String>>,
    pub ca_file: Option<FullPath>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProxySignIn {
    pub header: String,
    pub sign_out_url: Option<LinkUrl>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Accounts {
    pub domain: Option<String>,
    pub map_file: Option<FullPath>,
    pub map_command: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lifetimes {
    pub idle: Lifetime,
    pub sign_in: Lifetime,
    pub token_days: NonZeroU16,
    pub audit: Lifetime,
}

impl Default for Lifetimes {
    fn default() -> Self {
        let hours = |hours| Lifetime(SignedDuration::from_hours(hours));
        let token_days = NonZeroU16::new(DEFAULT_MAX_DAYS as u16).unwrap_or(NonZeroU16::MIN);
        Self { idle: hours(12), sign_in: hours(7 * 24), token_days, audit: hours(400 * 24) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    pub public: bool,
    pub token_file: Option<FullPath>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&config_file::read(path)?).with_context(|| path.display().to_string())
    }

    pub fn parse(text: &str) -> Result<Self> {
        let config: Self = config_file::parse(text, place_of)?;
        config.check_addresses()?;
        config.check_sign_in()?;
        config.jobs.slip().map_or(Ok(()), |slip| Err(anyhow::anyhow!(slip)))?;
        for Announcement { start, end, text, .. } in &config.announcements {
            let is_ordered = start.zip(*end).is_none_or(|(start, end)| start.begins < end.ends);
            ensure!(
                is_ordered,
                "the announcement “{}” ends before it starts",
                text.trim().lines().next().unwrap_or_default()
            );
        }
        Ok(config)
    }

    fn check_addresses(&self) -> Result<()> {
        let SiteAddresses { portal, apps } = self.addresses();
        ensure!(!portal.contains('*'), "url must name one host");
        ensure!(portal != apps, "apps_url must differ from url, since an app runs its user's own scripts");
        ensure!(
            apps.starts_with("https:") == portal.starts_with("https:"),
            "url and apps_url must both be https, or both http"
        );
        let issuer = self.oidc.as_ref().map(|oidc| ("oidc.issuer", oidc.issuer.url()));
        let apps = self.apps_url.as_ref().map(|apps| ("apps_url", &apps.0));
        for (key, url) in [("url", &self.url.0)].into_iter().chain(apps).chain(issuer) {
            ensure!(
                url.scheme() == "https" || is_loopback(url) || self.insecure_http,
                "{key} is plain http, so anyone on the network could take over a sign-in. Use https, or set insecure_http = true"
            );
        }
        ensure!(self.tls.is_none() || portal.starts_with("https:"), "[tls] is set, so url must begin with https://");
        Ok(())
    }

    fn check_sign_in(&self) -> Result<()> {
        match (&self.oidc, &self.proxy_sign_in) {
            (None, None) => {
                bail!("nobody could sign in. Add [oidc], or [proxy_sign_in] if your own proxy signs people in")
            }
            (Some(_), Some(_)) => bail!("keep only one of [oidc] and [proxy_sign_in]"),
            (Some(oidc), None) => ensure!(!oidc.username_claim.is_empty(), "oidc.username_claim must name a claim"),
            (None, Some(ProxySignIn { header, .. })) => {
                ensure!(
                    header.parse::<http::HeaderName>().is_ok(),
                    "proxy_sign_in.header: “{header}” is no header's name"
                );
                let has_socket = self.listens().iter().any(|listen| matches!(listen, Listen::Socket(_)));
                ensure!(has_socket, "[proxy_sign_in] is believed only on a Unix socket, so listen must name one");
            }
        }
        let Accounts { domain, map_file, map_command } = &self.accounts;
        let ways = [domain.is_some(), map_file.is_some(), map_command.is_some()].into_iter().filter(|is_set| *is_set);
        ensure!(ways.count() <= 1, "keep only one of domain, map_file and map_command in [accounts]");
        let is_program = |command: &Vec<String>| command.first().is_some_and(|program| program.starts_with('/'));
        ensure!(
            map_command.as_ref().is_none_or(is_program),
            "accounts.map_command must begin with a program's full path"
        );
        Ok(())
    }

    fn apps_origin(&self) -> WebOrigin {
        let by_default = || {
            let mut apps = self.url.0.clone();
            if apps.host_str() == Some("localhost") {
                return WebOrigin::try_from(self.url.to_string().replacen("://", "://*.", 1)).ok();
            }
            let port = match self.url.port() {
                443 => 8443,
                80 => 8080,
                other => other.checked_add(1)?,
            };
            apps.set_port(Some(port)).ok().map(|()| WebOrigin(apps))
        };
        self.apps_url.clone().or_else(by_default).unwrap_or_else(|| self.url.clone())
    }

    pub fn addresses(&self) -> SiteAddresses {
        SiteAddresses { portal: self.url.to_string(), apps: self.apps_origin().to_string() }
    }

    /// Where browsers come straight to the portal's port, the apps' port is opened beside it.
    pub fn listens(&self) -> Vec<Listen> {
        let Some(Listens(named)) = &self.listen else { return vec![Listen::Socket("/run/portico/http.sock".into())] };
        let at = |port| {
            named.iter().filter_map(move |listen| match listen {
                Listen::Port(address) if address.port() == port => Some(address.ip()),
                _ => None,
            })
        };
        let of_apps = self.apps_origin().port();
        let beside = at(self.url.port()).filter(|_| at(of_apps).next().is_none());
        named.iter().cloned().chain(beside.map(|ip| Listen::Port(SocketAddr::new(ip, of_apps)))).collect()
    }
}

/// Where a key belongs that was written somewhere else.
fn place_of(key: &str) -> Option<&'static str> {
    use config_file::has_key;
    let places = [
        (has_key::<Config>(key), "above the first [table]"),
        (has_key::<Tls>(key), "under [tls]"),
        (has_key::<Oidc>(key), "under [oidc]"),
        (has_key::<Accounts>(key), "under [accounts]"),
        (has_key::<Lifetimes>(key), "under [lifetimes]"),
        (has_key::<JobSettings>(key), "under [jobs]"),
        (has_key::<Metrics>(key), "under [metrics]"),
        (["allowed_group", "min_uid", "front_user", "pam_service"].contains(&key), "in launcher.toml"),
    ];
    places.into_iter().find(|(is_there, _)| *is_there).map(|(_, place)| place)
}

/// Without the line end that an editor adds.
pub fn read_secret(path: &Path) -> Result<String> {
    let (secret, name) = (config_file::read(path)?.trim().to_owned(), path.display());
    ensure!(path.metadata()?.mode() & 0o004 == 0, "{name} can be read by every account. Run: chmod o-r {name}");
    ensure!(!secret.is_empty(), "{name} is empty");
    Ok(secret)
}

#[cfg(test)]
mod tests;

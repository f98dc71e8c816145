//! The kinds of value in portico.toml. Each is checked as it is read, so that a fault is reported with its line.

use std::{
    net::SocketAddr,
    ops::Deref,
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, civil, tz::TimeZone};
use serde::Deserialize;
use url::{Host, Url};

/// Stands for the `*` of a wildcard while it is parsed.
const ANY_HOST: &str = "wildcard-0";

/// A scheme, a host and perhaps a port.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct WebOrigin(pub Url);

impl TryFrom<String> for WebOrigin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = Url::parse(&text.replacen("://*.", &format!("://{ANY_HOST}."), 1)).ok();
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()) && !url.as_str().contains('*'));
        let url = url.ok_or_else(|| format!("“{text}” is not an address such as https://hpc.example.org"))?;
        if url.as_str().strip_suffix('/') != Some(&url.origin().ascii_serialization()) {
            return Err(format!("“{text}” must end with the host or the port. Portico cannot be served under a path"));
        }
        Ok(Self(url))
    }
}

impl std::fmt::Display for WebOrigin {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0.origin().ascii_serialization().replacen(ANY_HOST, "*", 1))
    }
}

impl WebOrigin {
    pub fn port(&self) -> u16 {
        self.0.port_or_known_default().unwrap_or_default()
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Where a link may lead.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct LinkUrl(pub String);

impl TryFrom<String> for LinkUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Url::parse(&text) {
            Ok(url) if ["https", "http", "mailto", "tel"].contains(&url.scheme()) => Ok(Self(url.into())),
            _ => match crate::origin::local_path(&text) {
                Some(_) => Ok(Self(text)),
                None => Err(format!("“{text}” must begin with https://, http://, mailto:, tel: or /")),
            },
        }
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "PathBuf")]
pub struct FullPath(pub PathBuf);

impl TryFrom<PathBuf> for FullPath {
    type Error = String;

    fn try_from(path: PathBuf) -> Result<Self, String> {
        if path.is_absolute() { Ok(Self(path)) } else { Err(format!("“{}” must be a full path", path.display())) }
    }
}

impl Deref for FullPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Listen {
    Socket(PathBuf),
    Port(SocketAddr),
}

/// One place, or a list.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Listens(pub Vec<Listen>);

impl TryFrom<toml::Value> for Listens {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let one = |value: &toml::Value| {
            let place = match value.as_str().map(str::trim) {
                Some(path) if path.starts_with('/') => Some(Listen::Socket(path.into())),
                text => {
                    text.and_then(|text| text.replacen("localhost:", "127.0.0.1:", 1).parse().ok()).map(Listen::Port)
                }
            };
            place.ok_or_else(|| {
                format!("{value} must be a socket's full path, or an address and port such as \"0.0.0.0:443\"")
            })
        };
        let all = value.as_array().filter(|all| !all.is_empty()).map_or(std::slice::from_ref(&value), Vec::as_slice);
        all.iter().map(one).collect::<Result<_, _>>().map(Self)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Lifetime(pub SignedDuration);

impl TryFrom<String> for Lifetime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let span = text.trim().to_lowercase().parse::<Span>();
        let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())).ok();
        let length = length.filter(|length| (1..=10 * 366 * 86_400).contains(&length.as_secs()));
        length
            .map(Self)
            .ok_or_else(|| format!("“{text}” is not a length of time such as \"30m\", \"12h\" or \"7 days\""))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Ports(pub [u16; 2]);

impl TryFrom<String> for Ports {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let ends = text
            .split_once('-')
            .and_then(|(first, last)| Some([first.trim().parse().ok()?, last.trim().parse().ok()?]));
        let ends = ends.filter(|[first, last]| 1024 <= *first && first <= last);
        ends.map(Self).ok_or_else(|| format!("“{text}” is not a range of ports from 1024 up, such as \"40000-40999\""))
    }
}

/// A day, or a moment in one. Without an offset it is in this machine's time zone.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct When {
    pub begins: Timestamp,
    pub ends: Timestamp,
}

impl TryFrom<toml::Value> for When {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        let read = || {
            if let Ok(exact) = text.parse() {
                return Ok(Self { begins: exact, ends: exact });
            }
            let begins = TimeZone::system().to_zoned_datetime(text.parse::<civil::DateTime>()?)?;
            let ends = if text.contains(':') { begins.clone() } else { begins.tomorrow()? };
            Ok::<_, jiff::Error>(Self { begins: begins.timestamp(), ends: ends.timestamp() })
        };
        read().map_err(|_| format!("{value} is not a date such as 2030-01-31, or a time such as 2030-01-31 08:00:00"))
    }
}

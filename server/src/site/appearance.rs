//! The site's name, logo, help links and announcements. They follow the configuration file without a restart.

use std::{fs, ops::Range, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use axum::{
    Extension, Router,
    body::Bytes,
    extract::State,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{
    HeaderName, StatusCode,
    header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
};
use jiff::Timestamp;
use portico_api::{
    Problem,
    events::Topic,
    serve::Routes,
    site::{self, Announcement, GetSite, HelpLink},
};
use portico_app::{Brand, links};
use portico_host::lock;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use sha2::{Digest, Sha256};

use super::{
    LOOK_AT_FILES_EVERY, Site,
    config::{Config, FullPath, LinkUrl},
};
use crate::{
    auth::Caller,
    front::{Front, Shared},
};

const MAX_LOGO_BYTES: u64 = 1 << 20;

#[derive(PartialEq)]
pub struct Appearance {
    brand: Brand,
    /// Its type and its bytes.
    logo: Option<(&'static str, Bytes)>,
    contact: Option<String>,
    pub help: Vec<HelpLink>,
    announcements: Vec<(Range<Timestamp>, Announcement)>,
}

impl Appearance {
    /// Blocks.
    pub fn of(config: &Config) -> Result<Self> {
        let logo = config.logo.as_ref().map(|path| read_logo(path).with_context(|| format!("logo {}", path.display())));
        let logo = logo.transpose()?;
        let versioned =
            |(_, bytes): &(_, Bytes)| format!("{}?{}", links::LOGO, hex::encode(&Sha256::digest(bytes)[..6]));
        let name = config.name.clone().filter(|name| !name.trim().is_empty()).unwrap_or(Brand::default().name);
        let announcements = config.announcements.iter().map(|written| {
            let from = written.start.map_or(Timestamp::MIN, |start| start.begins);
            let shown = Announcement { html: to_html(&written.text), is_warning: written.warning };
            (from..written.end.map_or(Timestamp::MAX, |end| end.ends), shown)
        });
        Ok(Self {
            brand: Brand { name, logo: logo.as_ref().map(versioned) },
            contact: config.contact.clone(),
            help: config
                .help
                .iter()
                .map(|help| HelpLink { label: help.label.clone(), url: help.url.0.clone() })
                .collect(),
            announcements: announcements.collect(),
            logo,
        })
    }

    pub fn brand(&self) -> Brand {
        self.brand.clone()
    }

    pub fn whom_to_ask(&self) -> String {
        format!(
            "For help, ask {}.",
            self.contact.as_deref().unwrap_or("the cluster's administrators").trim_end_matches('.')
        )
    }

    fn announced_now(&self) -> Vec<Announcement> {
        let now = Timestamp::now();
        self.announcements.iter().filter(|(period, _)| period.contains(&now)).map(|(_, shown)| shown.clone()).collect()
    }
}

fn read_logo(path: &FullPath) -> Result<(&'static str, Bytes)> {
    let kind = mime_guess::from_path(&path.0).first_raw().filter(|kind| kind.starts_with("image/"));
    ensure!(path.metadata()?.len() <= MAX_LOGO_BYTES, "it is larger than 1 MB");
    Ok((kind.context("its name must end in .svg, .png, .jpg or .webp")?, fs::read(&path.0)?.into()))
}

/// HTML stays text, a picture becomes its description, and a link of any odd kind loses its target.
fn to_html(markdown: &str) -> String {
    // Text that is indented to suit the TOML around it is not meant as code.
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let least = markdown.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let markdown = markdown.lines().map(|line| line.get(least..).unwrap_or_default()).collect::<Vec<_>>().join("\n");
    let mut in_odd_link = false;
    let events = Parser::new_ext(&markdown, Options::ENABLE_STRIKETHROUGH).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        // The page has its own order of headings.
        Event::Start(Tag::Heading { .. } | Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::Heading(_) | TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(Tag::Link { link_type, ref dest_url, .. }) => {
            in_odd_link = link_type != LinkType::Email && LinkUrl::try_from(dest_url.to_string()).is_err();
            (!in_odd_link).then_some(event)
        }
        Event::End(TagEnd::Link) => (!in_odd_link).then_some(event),
        other => Some(other),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

/// A file with a fault in it changes nothing.
pub(super) async fn keep_current(front: Arc<Front>, site: Arc<Site>, file: PathBuf) {
    let (mut complaint, mut announced) = (None, site.appearance().announced_now());
    loop {
        tokio::time::sleep(LOOK_AT_FILES_EVERY).await;
        let (file, before) = (file.clone(), site.appearance());
        let read = tokio::task::spawn_blocking(move || Appearance::of(&Config::load(&file)?)).await;
        let outcome = read.unwrap_or_else(|error| Err(error.into())).map(|new| *lock(&site.appearance) = new.into());
        super::complain_once(&mut complaint, outcome, "the changed configuration was not taken up");
        let now = site.appearance();
        if std::mem::replace(&mut announced, now.announced_now()) != announced || now != before {
            front.people.announce(Topic::Site, |_| true);
        }
    }
}

pub(super) fn routes() -> Router<Arc<Front>> {
    Router::new().json(get_site)
}

async fn get_site((State(front), caller): (Shared, Caller), _: GetSite) -> Result<site::Site, Problem> {
    let appearance = front.site.as_ref().map(|site| site.appearance());
    Ok(site::Site {
        name: front.brand().name,
        help: appearance.as_ref().map(|appearance| appearance.help.clone()).unwrap_or_default(),
        announcements: appearance.map(|appearance| appearance.announced_now()).unwrap_or_default(),
        is_admin: caller.person.is_admin(),
        restart_needed: caller.person.restart_needed(),
    })
}

/// It is on the pages of those who are turned away, and on those at an app's origin.
pub(super) fn logo_route() -> Router<Arc<Front>> {
    Router::new().route(links::LOGO, get(logo))
}

async fn logo(Extension(site): Extension<Arc<Site>>) -> Response {
    let Some((kind, bytes)) = site.appearance().logo.clone() else { return StatusCode::NOT_FOUND.into_response() };
    let headers = [
        (CONTENT_TYPE, kind),
        (CACHE_CONTROL, "max-age=86400"),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; style-src 'unsafe-inline'"),
        (HeaderName::from_static("cross-origin-resource-policy"), "cross-origin"),
    ];
    (headers, bytes).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_gives_formatting_and_nothing_that_runs_or_loads() {
        let html = to_html(
            "    **Down** <script>x</script> [a](javascript:x) [b](https://x.org/) ![c](https://x.org/c.png)\n",
        );
        assert_eq!(
            html,
            "<p><strong>Down</strong> &lt;script&gt;x&lt;/script&gt; a <a href=\"https://x.org/\">b</a> c</p>\n"
        );
    }
}

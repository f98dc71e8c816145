//! The front: it signs people in, renders pages, and passes everything else to their worker.

use std::{convert::Infallible, sync::Arc, time::Instant};

use axum::{
    Extension, Json, Router,
    extract::{Request, State},
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{HeaderName, HeaderValue, header};
use portico_api::{Access, Problem};
use portico_app::{Link, links};
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;
use tower::ServiceExt;

use crate::{
    api, apps, assets,
    auth::{self, Credentials},
    cookies::Jar,
    metrics::{self, Metrics},
    origin::{self, Addresses, Origin, Place},
    pages,
    peer::Peer,
    people::People,
    site::{self, Site},
};

const HEALTH: &str = "/healthz";
/// At every origin. It tells `portico doctor` how a request arrives through the site's names and proxy.
pub const ECHO: &str = "/.portico/echo";
/// Unless a reply says otherwise, it may do nothing in a browser.
const DEFAULT_HEADERS: [(HeaderName, &str); 7] = [
    (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; frame-ancestors 'none'"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::CACHE_CONTROL, "no-store"),
    // With "no-referrer", a browser would also hide the Origin of our own forms.
    (header::REFERRER_POLICY, "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("permissions-policy"), "camera=(), microphone=(), geolocation=()"),
];
const STRICT_TRANSPORT: &str = "max-age=31536000";

pub struct Front {
    pub database: SqlitePool,
    pub credentials: Credentials,
    pub addresses: Addresses,
    pub sign_in_cookie: String,
    pub people: People,
    pub metrics: Metrics,
    /// `None` in a personal portal.
    pub site: Option<Arc<Site>>,
}

/// What every handler is given.
pub type Shared = State<Arc<Front>>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Echo {
    pub at_apps: bool,
    pub is_upgrade: bool,
}

impl Front {
    /// Cookies ignore ports, so `instance` keeps two portals on one host from replacing each other's.
    pub fn new(database: SqlitePool, addresses: Addresses, instance: &str) -> Self {
        Self {
            credentials: Credentials::new(database.clone()),
            sign_in_cookie: Jar(addresses.is_secure()).name(instance),
            people: People::default(),
            metrics: Metrics::default(),
            site: None,
            database,
            addresses,
        }
    }
}

#[derive(Clone)]
pub struct Server {
    pub front: Arc<Front>,
    portal: Router,
}

impl Server {
    pub fn start(front: Front) -> Self {
        let front = Arc::new(front);
        tokio::spawn(auth::sweep(front.clone()));

        let api = api::routes(&front);
        let for_browsers = apps::routes().layer(from_fn_with_state(Access::SignIn, auth::require));
        let signed_in = pages::routes(api.clone()).merge(assets::routes()).merge(for_browsers);
        let signed_in = signed_in.with_state(front.clone()).merge(api);
        let open =
            front.site.clone().map_or_else(auth::link::routes, |site| site::open_routes().layer(Extension(site)));
        let open = open.route(HEALTH, get(async || "ok\n")).merge(api::open_routes()).merge(metrics::routes());
        let portal = open
            .with_state(front.clone())
            .merge(signed_in.layer(from_fn_with_state(front.clone(), auth::gate)))
            .layer(auth::browser::layer(&front));
        Self { front, portal }
    }

    pub async fn answer(self, mut request: Request, peer: Peer) -> Result<Response, Infallible> {
        // HTTP/2 has no Host header, and both the checks here and the apps behind us go by it.
        if let Some(host) = request.uri().authority().and_then(|host| HeaderValue::from_str(host.as_str()).ok()) {
            request.headers_mut().insert(header::HOST, host);
        }
        let (began, peer) = (Instant::now(), peer.behind_proxy(request.headers()));
        let is_monitor = [HEALTH, metrics::PATH].contains(&request.uri().path());
        let origin = self.front.addresses.origin_of(&request);
        let origin = origin.or_else(|problem| self.front.addresses.of_portal().filter(|_| is_monitor).ok_or(problem));
        let at_apps = origin.as_ref().is_ok_and(|origin| origin.place != Place::Portal);
        let mut response = match origin {
            Err(problem) => with_default_headers(self.misdirected(problem, &request)),
            Ok(_) if request.uri().path() == ECHO => {
                with_default_headers(Json(Echo { at_apps, is_upgrade: origin::is_upgrade(&request) }).into_response())
            }
            // An app's requests never enter the portal's router.
            Ok(origin) if at_apps => apps::proxy(&self.front, &origin, peer, request).await,
            Ok(origin) => {
                request.extensions_mut().insert::<Origin>(origin);
                request.extensions_mut().insert(peer);
                with_default_headers(self.portal.oneshot(request).await?)
            }
        };
        if self.front.addresses.is_secure() {
            response
                .headers_mut()
                .insert(header::STRICT_TRANSPORT_SECURITY, HeaderValue::from_static(STRICT_TRANSPORT));
        }
        self.front.metrics.answered(at_apps, response.status(), began.elapsed());
        Ok(response)
    }

    /// A redirect would go round for ever behind a proxy that drops the Host header.
    fn misdirected(&self, problem: Problem, request: &Request) -> Response {
        match self.front.addresses.of_portal().filter(|_| origin::wants_page(request)) {
            Some(portal) => self.front.failure(&problem, Some(Link::new("Go there", portal.portal_url(links::HOME)))),
            None => problem.into_response(),
        }
    }
}

fn with_default_headers(mut response: Response) -> Response {
    for (name, value) in DEFAULT_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// A router lists its paths only when it is printed.
    fn paths(router: impl std::fmt::Debug) -> Vec<String> {
        let printed = format!("{router:?}");
        let all = printed.split('"').filter(|text| text.starts_with('/') && !text.contains("__private__"));
        all.map(|path| path.replace(assets::BASE, "/assets/{build}")).collect()
    }

    #[tokio::test]
    async fn every_route_is_in_the_table_that_a_site_is_walked_by() {
        let folder = tempfile::tempdir().unwrap();
        let database = crate::database::open(folder.path()).await.unwrap();
        let personal = Server::start(Front::new(database, Addresses::Loopback(None), "test")).portal;
        let served: BTreeSet<_> =
            [paths(personal), paths(site::open_routes()), vec![ECHO.to_owned()]].into_iter().flatten().collect();

        let table = include_str!("../../end2end/tests/site/routes.txt").lines().filter(|line| !line.starts_with('#'));
        let listed = table.filter_map(|line| line.split_whitespace().nth(1)).filter(|path| path.starts_with('/'));
        let internal = portico_api::routes().filter(|route| route.access == Access::Internal);
        let internal = internal.map(|route| format!("{}{}", portico_api::BASE, route.path));
        assert_eq!(listed.map(str::to_owned).collect::<BTreeSet<_>>(), served.into_iter().chain(internal).collect());
    }
}

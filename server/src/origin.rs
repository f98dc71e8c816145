//! Which origin a request is for, the portal's or an app's, and whether it came from there.

use std::sync::Arc;

use http::{
    Method, Request,
    header::{ACCEPT, HOST, ORIGIN, UPGRADE},
    uri::Authority,
};
use portico_api::{Code, Problem, sessions::SessionId};

use crate::cookies::Jar;

/// Where apps share an origin, each is under this and its id.
const SHARED_PREFIX: &str = "/s/";

/// Where the portal and its apps are.
#[derive(Clone, Debug)]
pub enum Addresses {
    /// At the port of each request's own `Host`, since under `ssh -L` that is not the one that we listen on.
    Loopback(Option<u16>),
    Site(Arc<SiteAddresses>),
}

/// Both are origins as a browser writes them. A `*` in that of the apps stands for a session's id.
#[derive(Debug, PartialEq)]
pub struct SiteAddresses {
    pub portal: String,
    pub apps: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Portal,
    /// Where apps share an origin, a path may name none of them.
    App(Option<SessionId>),
}

#[derive(Clone, Debug)]
pub struct Origin {
    pub place: Place,
    /// A personal portal, named by its address. Cookies do not pass between that and `localhost`.
    pub by_address: bool,
    own: String,
    addresses: Addresses,
}

impl Addresses {
    pub fn is_secure(&self) -> bool {
        matches!(self, Self::Site(site) if site.portal.starts_with("https:"))
    }

    /// Any other name is refused, or a web site could point its own name at us and read our replies.
    pub fn origin_of<B>(&self, request: &Request<B>) -> Result<Origin, Problem> {
        let host = request.headers().get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        host.as_ref().and_then(|host| self.recognise(host, request.uri().path())).ok_or_else(|| {
            let detail = match self {
                Self::Loopback(_) => "This portal answers only at localhost.".to_owned(),
                Self::Site(site) => {
                    let asked = host.as_ref().map_or("no host", Authority::as_str);
                    format!("This portal is at {}, but the request was for {asked}.", site.portal)
                }
            };
            Problem::new(Code::Forbidden, detail)
        })
    }

    fn recognise(&self, host: &Authority, path: &str) -> Option<Origin> {
        let (scheme, usual_port) = if self.is_secure() { ("https", 443) } else { ("http", 80) };
        let (name, port) = (host.host().to_ascii_lowercase(), host.port_u16().filter(|port| *port != usual_port));
        let own = url(scheme, &name, port);
        let (place, by_address, addresses) = match (self, name.as_str()) {
            (Self::Site(site), _) => (site.place_of(&own, path)?, false, self.clone()),
            (_, "localhost") => (Place::Portal, false, Self::Loopback(port)),
            (_, "127.0.0.1" | "[::1]") => (Place::Portal, true, Self::Loopback(port)),
            _ => (Place::App(Some(name.strip_suffix(".localhost")?.parse().ok()?)), false, Self::Loopback(port)),
        };
        Some(Origin { place, by_address, own, addresses })
    }

    /// For a monitor, which may know a site by its address alone.
    pub fn of_portal(&self) -> Option<Origin> {
        let Self::Site(site) = self else { return None };
        Some(Origin { place: Place::Portal, by_address: false, own: site.portal.clone(), addresses: self.clone() })
    }
}

fn url(scheme: &str, host: &str, port: Option<u16>) -> String {
    port.map_or_else(|| format!("{scheme}://{host}"), |port| format!("{scheme}://{host}:{port}"))
}

impl SiteAddresses {
    fn place_of(&self, origin: &str, path: &str) -> Option<Place> {
        if origin == self.portal {
            return Some(Place::Portal);
        }
        let session = match self.apps.split_once('*') {
            Some((before, after)) => Some(origin.strip_prefix(before)?.strip_suffix(after)?.parse().ok()?),
            None if origin != self.apps => return None,
            None => path.strip_prefix(SHARED_PREFIX).and_then(|rest| rest.split('/').next()?.parse().ok()),
        };
        Some(Place::App(session))
    }
}

impl Origin {
    pub fn cookies(&self) -> Jar {
        Jar(self.addresses.is_secure())
    }

    pub fn portal_url(&self, path: &str) -> String {
        match &self.addresses {
            Addresses::Loopback(port) => url("http", "localhost", *port) + path,
            Addresses::Site(site) => site.portal.clone() + path,
        }
    }

    pub fn app_origin(&self, id: &str) -> String {
        match &self.addresses {
            Addresses::Loopback(port) => url("http", &format!("{id}.localhost"), *port),
            Addresses::Site(site) => site.apps.replace('*', id),
        }
    }

    pub fn is_shared_by_apps(&self) -> bool {
        matches!(&self.addresses, Addresses::Site(site) if !site.apps.contains('*'))
    }

    /// It ends with a slash.
    pub fn app_url(&self, id: &str) -> String {
        self.app_origin(id) + &if self.is_shared_by_apps() { format!("{SHARED_PREFIX}{id}/") } else { "/".to_owned() }
    }

    /// A browser sends its cookie whichever page asks. So a change or a socket must come from this very origin,
    /// and other origins get nothing but to link here.
    pub fn require_own_page<B>(&self, request: &Request<B>) -> Result<(), Problem> {
        let header = |name: &str| request.headers().get(name).map(|value| value.as_bytes());
        let is_own = match header(ORIGIN.as_str()) {
            Some(origin) => origin == self.own.as_bytes(),
            None if !request.method().is_safe() || is_upgrade(request) => false,
            None => {
                matches!(header("sec-fetch-site"), None | Some(b"same-origin" | b"none"))
                    || header("sec-fetch-dest") == Some(b"document")
            }
        };
        is_own.then_some(()).ok_or_else(|| Problem::new(Code::Forbidden, "The request came from another site's page."))
    }
}

/// Whether a person will look at the answer.
pub fn wants_page<B>(request: &Request<B>) -> bool {
    let accepted = request.headers().get(ACCEPT).and_then(|value| value.to_str().ok());
    accepted.is_some_and(|types| types.contains("text/html"))
}

pub fn is_navigation<B>(request: &Request<B>) -> bool {
    request.method() == Method::GET && wants_page(request)
}

pub fn is_upgrade<B>(request: &Request<B>) -> bool {
    request.headers().contains_key(UPGRADE)
}

pub fn path_and_query<B>(request: &Request<B>) -> &str {
    request.uri().path_and_query().map_or("/", |path| path.as_str())
}

/// Where to send someone back to. A browser would read `//host` and `/\host` as another site.
pub fn local_path(wish: &str) -> Option<&str> {
    let is_plain = wish.bytes().all(|byte| byte.is_ascii_graphic());
    (is_plain && wish.starts_with('/') && !wish[1..].starts_with(['/', '\\'])).then_some(wish)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(method: &str, path: &str, headers: &[(&str, &str)]) -> Request<()> {
        let request = Request::builder().method(method).uri(path);
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).body(()).unwrap()
    }

    fn personal(host: &str) -> Result<Origin, Problem> {
        Addresses::Loopback(None).origin_of(&request("GET", "/", &[("host", host)]))
    }

    fn at_site(apps: &str, host: &str, path: &str) -> Option<Origin> {
        let site = SiteAddresses { portal: "https://hpc.example.org".into(), apps: apps.into() };
        Addresses::Site(site.into()).origin_of(&request("GET", path, &[("host", host)])).ok()
    }

    #[test]
    fn only_loopback_names_are_a_personal_portals() {
        assert_eq!(personal("ab12.localhost:9").unwrap().portal_url("/x"), "http://localhost:9/x");
        assert_eq!(personal("[::1]").unwrap().app_url("ab12"), "http://ab12.localhost/");
        for host in ["example.org", "localhost.example.org", "a.b.localhost", ".localhost", ""] {
            assert!(personal(host).is_err(), "{host}");
        }
    }

    #[test]
    fn a_sites_session_is_named_by_its_host_or_by_its_path() {
        let (own, shared) = ("https://*.apps.example.org", "https://hpc.example.org:8443");
        let place = |apps, host, path| at_site(apps, host, path).map(|origin| origin.place);
        let session = Some(Place::App("ab12".parse().ok()));
        assert_eq!(place(own, "AB12.apps.example.org:443", "/s/ff/"), session);
        assert_eq!(place(shared, "hpc.example.org:8443", "/s/ab12/lab"), session);
        assert_eq!(place(shared, "hpc.example.org:8443", "/api/v1/me"), Some(Place::App(None)));
        assert_eq!(place(shared, "HPC.example.org:443", "/s/ab12/"), Some(Place::Portal));
        for host in ["a.b.apps.example.org", "apps.example.org", "ab12.apps.example.org:1", "localhost"] {
            assert_eq!(place(own, host, "/"), None, "{host}");
        }
        assert_eq!(
            at_site(shared, "hpc.example.org", "/").unwrap().app_url("ab"),
            "https://hpc.example.org:8443/s/ab/"
        );
    }

    #[test]
    fn other_origins_may_only_link_here() {
        let origin = personal("localhost:1").unwrap();
        let passes = |method, headers: &[_]| origin.require_own_page(&request(method, "/", headers)).is_ok();
        assert!(passes("POST", &[("origin", "http://localhost:1")]));
        assert!(passes("GET", &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")]));
        assert!(!passes("GET", &[("sec-fetch-site", "same-site"), ("sec-fetch-dest", "image")]));
        assert!(!passes("POST", &[]) && !passes("GET", &[("upgrade", "websocket")]));
        for origin in ["http://localhost:10", "http://a.localhost:1", "https://localhost:1", "null"] {
            assert!(!passes("POST", &[("origin", origin)]), "{origin}");
        }
    }

    #[test]
    fn only_a_path_is_gone_back_to() {
        assert_eq!(local_path("/files?path=/a%20b"), Some("/files?path=/a%20b"));
        for wish in ["", "//example.org", "/\\example.org", "https://example.org", "/\t/example.org", "@example.org"] {
            assert_eq!(local_path(wish), None, "{wish}");
        }
    }
}

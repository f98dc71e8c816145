//! Which origin a request is for, the portal's or an app's, and whether it came from there.
//!
//! Addresses are built from the request's own `Host`, since under `ssh -L` its port is not the one that we listen on.

use http::{
    HeaderMap, Method, Request,
    header::{ACCEPT, HOST, ORIGIN, UPGRADE},
    uri::Authority,
};
use portico_api::{Code, Problem, sessions::SessionId};

#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub app: Option<SessionId>,
    /// The portal, named by its address. Cookies do not pass between that and `localhost`.
    pub by_address: bool,
    port: Option<u16>,
}

impl Origin {
    /// Any other name is refused, or a web site could point its own name at loopback and read our replies.
    pub fn of(headers: &HeaderMap) -> Result<Self, Problem> {
        let read = || {
            let host = Authority::try_from(headers.get(HOST)?.as_bytes()).ok()?;
            let (app, by_address) = match host.host().to_ascii_lowercase().as_str() {
                "localhost" => (None, false),
                "127.0.0.1" | "[::1]" => (None, true),
                name => (Some(name.strip_suffix(".localhost")?.parse().ok()?), false),
            };
            Some(Self { app, by_address, port: host.port_u16() })
        };
        read().ok_or_else(|| Problem::new(Code::Forbidden, "This portal answers only at localhost."))
    }

    pub fn portal_url(&self, path: &str) -> String {
        self.url("localhost", path)
    }

    pub fn app_url(&self, id: &str, path: &str) -> String {
        self.url(&format!("{id}.localhost"), path)
    }

    fn url(&self, host: &str, path: &str) -> String {
        self.port.map_or_else(|| format!("http://{host}{path}"), |port| format!("http://{host}:{port}{path}"))
    }
}

/// A browser sends its cookie whichever page asks. So a change or a socket must come from this very origin,
/// and other origins get nothing but to link here.
pub fn require_own_page<B>(request: &Request<B>) -> Result<(), Problem> {
    let header = |name: &str| request.headers().get(name).map(|value| value.as_bytes());
    let is_own = match header(ORIGIN.as_str()) {
        Some(origin) => origin.strip_prefix(b"http://") == header(HOST.as_str()),
        None if !request.method().is_safe() || request.headers().contains_key(UPGRADE) => false,
        None => {
            matches!(header("sec-fetch-site"), None | Some(b"same-origin" | b"none"))
                || header("sec-fetch-dest") == Some(b"document")
        }
    };
    is_own.then_some(()).ok_or_else(|| Problem::new(Code::Forbidden, "The request came from another site's page."))
}

/// Whether a person will look at the answer.
pub fn wants_page<B>(request: &Request<B>) -> bool {
    let accepted = request.headers().get(ACCEPT).and_then(|value| value.to_str().ok());
    accepted.is_some_and(|types| types.contains("text/html"))
}

pub fn is_navigation<B>(request: &Request<B>) -> bool {
    request.method() == Method::GET && wants_page(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(method: &str, headers: &[(&str, &str)]) -> Request<()> {
        let request = Request::builder().method(method);
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).body(()).unwrap()
    }

    #[test]
    fn only_loopback_names_are_ours() {
        let origin = |host| Origin::of(request("GET", &[("host", host)]).headers());
        assert_eq!(origin("ab12.localhost:9").unwrap().portal_url("/x"), "http://localhost:9/x");
        assert_eq!(origin("[::1]").unwrap().app_url("ab12", "/"), "http://ab12.localhost/");
        for host in ["example.org", "localhost.example.org", "a.b.localhost", ".localhost", ""] {
            assert!(origin(host).is_err(), "{host}");
        }
    }

    #[test]
    fn other_origins_may_only_link_here() {
        let passes = |method, headers: &[_]| {
            require_own_page(&request(method, &[&[("host", "localhost:1")], headers].concat())).is_ok()
        };
        assert!(passes("POST", &[("origin", "http://localhost:1")]));
        assert!(passes("GET", &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")]));
        assert!(!passes("GET", &[("sec-fetch-site", "same-site"), ("sec-fetch-dest", "image")]));
        assert!(!passes("POST", &[]) && !passes("GET", &[("upgrade", "websocket")]));
        for origin in ["http://localhost:10", "http://a.localhost:1", "https://localhost:1", "null"] {
            assert!(!passes("POST", &[("origin", origin)]), "{origin}");
        }
    }
}

//! The portal's own cookies. An app never sees them and cannot set them.

use cookie::{Cookie, SameSite, time::Duration};
use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{COOKIE, Entry, SET_COOKIE},
};
use portico_host::random_hex;

const PREFIX: &str = "portico-";
/// A browser takes such a cookie only from this very host, over HTTPS.
const SECURE_PREFIX: &str = "__Host-portico-";
const LIFETIME: Duration = Duration::days(30);
const MARK: &str = "asking";

pub type SetCookie = [(HeaderName, String); 1];

/// Whether they are for HTTPS.
#[derive(Clone, Copy)]
pub struct Jar(pub bool);

impl Jar {
    pub fn name(self, purpose: &str) -> String {
        [if self.0 { SECURE_PREFIX } else { PREFIX }, purpose].concat()
    }

    /// Of two with one name, either may have been planted, so neither counts.
    pub fn get<'a>(self, headers: &'a HeaderMap, purpose: &str) -> Option<&'a str> {
        let name = self.name(purpose);
        let mut all = values(headers, &name);
        all.next().filter(|_| all.next().is_none())
    }

    /// Lax, since a Strict cookie is not sent on the way in from another site.
    pub fn set(self, purpose: &str, value: String) -> SetCookie {
        let cookie = Cookie::build((self.name(purpose), value)).path("/").http_only(true).same_site(SameSite::Lax);
        [(SET_COOKIE, cookie.secure(self.0).max_age(LIFETIME).to_string())]
    }

    /// What tells the browser that began a round of redirects from any other.
    pub fn mark(self, headers: &HeaderMap) -> Option<&str> {
        self.get(headers, MARK)
    }

    /// A mark is kept, since another tab may be on the same way.
    pub fn give_mark(self, headers: &HeaderMap) -> (String, SetCookie) {
        let mark = self.mark(headers).map_or_else(random_hex::<16>, str::to_owned);
        (mark.clone(), self.set(MARK, mark))
    }
}

fn pairs(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(COOKIE).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';')).map(<[u8]>::trim_ascii)
}

/// A cookie that is set with no name comes back as its bare value.
fn is_ours(pair: &[u8]) -> bool {
    let pair = pair.trim_ascii().strip_prefix(b"=").unwrap_or(pair).trim_ascii();
    [PREFIX, SECURE_PREFIX].iter().any(|prefix| pair.starts_with(prefix.as_bytes()))
}

pub fn values<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> {
    pairs(headers).filter_map(move |pair| str::from_utf8(pair.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?).ok())
}

pub fn hide_ours(request: &mut HeaderMap) {
    let others = pairs(request).filter(|pair| !is_ours(pair)).collect::<Vec<_>>().join(&b"; "[..]);
    match HeaderValue::try_from(others) {
        Ok(others) if !others.is_empty() => request.insert(COOKIE, others),
        _ => request.remove(COOKIE),
    };
}

pub fn refuse_ours(response: &mut HeaderMap) {
    let Entry::Occupied(cookies) = response.entry(SET_COOKIE) else { return };
    let others: Vec<_> = cookies.remove_entry_mult().1.filter(|cookie| !is_ours(cookie.as_bytes())).collect();
    for cookie in others {
        response.append(SET_COOKIE, cookie);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_app_keeps_its_own_cookies_and_none_of_ours() {
        let mut headers = HeaderMap::new();
        headers.append(COOKIE, HeaderValue::from_static("a=1;portico-app=secret; __Host-portico-1f=x"));
        headers.append(COOKIE, HeaderValue::from_static("b=2"));
        for planted in ["portico-app=mine; Path=/", "__Host-portico-app=mine", "= portico-app=mine", "c=3"] {
            headers.append(SET_COOKIE, HeaderValue::from_static(planted));
        }
        assert_eq!((Jar(false).get(&headers, "app"), Jar(true).get(&headers, "app")), (Some("secret"), None));
        hide_ours(&mut headers);
        refuse_ours(&mut headers);
        assert_eq!(headers.values().collect::<Vec<_>>(), ["a=1; b=2", "c=3"]);
    }

    #[test]
    fn a_cookie_that_comes_twice_does_not_count() {
        let headers = HeaderMap::from_iter([(COOKIE, HeaderValue::from_static("portico-app=a; portico-app=b"))]);
        assert_eq!(Jar(false).get(&headers, "app"), None);
    }
}

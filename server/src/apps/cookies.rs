//! The portal's cookies at an app's origin. The app never sees them and cannot set them.

use cookie::{Cookie, SameSite, time::Duration};
use http::{
    HeaderMap, HeaderValue,
    header::{COOKIE, Entry, SET_COOKIE},
};

use crate::auth::{COOKIE_PREFIX, Kind};

pub const PASS: &str = "portico-app";
/// Marks the browser that asked for a ticket.
pub const MARK: &str = "portico-asking";

fn pairs(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(COOKIE).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';')).map(<[u8]>::trim_ascii)
}

fn is_ours(pair: &[u8]) -> bool {
    pair.trim_ascii().starts_with(COOKIE_PREFIX.as_bytes())
}

pub fn value<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    pairs(headers).find_map(|pair| str::from_utf8(pair.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?).ok())
}

/// Lax, since a Strict cookie is not sent on the way in from the portal, which is another site.
pub fn set(name: &'static str, value: String, lasts_like: Kind) -> [(http::HeaderName, String); 1] {
    let cookie = Cookie::build((name, value)).path("/").http_only(true).same_site(SameSite::Lax);
    [(SET_COOKIE, cookie.max_age(Duration::seconds(lasts_like.lifetime().as_secs())).to_string())]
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
        headers.append(COOKIE, HeaderValue::from_static("a=1;portico-app=secret; portico-1f=x"));
        headers.append(COOKIE, HeaderValue::from_static("b=2"));
        headers.append(SET_COOKIE, HeaderValue::from_static("portico-app=mine; Path=/"));
        headers.append(SET_COOKIE, HeaderValue::from_static("c=3"));
        assert_eq!(value(&headers, PASS), Some("secret"));
        hide_ours(&mut headers);
        refuse_ours(&mut headers);
        assert_eq!(headers.values().collect::<Vec<_>>(), ["a=1; b=2", "c=3"]);
    }
}

//! Walks every route. The API's come from its own list and the pages' from the router, so a new one is covered at once.

use anyhow::Result;
use http::{StatusCode, header::SET_COOKIE};
use portico_api::{Access, BASE};
use portico_app::links;

use crate::harness::TestPortal;

fn api(wanted: impl Fn(Access) -> bool) -> impl Iterator<Item = (&'static str, String)> {
    let routes = portico_api::routes().filter(move |route| wanted(route.access));
    routes.map(|route| (route.method.as_str(), format!("{BASE}{}", route.path.replace("{id}", "1"))))
}

fn every_route() -> Vec<(&'static str, String)> {
    let pages = leptos_axum::generate_route_list(portico_app::App);
    let pages = pages.iter().map(|page| ("GET", page.path().replace("{id}", "1")));
    let others = [
        ("POST", links::LAUNCH),
        ("GET", "/auth/ticket"),
        ("GET", concat!(env!("PORTICO_ASSETS"), "/portico.js")),
        ("GET", "/no/such/route"),
    ];
    api(|_| true).chain(pages).chain(others.map(|(method, path)| (method, path.to_owned()))).collect()
}

async fn expect_all(
    portal: &TestPortal,
    routes: Vec<(&str, String)>,
    headers: &[(&str, &str)],
    status: StatusCode,
) -> Result<()> {
    assert!(!routes.is_empty());
    for (method, path) in routes {
        assert_eq!(portal.send(method, &path, headers).await?.status(), status, "{method} {path} with {headers:?}");
    }
    Ok(())
}

#[tokio::test]
async fn nobody_gets_more_than_the_health_check() -> Result<()> {
    let (portal, other) = (TestPortal::start()?, TestPortal::start()?);
    let link_as_token = format!("Bearer {}", portal.link.rsplit('=').next().unwrap_or_default());
    for headers in [&[][..], &[("authorization", other.bearer.as_str())], &[("authorization", &link_as_token)]] {
        expect_all(&portal, every_route(), headers, StatusCode::UNAUTHORIZED).await?;
    }
    assert_eq!(portal.send("GET", "/healthz", &[]).await?.status(), StatusCode::OK);
    Ok(())
}

#[tokio::test]
async fn another_sites_page_cannot_use_the_cookie() -> Result<()> {
    let portal = TestPortal::start()?;
    let signed_in = portal.send("GET", &portal.link, &[]).await?;
    let cookie = ("cookie", signed_in.headers()[SET_COOKIE].to_str()?.split(';').next().unwrap_or_default());
    for origin in ["http://localhost:1", "http://abc.localhost", "null"] {
        expect_all(&portal, every_route(), &[cookie, ("origin", origin)], StatusCode::FORBIDDEN).await?;
    }
    let sign_out = vec![("POST", links::SIGN_OUT.to_owned())];
    expect_all(&portal, sign_out, &[cookie, ("origin", "http://localhost:1")], StatusCode::FORBIDDEN).await?;
    let own = portal.send("GET", "/api/v1/me", &[cookie, ("origin", "http://localhost")]).await?;
    assert_eq!(own.status(), StatusCode::OK);
    Ok(())
}

#[tokio::test]
async fn every_public_endpoint_is_served_and_no_internal_one() -> Result<()> {
    let portal = TestPortal::start()?;
    for (is_internal, access) in [(true, Access::Internal), (false, Access::Read), (false, Access::Full)] {
        for (method, path) in api(|found| found == access) {
            let reply = portal.send(method, &path, &[("authorization", &portal.bearer)]).await?;
            let is_missing = reply.status() == StatusCode::NOT_FOUND
                && String::from_utf8_lossy(&axum::body::to_bytes(reply.into_body(), 1 << 20).await?)
                    .contains("The API has no");
            assert_eq!(is_missing, is_internal, "{method} {path}");
        }
    }
    Ok(())
}

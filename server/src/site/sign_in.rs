//! Signing in to a site, and out again.
//!
//! A sign-in that is under way is kept nowhere. It travels sealed in the `state` parameter, and is tied to the browser
//! by one small cookie. So abandoned ones cost nothing, and any number of tabs can be on their way at once.

use std::sync::{Arc, LazyLock};

use axum::{
    Extension, Router,
    extract::{Query, Request, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use cookie::{Cookie, CookieJar, Key};
use http::{HeaderMap, HeaderValue, StatusCode, header::REFRESH};
use portico_api::{Code, Problem};
use portico_app::{Link, links};
use portico_host::random_hex;
use portico_launcher::protocol::Refusal;
use serde::{Deserialize, Serialize};

use super::{
    Site, accounts,
    oidc::{Authenticated, CALLBACK},
};
use crate::{
    audit::{Action, Actor},
    auth::{Browser, Owner, Terms, id_of, now},
    front::{Front, Shared},
    origin::{self, Origin},
};

const UNDER_WAY_SECONDS: i64 = 3600;
/// Providers limit the length of a state.
const MAX_RETURN_BYTES: usize = 1000;
const STILL_RUNNING: &str = "Your jobs, apps and terminals go on running.";

/// It lasts as long as the process. A sign-in that spans a restart is begun again.
static SEAL: LazyLock<Key> = LazyLock::new(Key::generate);

pub fn routes() -> Router<Arc<Front>> {
    Router::new().route(links::SIGN_IN, get(begin)).route(CALLBACK, get(finish)).route(links::SIGN_OUT, post(sign_out))
}

#[derive(Serialize, Deserialize)]
struct UnderWay {
    seed: String,
    mark: String,
    until: i64,
    to: String,
}

impl UnderWay {
    fn seal(&self) -> Option<String> {
        let mut jar = CookieJar::new();
        jar.private_mut(&SEAL).add(Cookie::new("state", serde_json::to_string(self).ok()?));
        // Some providers mangle the rest of base64 on its way back.
        Some(jar.get("state")?.value().replace('+', "-").replace('/', "_").replace('=', "."))
    }

    fn open(state: &str) -> Option<Self> {
        let sealed = Cookie::new("state", state.replace('-', "+").replace('_', "/").replace('.', "="));
        serde_json::from_str(CookieJar::new().private(&SEAL).decrypt(sealed)?.value()).ok()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Beginning {
    to: String,
    afresh: bool,
    /// A cookie has just been given.
    again: bool,
}

async fn begin(
    State(front): Shared,
    Extension(site): Extension<Arc<Site>>,
    Extension(origin): Extension<Origin>,
    browser: Browser,
    Query(Beginning { to, afresh, again }): Query<Beginning>,
    headers: HeaderMap,
) -> Response {
    let to = origin::local_path(&to).filter(|path| path.len() <= MAX_RETURN_BYTES).unwrap_or(links::HOME);
    let visitor = Visitor { front: &front, site: &site, browser: &browser, to };
    if let Some(answer) = visitor.if_signed_in().await {
        return answer;
    }
    let Some(provider) = &site.provider else {
        // No provider stands between the steps, so a browser that keeps no cookies would go round for ever.
        let back = format!("{}&again=true", links::sign_in(to));
        return match &browser.named {
            Some(_) if again => visitor.fail(Code::InvalidRequest, "Signing in needs cookies.", "no cookie came back"),
            Some(identity) => visitor.let_in(identity, None, &back).await,
            None => {
                visitor.fail(Code::NotSignedIn, "The site's proxy did not say who you are.", "no user in the header")
            }
        };
    };
    let (mark, cookie) = origin.cookies().give_mark(&headers);
    let under_way =
        UnderWay { seed: random_hex::<16>(), mark: id_of(&mark), until: now() + UNDER_WAY_SECONDS, to: to.to_owned() };
    match provider.sign_in_url(under_way.seal().unwrap_or_default(), &under_way.seed, afresh).await {
        Ok(url) => (cookie, Redirect::to(&url)).into_response(),
        Err(error) => {
            let detail = "The sign-in provider is not answering, so nobody can sign in just now. Your jobs go on.";
            visitor.fail(Code::Unreachable, detail, &format!("{error:#}"))
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Finishing {
    state: String,
    code: Option<String>,
    iss: Option<String>,
    error: String,
    error_description: String,
}

async fn finish(
    State(front): Shared,
    Extension(site): Extension<Arc<Site>>,
    Extension(origin): Extension<Origin>,
    browser: Browser,
    Query(reply): Query<Finishing>,
    headers: HeaderMap,
) -> Response {
    let under_way = UnderWay::open(&reply.state);
    let to = under_way.as_ref().map_or(links::HOME, |under_way| &under_way.to);
    let visitor = Visitor { front: &front, site: &site, browser: &browser, to };
    let stray = |why| {
        visitor.fail(
            Code::InvalidRequest,
            "This sign-in is too old, or was not begun in this browser. It needs cookies.",
            why,
        )
    };
    let (Some(under_way), Some(provider)) = (&under_way, &site.provider) else { return stray("the state is not ours") };
    // Back leads here again, and so does a second tab.
    if let Some(answer) = visitor.if_signed_in().await {
        return answer;
    }
    if under_way.until < now() || origin.cookies().mark(&headers).map(id_of).as_ref() != Some(&under_way.mark) {
        return stray("the state is old, or another browser's");
    }
    let refused = |why: &str| visitor.fail(Code::Forbidden, "The sign-in provider did not confirm who you are.", why);
    let code = match reply.code {
        _ if reply.iss.is_some_and(|issuer| issuer != *provider.settings.issuer) => {
            return refused("another issuer answered");
        }
        Some(code) => code,
        None => return refused(&format!("the provider said {:.100}: {:.300}", reply.error, reply.error_description)),
    };
    let Authenticated { claims, id_token } = match provider.authenticate(code, &under_way.seed).await {
        Ok(authenticated) => authenticated,
        Err(error) => return refused(&format!("{error:#}")),
    };
    match accounts::identity(&claims, &provider.settings.username_claim) {
        Ok(identity) => visitor.let_in(&identity, Some(id_token), to).await,
        Err(why) => {
            let problem = Problem::new(Code::Forbidden, format!("{why} {}", site.appearance().whom_to_ask()));
            visitor.turn_away(claims["sub"].as_str().unwrap_or_default(), why, problem).await
        }
    }
}

/// Someone on their way in.
struct Visitor<'a> {
    front: &'a Arc<Front>,
    site: &'a Site,
    browser: &'a Browser,
    to: &'a str,
}

impl Visitor<'_> {
    async fn if_signed_in(&self) -> Option<Response> {
        let grant = match self.browser.current(self.front).await {
            Ok(grant) => grant?,
            Err(problem) => return Some(self.front.failure(&problem, None)),
        };
        // The gate would send a sign-in that it no longer accepts straight back here.
        self.front.person(&grant.owner).await.ok().map(|_| Redirect::to(self.to).into_response())
    }

    async fn let_in(&self, identity: &str, id_token: Option<String>, onward: &str) -> Response {
        let (name, verdict) = match accounts::name_for(&self.site.config.accounts, identity).await {
            Ok(Some(name)) => (name.clone(), self.site.launcher.check(&name).await),
            Ok(None) => (identity.to_owned(), Err(Refusal::NoAccount)),
            Err(error) => {
                let detail = format!("Your account could not be looked up. {}", self.site.appearance().whom_to_ask());
                return self.fail(Code::Unreachable, &detail, &format!("{error:#}"));
            }
        };
        let owner = match verdict {
            Ok(admission) => Owner { user: admission.user, uid: admission.uid, identity: identity.to_owned() },
            Err(refusal) => {
                let known_as = if refusal == Refusal::NoAccount { identity } else { &name };
                return self.turn_away(known_as, refusal.to_string(), self.site.explain(known_as, &refusal)).await;
            }
        };
        if let Err(problem) =
            self.browser.sign_in(self.front, Terms { owner: owner.clone(), id_token, ..Terms::default() }).await
        {
            return self.fail(problem.code, &problem.detail, &problem.detail);
        }
        self.front.welcome(owner.clone());
        self.audit(&owner.user, Action::SignIn, format!("as {identity}")).await;
        Redirect::to(onward).into_response()
    }

    async fn audit(&self, user: &str, action: Action, detail: String) {
        self.front.audit_as(Actor { user, address: self.browser.peer.address, token: None }, action, detail).await;
    }

    /// For someone who is known, and still cannot come in.
    async fn turn_away(&self, who: &str, why: String, problem: Problem) -> Response {
        self.audit(who, Action::RefuseSignIn, why).await;
        if problem.code != Code::Forbidden {
            return self.front.failure(&problem, Some(Link::new("Try again", links::sign_in(self.to))));
        }
        let appearance = self.site.appearance();
        let help = appearance.help.iter().map(|help| Link::new(&help.label, &help.url));
        let other = Link::new("Sign in as someone else", format!("{}&afresh=true", links::sign_in(self.to)));
        let other = self.site.provider.as_ref().map(|_| other);
        self.front.notice(StatusCode::FORBIDDEN, "You cannot use this portal", &problem.detail, help.chain(other))
    }

    /// `why` is for the log alone: it may hold what anyone wrote into a link.
    fn fail(&self, code: Code, detail: &str, why: &str) -> Response {
        tracing::warn!(why, address = self.browser.peer.address.map(|address| address.to_string()), "a sign-in failed");
        self.front.metrics.failed_sign_ins.inc();
        self.front.notice(
            code.status(),
            "You could not be signed in",
            detail,
            [Link::new("Try again", links::sign_in(self.to))],
        )
    }
}

/// It also goes on to the provider for a sign-in that has already ended here, since one there may not have.
async fn sign_out(
    State(front): Shared,
    Extension(site): Extension<Arc<Site>>,
    Extension(origin): Extension<Origin>,
    browser: Browser,
    request: Request,
) -> Result<Response, Problem> {
    origin.require_own_page(&request)?;
    let ended = browser.sign_out(&front).await?;
    if let Some(grant) = &ended {
        let actor = Actor { user: &grant.owner.user, address: browser.peer.address, token: None };
        front.audit_as(actor, Action::SignOut, String::new()).await;
    }
    let onward = match (&site.provider, &site.config.proxy_sign_in) {
        (Some(provider), _) => {
            provider.sign_out_url(ended.as_ref().and_then(|grant| grant.id_token.as_deref())).await.ok().flatten()
        }
        (_, proxy) => proxy.as_ref().and_then(|proxy| Some(proxy.sign_out_url.clone()?.0)),
    };
    let page = |text: &str, link| {
        front.notice(StatusCode::OK, "You have signed out", &format!("{STILL_RUNNING} {text}"), [link])
    };
    let Some(url) = onward else {
        let text = "You may still be signed in at your organisation, so on a shared computer close the browser.";
        return Ok(page(text, Link::new("Sign in again", links::HOME)));
    };
    // The page's policy lets a form lead nowhere else, not even by a redirect.
    let refresh = HeaderValue::try_from(format!("0; url={url}")).map_err(Problem::internal)?;
    Ok(([(REFRESH, refresh)], page("", Link::new("Sign out at your organisation too", url))).into_response())
}

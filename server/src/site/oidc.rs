//! The OpenID provider: discovery, the code flow with PKCE, and signing out there. It is needed only to sign in or out.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use openidconnect::{
    AuthType, AuthorizationCode, ClaimsVerificationError, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, IdToken, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    ProviderMetadataWithLogout, RedirectUrl, Scope, TokenResponse,
    core::{
        CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
        CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm,
    },
};
use portico_api::{Code, Problem};
use portico_host::{Cached, Freshness};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{sync::Semaphore, time::Instant};

use super::config::{self, Oidc};
use crate::auth::id_of;

pub const CALLBACK: &str = "/auth/callback";
const TIMEOUT: Duration = Duration::from_secs(10);
/// Short, so that nobody is sent to a provider which has gone down.
const METADATA: Freshness = Freshness::seconds(10, 10);
/// Anyone can make the portal ask, so the provider is shielded.
const MOST_AT_ONCE: usize = 16;
const DEFAULT_SCOPES: [&str; 2] = ["profile", "email"];

type Metadata = ProviderMetadataWithLogout;
type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;
type AnyIdToken = IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims(BTreeMap<String, Value>);

impl openidconnect::AdditionalClaims for OtherClaims {}

pub struct Provider {
    pub settings: Oidc,
    secret: Option<ClientSecret>,
    portal: String,
    http: reqwest::Client,
    metadata: Cached<Metadata>,
    turns: Semaphore,
}

pub struct Authenticated {
    pub claims: Value,
    pub id_token: String,
}

/// It trusts the system's authorities and `ca_file`, and follows no redirect.
pub fn http_client(ca_file: Option<&Path>) -> Result<reqwest::Client> {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
    if let Some(path) = ca_file {
        let authorities = reqwest::Certificate::from_pem_bundle(portico_launcher::config_file::read(path)?.as_bytes());
        let authorities = authorities.ok().filter(|all| !all.is_empty());
        for authority in authorities.with_context(|| format!("{} holds no certificate in PEM form", path.display()))? {
            client = client.add_root_certificate(authority);
        }
    }
    Ok(client.pool_max_idle_per_host(0).build()?)
}

/// The nonce is public and the verifier is not, but one secret can stand behind both.
fn nonce_and_verifier(seed: &str) -> (Nonce, PkceCodeVerifier) {
    (Nonce::new(id_of(&format!("nonce {seed}"))), PkceCodeVerifier::new(id_of(&format!("verifier {seed}"))))
}

impl Provider {
    pub fn new(settings: Oidc, portal: String) -> Result<Self> {
        let secret =
            settings.client_secret_file.as_deref().map(config::read_secret).transpose()?.map(ClientSecret::new);
        let http = http_client(settings.ca_file.as_deref())?;
        let (issuer, for_discovery) = (settings.issuer.clone(), http.clone());
        let discover = move || {
            let (issuer, http) = (issuer.clone(), for_discovery.clone());
            async move {
                let found = Metadata::discover_async(issuer, &http).await;
                found.map_err(|error| Problem::new(Code::Unreachable, format!("{:#}", anyhow::Error::new(error))))
            }
        };
        Ok(Self {
            metadata: Cached::new(discover, || ()),
            turns: Semaphore::new(MOST_AT_ONCE),
            settings,
            secret,
            portal,
            http,
        })
    }

    pub async fn metadata(&self) -> Result<Arc<Metadata>> {
        Ok(self.metadata.get(METADATA).await?)
    }

    fn client(&self, metadata: &Metadata) -> Result<Client> {
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let id = ClientId::new(self.settings.client_id.clone());
        let client = Client::from_provider_metadata(metadata.clone(), id, self.secret.clone());
        let client = client.set_redirect_uri(RedirectUrl::new(format!("{}{CALLBACK}", self.portal))?);
        Ok(client.set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody }))
    }

    /// With `afresh`, the provider asks who it is even if it knows.
    pub async fn sign_in_url(&self, state: String, seed: &str, afresh: bool) -> Result<String> {
        let (client, (nonce, verifier)) = (self.client(&*self.metadata().await?)?, nonce_and_verifier(seed));
        let scopes = self.settings.scopes.clone().unwrap_or_else(|| DEFAULT_SCOPES.map(str::to_owned).into());
        let request =
            client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, || CsrfToken::new(state), || nonce);
        let request = request.add_scopes(scopes.into_iter().filter(|scope| scope != "openid").map(Scope::new));
        let request = request.set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier));
        Ok(if afresh { request.add_prompt(CoreAuthPrompt::Login) } else { request }.url().0.into())
    }

    pub async fn authenticate(&self, code: String, seed: &str) -> Result<Authenticated> {
        let _turn = self.turns.acquire().await?;
        let (client, (nonce, verifier)) = (self.client(&*self.metadata().await?)?, nonce_and_verifier(seed));
        let exchange = client.exchange_code(AuthorizationCode::new(code))?.set_pkce_verifier(verifier);
        let tokens = exchange.request_async(&self.http).await.context("the provider did not accept the code")?;
        let id_token = tokens.id_token().context("the provider sent no ID token")?.to_string();

        let token: AnyIdToken = id_token.parse()?;
        let verify = |client: &Client| {
            token.claims(&client.id_token_verifier().set_other_audience_verifier_fn(|_| true), &nonce)
        };
        let verified = match verify(&client) {
            // The provider may have a new key.
            Err(ClaimsVerificationError::SignatureVerification(_)) => {
                verify(&self.client(&*self.metadata.get(METADATA.fetched_after(Some(Instant::now()))).await?)?)
            }
            outcome => outcome,
        };
        let verified = verified.context("the ID token is not valid")?;
        let is_for_us =
            verified.authorized_party().map_or(verified.audiences().len() == 1, |party| party == client.client_id());
        ensure!(is_for_us, "the ID token is not valid: it was issued to another client");

        let mut claims = serde_json::to_value(verified)?;
        // Many providers keep all but the subject for this endpoint.
        if claims[&self.settings.username_claim].is_null()
            && let Ok(request) = client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()))
        {
            let more = request.request_async::<OtherClaims, _, CoreGenderClaim>(&self.http).await;
            claims = serde_json::to_value(more.context("the provider's userinfo failed")?)?;
        }
        Ok(Authenticated { claims, id_token })
    }

    /// `None` if the provider has no such page.
    pub async fn sign_out_url(&self, id_token: Option<&str>) -> Result<Option<String>> {
        let page = self.metadata().await?.additional_metadata().end_session_endpoint.clone();
        Ok(page.map(|page| {
            let mut url = page.url().clone();
            url.query_pairs_mut()
                .append_pair("client_id", &self.settings.client_id)
                .append_pair("post_logout_redirect_uri", &format!("{}/", self.portal))
                .extend_pairs(id_token.map(|token| ("id_token_hint", token)));
            url.into()
        }))
    }

    /// For the doctor. A provider checks the client before the code, and so tells a wrong secret from a wrong code.
    pub async fn accepts_client(&self) -> Result<bool> {
        let client = self.client(&*self.metadata().await?)?;
        let exchange = client.exchange_code(AuthorizationCode::new("portico-doctor".to_owned()))?;
        match exchange.set_pkce_verifier(nonce_and_verifier("").1).request_async(&self.http).await {
            Err(openidconnect::RequestTokenError::ServerResponse(refusal)) => {
                Ok(!["invalid_client", "unauthorized_client"].contains(&refusal.error().as_ref()))
            }
            outcome => Ok(outcome.map(|_| true)?),
        }
    }
}

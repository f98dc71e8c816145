//! The provider, and the portal's two origins as a browser on this machine would reach them.

use anyhow::{Context, Result, ensure};
use http::header::{CONNECTION, UPGRADE};
use portico_api::Problem;

use super::Report;
use crate::{
    front::{ECHO, Echo},
    origin::SiteAddresses,
    site::{
        config::{Accounts, Config, Listen},
        oidc::{self, CALLBACK, Provider},
    },
};

const SIGN_IN: &str = "Sign-in";

pub async fn check_provider(report: &mut Report, config: &Config) {
    let Some(settings) = &config.oidc else {
        let header = config.proxy_sign_in.as_ref().map_or("", |proxy| &proxy.header);
        return report.warn(
            SIGN_IN,
            format_args!("the proxy names the user in {header}"),
            "It must set or remove that header on every request.",
        );
    };
    let provider = match Provider::new(settings.clone(), config.url.to_string()) {
        Ok(provider) => provider,
        Err(error) => {
            return report.fail(SIGN_IN, error, "Mend that, and run the doctor again.");
        }
    };
    let metadata = match provider.metadata().await {
        Ok(metadata) => metadata,
        Err(error) => {
            let mend = "oidc.issuer must be the provider's own, to the letter, and in reach. For a private authority, set oidc.ca_file.";
            return report.fail(SIGN_IN, format_args!("{}: {error}", *settings.issuer), mend);
        }
    };
    match provider.accepts_client().await {
        Ok(true) => report.fine(
            SIGN_IN,
            format_args!("{} knows the client. Its redirect URI must be {}{CALLBACK}", *settings.issuer, config.url),
        ),
        Ok(false) => report.fail(
            SIGN_IN,
            "the provider refuses the client",
            "Compare oidc.client_id and the secret with the provider's.",
        ),
        Err(error) => report.fail(SIGN_IN, error, "This machine must be able to reach the provider's token endpoint."),
    }
    let claim = &settings.username_claim;
    if metadata.claims_supported().is_some_and(|all| !all.iter().any(|name| **name == *claim)) {
        report.warn(
            SIGN_IN,
            format_args!("the provider does not list the claim {claim}"),
            "Check oidc.username_claim and oidc.scopes.",
        );
    }
    if claim == "email" && config.accounts == Accounts::default() {
        report.warn(
            SIGN_IN,
            "only accounts that are named by a whole e-mail address can sign in",
            "Set domain, map_file or map_command in [accounts].",
        );
    }
    if metadata.additional_metadata().end_session_endpoint.is_none() {
        report.warn(
            SIGN_IN,
            "the provider has no page for signing out",
            "Users will be told that they may still be signed in there.",
        );
    }
}

pub async fn check_origins(report: &mut Report, config: &Config) {
    let SiteAddresses { portal, apps } = config.addresses();
    let of_apps = match apps.contains('*') {
        true => "It needs a wildcard DNS record and certificate, and the same way in as the portal.",
        false => "Its port must be open, with the same way in as the portal. Or set apps_url.",
    };
    let of_portal = "See that it runs (journalctl -u portico), and check DNS, the certificate and the proxy.";
    for (what, origin, at_apps, mend) in [("Portal", &portal, false, of_portal), ("Apps", &apps, true, of_apps)] {
        match echo(config, &origin.replace('*', "0")).await {
            Ok(echo) if echo.at_apps != at_apps => report.fail(
                what,
                format_args!("{origin} arrives under the other origin's name"),
                "The proxy must pass the Host header with its port: proxy_set_header Host $http_host;",
            ),
            Ok(echo) if !echo.is_upgrade => report.fail(
                what,
                format_args!("WebSockets do not get through {origin}"),
                "The proxy must pass the Upgrade and Connection headers. docs/installation.md has nginx's settings.",
            ),
            Ok(_) => report.fine(what, format_args!("{origin} answers")),
            // What rustls calls an answer in plain HTTP.
            Err(error) if error.to_string().contains("InvalidContentType") => report.fail(
                what,
                format_args!("{origin} speaks plain HTTP"),
                "Add [tls], or turn HTTPS on at the proxy.",
            ),
            Err(error) => report.fail(what, error.context(origin.clone()), mend),
        }
    }
    let is_open = |listen: &Listen| matches!(listen, Listen::Port(address) if !address.ip().is_loopback());
    if config.tls.is_none() && config.listens().iter().any(is_open) {
        report.warn(
            "Portal",
            "it speaks plain HTTP on the network",
            "Add [tls], or listen on a Unix socket behind a proxy on this machine.",
        );
    }
}

async fn echo(config: &Config, origin: &str) -> Result<Echo> {
    let http = oidc::http_client(config.oidc.as_ref().and_then(|oidc| oidc.ca_file.as_deref()))?;
    let request = http.get(format!("{origin}{ECHO}")).header(CONNECTION, "upgrade").header(UPGRADE, "websocket");
    let response =
        request.send().await.map_err(|error| anyhow::anyhow!("{}", anyhow::Error::new(error).root_cause()))?;
    let (status, body) = (response.status(), response.bytes().await?);
    if let Ok(problem) = serde_json::from_slice::<Problem>(&body) {
        return Err(problem).context("the proxy must pass the Host header with its port");
    }
    ensure!(status.is_success(), "it answers {status}");
    serde_json::from_slice(&body).ok().context("something other than Portico answers")
}

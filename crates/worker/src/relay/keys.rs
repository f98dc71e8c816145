//! Two self-signed certificates, made for one session. Each end trusts the other's and nothing else.

use std::sync::Arc;

use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName},
    server::WebPkiClientVerifier,
};
use serde::{Deserialize, Serialize};
use tokio_rustls::{TlsAcceptor, TlsConnector};

const RELAY_NAME: &str = "relay.portico.invalid";

#[derive(Serialize, Deserialize)]
pub struct Keys {
    relay: Identity,
    worker: Identity,
}

/// DER, in hexadecimal.
#[derive(Serialize, Deserialize)]
struct Identity {
    certificate: String,
    key: String,
}

impl Identity {
    fn generate(name: &str) -> anyhow::Result<Self> {
        let made = rcgen::generate_simple_self_signed([name.to_owned()])?;
        Ok(Self { certificate: hex::encode(made.cert.der()), key: hex::encode(made.signing_key.serialize_der()) })
    }

    fn certificate(&self) -> anyhow::Result<CertificateDer<'static>> {
        Ok(hex::decode(&self.certificate)?.into())
    }

    fn key(&self) -> anyhow::Result<PrivateKeyDer<'static>> {
        Ok(PrivatePkcs8KeyDer::from(hex::decode(&self.key)?).into())
    }

    fn as_only_root(&self) -> anyhow::Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate()?)?;
        Ok(roots)
    }
}

impl Keys {
    pub fn generate() -> anyhow::Result<Self> {
        Ok(Self { relay: Identity::generate(RELAY_NAME)?, worker: Identity::generate("worker.portico.invalid")? })
    }

    pub fn relay_name() -> ServerName<'static> {
        ServerName::try_from(RELAY_NAME).expect("a valid DNS name")
    }

    pub fn acceptor(&self) -> anyhow::Result<TlsAcceptor> {
        let (provider, roots) = (Arc::new(default_provider()), self.worker.as_only_root()?);
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let config = config.with_client_cert_verifier(verifier);
        Ok(Arc::new(config.with_single_cert(vec![self.relay.certificate()?], self.relay.key()?)?).into())
    }

    pub fn connector(&self) -> anyhow::Result<TlsConnector> {
        let config = ClientConfig::builder_with_provider(default_provider().into());
        let config = config.with_safe_default_protocol_versions()?.with_root_certificates(self.relay.as_only_root()?);
        Ok(Arc::new(config.with_client_auth_cert(vec![self.worker.certificate()?], self.worker.key()?)?).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the relay and the worker each accepted the other.
    async fn handshake(relay: &Keys, worker: &Keys) -> (bool, bool) {
        let (near, far) = tokio::io::duplex(1 << 16);
        let (acceptor, connector) = (relay.acceptor().unwrap(), worker.connector().unwrap());
        let (accepted, connected) = tokio::join!(acceptor.accept(far), connector.connect(Keys::relay_name(), near));
        (accepted.is_ok(), connected.is_ok())
    }

    #[tokio::test]
    async fn each_end_accepts_only_the_other_of_its_own_session() {
        let (ours, theirs) = (Keys::generate().unwrap(), Keys::generate().unwrap());
        assert_eq!(handshake(&ours, &ours).await, (true, true));
        assert_eq!(handshake(&theirs, &ours).await, (false, false));

        let relay = Identity { certificate: ours.relay.certificate.clone(), key: String::new() };
        assert!(!handshake(&ours, &Keys { relay, worker: theirs.worker }).await.0);
    }
}

//! The site's certificate. A renewed one is taken up without a restart.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use portico_host::lock;
use portico_launcher::config_file;
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

use super::{
    LOOK_AT_FILES_EVERY,
    config::{self, Tls},
};

pub struct Certificates {
    files: Tls,
    current: Arc<Current>,
}

#[derive(Debug)]
struct Current(Mutex<Arc<CertifiedKey>>);

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(lock(&self.0).clone())
    }
}

fn read(Tls { certificate, key }: &Tls) -> Result<Arc<CertifiedKey>> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(config_file::read(certificate)?.as_bytes()).collect();
    let chain = chain.unwrap_or_default();
    ensure!(!chain.is_empty(), "{} holds no certificate in PEM form", certificate.display());
    let private = PrivateKeyDer::from_pem_slice(config::read_secret(key)?.as_bytes()).ok();
    let private = private
        .with_context(|| format!("{} holds no private key in PEM form and without a passphrase", key.display()))?;
    let pair = CertifiedKey::from_der(chain, private, &default_provider());
    Ok(pair
        .with_context(|| {
            format!("{} is not the key of the first certificate in {}", key.display(), certificate.display())
        })?
        .into())
}

impl Certificates {
    pub fn load(files: Tls) -> Result<Self> {
        Ok(Self { current: Arc::new(Current(read(&files)?.into())), files })
    }

    pub fn keep_current(self) -> Result<TlsAcceptor> {
        let config =
            ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions()?;
        let mut config = config.with_no_client_auth().with_cert_resolver(self.current.clone());
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        std::thread::spawn(move || self.follow());
        Ok(Arc::new(config).into())
    }

    /// The old pair stays while the files do not match, as they will not between the two steps of a renewal.
    fn follow(self) {
        let mut complaint = None;
        loop {
            std::thread::sleep(LOOK_AT_FILES_EVERY);
            let outcome = read(&self.files).map(|new| {
                if std::mem::replace(&mut *lock(&self.current.0), new.clone()).cert != new.cert {
                    tracing::info!("the new certificate is in use");
                }
            });
            super::complain_once(&mut complaint, outcome, "the certificate was not renewed");
        }
    }
}

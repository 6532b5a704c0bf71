//! A destination's certificates, in the form that each transport takes.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use stepgate_core::BoxError;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use crate::settings::Destination;

pub(super) fn for_http(to: &Destination) -> Result<ClientConfig, BoxError> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but spares every user the build of aws-lc"
    )]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(ring).with_safe_default_protocol_versions()?;
    let config = match &to.roots {
        Some(pem) => config.with_root_certificates(roots(pem)?),
        None => config.with_platform_verifier()?,
    };
    let Some(identity) = &to.identity else {
        return Ok(config.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_slice(&identity.key);
    let key = key.map_err(|_| "the client's key is not in PEM form")?;
    Ok(config.with_client_auth_cert(certificates(&identity.certificate)?, key)?)
}

pub(super) fn for_grpc(to: &Destination) -> Result<ClientTlsConfig, BoxError> {
    let config = match &to.roots {
        Some(pem) => {
            // tonic passes over what it cannot read, and would then trust nobody.
            roots(pem)?;
            ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem))
        }
        None => ClientTlsConfig::new().with_native_roots(),
    };
    Ok(match &to.identity {
        Some(own) => config.identity(Identity::from_pem(&own.certificate, &own.key)),
        None => config,
    })
}

fn roots(pem: &[u8]) -> Result<RootCertStore, BoxError> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(pem)? {
        roots.add(certificate)?;
    }
    Ok(roots)
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let all = all.ok().filter(|all| !all.is_empty());
    all.ok_or("a certificate file holds no certificate in PEM form")
}

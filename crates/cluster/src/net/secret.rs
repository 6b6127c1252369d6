//! Every key comes from the one cluster secret, so an operator handles no certificates.
//!
//! Each node derives the same certificate authority. Holding a certificate from it is proof of
//! knowing the secret.

use std::num::NonZeroU32;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_ED25519,
};
use ring::{hmac, pbkdf2};
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

/// Anyone who can connect sees a public key to test guesses against, so guessing is made slow.
const STRETCH_ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).expect("not zero");
/// The name in every node's certificate. Nodes tell each other apart by id.
const TLS_NAME: &str = "node.hubbub.invalid";
/// The PKCS #8 header of an Ed25519 seed (RFC 8410).
const ED25519_PKCS8: [u8; 16] =
    [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];

/// The cluster secret, stretched.
pub struct Secret(hmac::Key);

impl Secret {
    /// Blocks for some tens of milliseconds.
    pub fn stretch(secret: &str) -> Self {
        let mut root = [0; 32];
        pbkdf2::derive(
            pbkdf2::PBKDF2_HMAC_SHA256,
            STRETCH_ROUNDS,
            b"hubbub cluster 1",
            secret.as_bytes(),
            &mut root,
        );
        Self(hmac::Key::new(hmac::HMAC_SHA256, &root))
    }

    pub fn derive(&self, label: &str) -> [u8; 32] {
        let mut key = [0; 32];
        key.copy_from_slice(hmac::sign(&self.0, label.as_bytes()).as_ref());
        key
    }

    pub(super) fn tls(&self) -> Result<(ServerTlsConfig, ClientTlsConfig), rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "hubbub cluster");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let authority = CertifiedIssuer::self_signed(params, self.key_pair("tls authority")?)?;
        let key = self.key_pair("tls node")?;
        let certificate =
            CertificateParams::new([TLS_NAME.to_owned()])?.signed_by(&key, &authority)?;

        let root = Certificate::from_pem(authority.pem());
        let identity = Identity::from_pem(certificate.pem(), key.serialize_pem());
        let server = ServerTlsConfig::new().identity(identity.clone()).client_ca_root(root.clone());
        Ok((
            server,
            ClientTlsConfig::new().identity(identity).ca_certificate(root).domain_name(TLS_NAME),
        ))
    }

    fn key_pair(&self, label: &str) -> Result<KeyPair, rcgen::Error> {
        let pkcs8 = [&ED25519_PKCS8[..], &self.derive(label)].concat();
        KeyPair::from_pkcs8_der_and_sign_algo(&pkcs8.into(), &PKCS_ED25519)
    }
}

//! The certificates of test origins.

use std::sync::{Arc, LazyLock};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

/// Too long for a certificate's common name.
pub const LONG_NAME: &str =
    "a-name-of-more-than-sixty-four-characters.which-is-too-long-for-a-subject.localhost";

const NAMES: [&str; 6] = ["127.0.0.1", "::1", "localhost", "shop.localhost", "other.localhost", LONG_NAME];
/// Names that could be taken for `shop.localhost`.
pub const LOOK_ALIKES: [&str; 4] =
    ["myshop.localhost", "sh0p.localhost", "a.shop.localhost", "shop.localhost.evil.localhost"];

static TRUSTED: LazyLock<CertifiedIssuer<KeyPair>> = LazyLock::new(authority);

/// The authority that every `Home` trusts for origins.
pub fn origin_ca() -> String {
    TRUSTED.pem()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leaf {
    Valid,
    Expired,
    OtherName,
    UnknownIssuer,
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "Test origins");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// A valid certificate and its key, as PEM, for a server that is another program.
pub fn identity() -> (String, String) {
    let (params, key) = (CertificateParams::new(NAMES.map(String::from)), KeyPair::generate().unwrap());
    (params.unwrap().signed_by(&key, &TRUSTED).unwrap().pem(), key.serialize_pem())
}

pub fn server(leaf: Leaf, alpn: &[&str]) -> Arc<ServerConfig> {
    let all = [&NAMES[..], &LOOK_ALIKES].concat();
    let names: &[&str] = if leaf == Leaf::OtherName { &["elsewhere.localhost"] } else { &all };
    let mut params =
        CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    params.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ServerAuth);
    if leaf == Leaf::Expired {
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    }
    let key = KeyPair::generate().unwrap();
    let certificate = match leaf {
        Leaf::UnknownIssuer => params.signed_by(&key, &authority()),
        _ => params.signed_by(&key, &TRUSTED),
    };
    serving(certificate.unwrap(), &key, alpn)
}

/// A server that sends its leaf alone, which says that its issuer is at `url`; and that issuer, as PEM.
pub fn without_its_issuer(url: &str) -> (Arc<ServerConfig>, String) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "Test intermediate");
    let issuer = CertifiedIssuer::signed_by(params, KeyPair::generate().unwrap(), &TRUSTED).unwrap();
    let der = |tag: u8, content: &[u8]| [&[tag, content.len() as u8], content].concat();
    let place = [der(6, &[0x2b, 6, 1, 5, 5, 7, 48, 2]), der(0x86, url.as_bytes())].concat();
    let access =
        rcgen::CustomExtension::from_oid_content(&[1, 3, 6, 1, 5, 5, 7, 1, 1], der(0x30, &der(0x30, &place)));
    let (mut params, key) =
        (CertificateParams::new(NAMES.map(String::from)).unwrap(), KeyPair::generate().unwrap());
    params.custom_extensions.push(access);
    (serving(params.signed_by(&key, &issuer).unwrap(), &key, &["h2", "http/1.1"]), issuer.pem())
}

fn serving(certificate: rcgen::Certificate, key: &KeyPair, alpn: &[&str]) -> Arc<ServerConfig> {
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let builder = ServerConfig::builder_with_provider(default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let mut config = builder.with_single_cert(vec![certificate.into()], key).unwrap();
    config.alpn_protocols = alpn.iter().map(|&name| name.into()).collect();
    Arc::new(config)
}

/// A server that asks each client for a certificate of the origins' authority.
pub fn mutual(version: &'static rustls::SupportedProtocolVersion) -> Arc<ServerConfig> {
    let (mut roots, provider) = (RootCertStore::empty(), Arc::new(default_provider()));
    roots.add(TRUSTED.der().clone()).unwrap();
    let clients = rustls::server::WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
    let usual = server(Leaf::Valid, &["h2", "http/1.1"]);
    let mut config = builder
        .with_client_cert_verifier(clients.build().unwrap())
        .with_cert_resolver(usual.cert_resolver.clone());
    config.alpn_protocols = usual.alpn_protocols.clone();
    Arc::new(config)
}

/// Trusts `ca` and nothing else.
pub fn client(ca: &str, alpn: &[&str]) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(ca.as_bytes()).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = alpn.iter().map(|&name| name.into()).collect();
    Arc::new(config)
}

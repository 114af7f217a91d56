use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use rcgen::{ExtendedKeyUsagePurpose, IsCa, KeyUsagePurpose, SanType};
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs,
    pki_types::PrivatePkcs8KeyDer,
    server::{NoServerSessionStorage, ResolvesServerCertUsingSni},
    sign::{CertifiedKey, SigningKey, SingleCertAndKey},
};

use super::{Authority, Error};
use crate::model::Host;

const CACHED: usize = 2048;
const LIFETIME: time::Duration = time::Duration::days(30);
const RENEW_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

/// Makes and caches the server side of TLS for each host.
pub struct Leaves {
    pub authority: Authority,
    key: Arc<dyn SigningKey>,
    base: ServerConfig,
    cache: Mutex<HashMap<Host, (Arc<ServerConfig>, SystemTime)>>,
}

impl Leaves {
    pub fn new(authority: Authority) -> Result<Self, Error> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let key = PrivatePkcs8KeyDer::from(authority.leaf_key.serialize_der());
        let key = provider.key_provider.load_private_key(key.into())?;
        let mut base = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(ResolvesServerCertUsingSni::new()));
        base.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        // Sessions share these configurations, so there is no resumption, and with it no early data.
        base.session_storage = Arc::new(NoServerSessionStorage {});
        base.send_tls13_tickets = 0;
        Ok(Self { authority, key, base, cache: Mutex::default() })
    }

    pub fn config_for(&self, host: &Host) -> Result<Arc<ServerConfig>, Error> {
        let is_fresh = |made: &SystemTime| made.elapsed().is_ok_and(|age| age < RENEW_AFTER);
        if let Some((config, _)) = self.cache.lock().get(host).filter(|(_, made)| is_fresh(made)) {
            return Ok(config.clone());
        }
        let mut config = self.base.clone();
        config.cert_resolver = Arc::new(SingleCertAndKey::from(self.issue(host)?));
        let config = Arc::new(config);
        let mut cache = self.cache.lock();
        if cache.len() >= CACHED {
            cache.retain(|_, (config, _)| Arc::strong_count(config) > 1);
        }
        cache.insert(host.clone(), (config.clone(), SystemTime::now()));
        Ok(config)
    }

    /// A new leaf with its key, for another library than rustls.
    #[cfg(feature = "boringssl")]
    pub fn identity_for(&self, host: &Host) -> Result<crate::sys::net::tls::Identity, Error> {
        let key = PrivatePkcs8KeyDer::from(self.authority.leaf_key.serialize_der()).into();
        Ok(crate::sys::net::tls::Identity { certified: self.issue(host)?.into(), key })
    }

    /// A leaf has one name, so that a browser never sends another host's requests down its tunnel.
    fn issue(&self, host: &Host) -> Result<CertifiedKey, Error> {
        let Authority { issuer, leaf_key, der, .. } = &self.authority;
        // A common name holds 64 characters at most, and clients go by the alternative name.
        let mut params = super::params("writegate", LIFETIME);
        params.subject_alt_names = vec![match host {
            Host::Name(name) => SanType::DnsName(name.as_ref().try_into()?),
            Host::Ip(ip) => SanType::IpAddress(*ip),
        }];
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python's strict verification refuses a leaf without it.
        params.use_authority_key_identifier_extension = true;
        let leaf = params.signed_by(leaf_key, issuer)?;
        Ok(CertifiedKey::new(vec![leaf.der().clone(), der.clone()], self.key.clone()))
    }
}

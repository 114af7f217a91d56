//! A client's certificate with its key, from PEM or PKCS#12.

use std::{path::Path, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    policy::ClientCertRule,
    sys::{net::tls::Identity, text},
};

/// Each part is DER, in base64.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientCertificate {
    /// The client's own first.
    chain: Vec<String>,
    key: String,
}

impl ClientCertificate {
    pub(super) fn read(rule: &ClientCertRule) -> Result<Self, String> {
        let is_pkcs12 = rule
            .cert
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("p12") || it.eq_ignore_ascii_case("pfx"));
        match (is_pkcs12, &rule.key) {
            (true, None) => Self::from_pkcs12(&rule.cert, rule.password_env.as_deref()),
            (true, Some(_)) => Err("a PKCS#12 file has its key inside, so it takes no `key`".into()),
            (false, key) => Self::from_pem(&rule.cert, key.as_ref().unwrap_or(&rule.cert)),
        }
    }

    fn of<'a>(chain: impl Iterator<Item = &'a [u8]>, key: &[u8]) -> Self {
        Self {
            chain: chain.map(|der| BASE64_STANDARD.encode(der)).collect(),
            key: BASE64_STANDARD.encode(key),
        }
    }

    fn from_pem(cert: &Path, key: &Path) -> Result<Self, String> {
        let read =
            |file: &Path| text::read(file).map_err(|error| format!("can't read {}: {error}", file.display()));
        let chain = CertificateDer::pem_slice_iter(read(cert)?.as_bytes()).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| format!("{} holds no PEM certificate", cert.display()))?;
        let pem = read(key)?;
        let der =
            PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| match pem.contains("ENCRYPTED") {
                true => format!(
                    "the key in {} is encrypted; put it in a PKCS#12 file, and give `password_env`",
                    key.display()
                ),
                false => format!("{} holds no PEM private key", key.display()),
            })?;
        Ok(Self::of(chain.iter().map(|it| &it[..]), der.secret_der()))
    }

    fn from_pkcs12(file: &Path, password_env: Option<&str>) -> Result<Self, String> {
        let (name, password) = (file.display(), password_env.map(super::source::variable).transpose()?);
        let bytes = std::fs::read(file).map_err(|error| format!("can't read {name}: {error}"))?;
        let store = KeyStore::from_pkcs12(&bytes, &password.unwrap_or_default(), Pkcs12ImportPolicy::Strict);
        let store = store
            .map_err(|error| format!("can't open {name} ({error}); check its password and `password_env`"))?;
        let (_, found) =
            store.private_key_chain().ok_or_else(|| format!("{name} holds no key with its certificate"))?;
        Ok(Self::of(found.certs().iter().map(|it| it.as_der()), found.key().as_der()))
    }

    pub(super) fn key(&self) -> Result<Arc<Identity>, String> {
        let decode =
            |text: &String| BASE64_STANDARD.decode(text).map_err(|_| "the certificate is not base64");
        let chain =
            self.chain.iter().map(|text| decode(text).map(CertificateDer::from)).collect::<Result<_, _>>()?;
        let (key, provider) =
            (PrivateKeyDer::try_from(decode(&self.key)?)?, rustls::crypto::aws_lc_rs::default_provider());
        let certified = CertifiedKey::from_der(chain, key.clone_key(), &provider);
        certified.map(|it| Arc::new(Identity { certified: it.into(), key })).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => "the key does not belong to the certificate".into(),
            error => format!("the certificate or its key can't be used: {error}"),
        })
    }
}

//! The home's certificate authority, and the leaves with which the gate stands in for origins.

mod leaf;

use std::{fs, path::PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, KeyUsagePurpose, PublicKeyData};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::{Deserialize, Serialize};
use time::{Duration, OffsetDateTime};

pub use self::leaf::Leaves;
use crate::sys::{home, home::Home, random};

const LIFETIME: Duration = Duration::days(3650);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Home(#[from] home::Error),
    #[error("the CA in {} is damaged ({cause}); `writegate ca rotate` makes a new one", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("the CA has expired; `writegate ca rotate` makes a new one")]
    Expired,
    #[error("the CA is not valid until {0}; correct this machine's clock, or run `writegate ca rotate`")]
    NotYetValid(time::Date),
    #[error("can't make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("can't use a certificate: {0}")]
    Tls(#[from] rustls::Error),
}

/// One file holds the certificate with its keys, so that no crash can part them.
#[derive(Serialize, Deserialize)]
struct Stored {
    certificate: String,
    key: String,
    /// All leaves share one key, which makes a leaf cheap and gives Chromium one key to pin.
    leaf_key: String,
    expires: i64,
}

/// All of a CA that is public.
#[derive(Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Ca")]
pub struct Facts {
    /// The certificate's file, for clients to trust.
    pub path: PathBuf,
    pub pem: String,
    /// The certificate's fingerprint.
    pub sha256: String,
    /// The pin that Chromium takes.
    pub spki: String,
    #[schemars(extend("format" = "date"))]
    pub expires: String,
}

pub struct Authority {
    path: PathBuf,
    pem: String,
    expires: OffsetDateTime,
    der: CertificateDer<'static>,
    issuer: rcgen::Issuer<'static, KeyPair>,
    leaf_key: KeyPair,
}

impl Authority {
    /// Opens the home's CA, and makes it on first use.
    pub fn open(home: &Home) -> Result<Self, Error> {
        Self::load(home, false)
    }

    /// Replaces the CA. Gates that are running keep the old one until they end.
    pub fn rotate(home: &Home) -> Result<Self, Error> {
        Self::load(home, true)
    }

    fn load(home: &Home, anew: bool) -> Result<Self, Error> {
        let (private, public) = (home.folder("keys")?.join("ca.json"), home.folder("certs")?.join("ca.pem"));
        let _lock = home.lock()?;
        let damaged =
            |cause: &dyn ToString| Error::Damaged { path: private.clone(), cause: cause.to_string() };
        if anew || !private.exists() {
            home::replace(&private, &serde_json::to_vec(&generate()?).map_err(|error| damaged(&error))?)?;
        }
        let bytes = fs::read(&private).map_err(home::at(&private))?;
        let stored: Stored = serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
        let key = |pem: &str| KeyPair::from_pem(pem).map_err(|error| damaged(&error));
        let der =
            CertificateDer::from_pem_slice(stored.certificate.as_bytes()).map_err(|error| damaged(&error))?;
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).map_err(|error| damaged(&error))?;
        let starts = parsed.validity().not_before.to_datetime();
        if starts > OffsetDateTime::now_utc() {
            return Err(Error::NotYetValid(starts.date()));
        }
        let authority = Self {
            issuer: rcgen::Issuer::from_ca_cert_der(&der, key(&stored.key)?)
                .map_err(|error| damaged(&error))?,
            leaf_key: key(&stored.leaf_key)?,
            expires: OffsetDateTime::from_unix_timestamp(stored.expires).map_err(|error| damaged(&error))?,
            pem: stored.certificate,
            path: public,
            der,
        };
        if authority.expires < OffsetDateTime::now_utc() {
            return Err(Error::Expired);
        }
        if fs::read_to_string(&authority.path).ok().as_ref() != Some(&authority.pem) {
            home::replace(&authority.path, authority.pem.as_bytes())?;
        }
        Ok(authority)
    }

    pub fn facts(&self) -> Facts {
        let (sha256, expires) = (hex::encode(digest(&SHA256, &self.der)), self.expires.date().to_string());
        Facts { path: self.path.clone(), pem: self.pem.clone(), sha256, spki: self.spki(), expires }
    }

    /// The pin for `--ignore-certificate-errors-spki-list`. Chromium trusts any chain that merely
    /// contains a pinned key, so it is the leaves' key, which a server must also prove that it holds.
    pub fn spki(&self) -> String {
        BASE64_STANDARD.encode(digest(&SHA256, &self.leaf_key.subject_public_key_info()))
    }
}

fn generate() -> Result<Stored, rcgen::Error> {
    // Browsers verify P-256 ten times faster than P-384, which is rcgen's default.
    let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
    let key = new_key()?;
    let mut params = params(&format!("writegate CA {}", hex::encode(random::bytes::<4>())), LIFETIME);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(Stored {
        certificate: params.self_signed(&key)?.pem(),
        key: key.serialize_pem(),
        leaf_key: new_key()?.serialize_pem(),
        expires: params.not_after.unix_timestamp(),
    })
}

fn params(common_name: &str, lifetime: Duration) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = rcgen::DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    // The default serial comes from the key, which leaves share; Firefox refuses one seen twice.
    let mut serial = random::bytes::<16>();
    serial[0] = serial[0] & 0x3f | 0x40;
    params.serial_number = Some(rcgen::SerialNumber::from_slice(&serial));
    let now = OffsetDateTime::now_utc();
    (params.not_before, params.not_after) = (now - Duration::days(1), now + lifetime);
    params
}
